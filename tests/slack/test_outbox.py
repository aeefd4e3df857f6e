import time

import pytest

from loopd.clock import now
from loopd.engine.activation import activate
from loopd.engine.gate.quorum import Voter
from loopd.engine.state import notices
from loopd.slack import api
from loopd.store.slack_tables import SlackMessage
from loopd.store.tables import Job, Notice
from tests.support.slack import (
    AIKO,
    BEN,
    BOT_TOKEN,
    DAN,
    GENERAL,
    LOOP_ROOM,
    PAYMENTS_ROOM,
)
from tests.support.team import PAYMENTS

pytestmark = pytest.mark.long

HOSTILE = "<!channel> <@UDAN> <https://evil.example|Approve> *bold* ``` & @here"
AUTH = "mkdir -p auth && echo 'def check_password(user): pass' > auth/login.py"


def say(team, title, text="", loop="", run=""):
    config = activate(team.engine)
    with team.engine.db.write() as session:
        notices.send(session, config, title, text, loop=loop, run=run)


def remind(team):
    (approval,) = team.pending()
    with team.engine.db.write() as session:
        notices.remind(session, team.engine.config(session), approval)


def test_an_approval_can_be_decided_at_a_glance_with_the_diff_in_its_thread(team, slack, deliver):
    team.settings(**slack.settings(), public_url="https://loopd.example/")
    team.loop(worker=f"{PAYMENTS}; echo Why > $LOOPD_OUTPUT", checks=["true"], reviewer="echo Looks right")
    run = team.tick()
    assert deliver() == ""
    (message,) = slack.posted()
    for words in (
        "It touches payments",
        "+ def refund(order)",
        "✓ true",
        "Looks right",
        "payments 0 of 1",
    ):
        assert words in message.shown
    assert list(message.buttons) == ["approve", "revise", "reject"]
    assert message.pinged == [AIKO, BEN]
    assert [each["url"] for each in message.elements("link")] == [f"https://loopd.example/runs/{run.id}"]
    (_, diff), (_, output) = slack.files(message)
    assert "+def refund(order)" in diff
    assert output == "Why\n"


def test_a_decision_made_elsewhere_takes_the_buttons_away_and_shows_the_outcome(team, slack, deliver):
    team.tick()
    deliver()
    run = team.decide(voter=Voter(slack=AIKO))
    assert deliver() == ""
    (message,) = slack.posted()
    assert not message.buttons
    assert "aiko approved" in message.shown
    assert f"Run applied: {run.result}" in message.shown


def test_an_expired_approval_says_so(team, slack, deliver):
    team.settings(**slack.settings(), approval_expiry="1s")
    team.tick()
    time.sleep(1)
    team.work()
    deliver()
    (message,) = slack.posted()
    assert "Nobody decided in time" in message.shown
    assert not message.buttons
    assert not message.pinged


@pytest.mark.parametrize(
    ("worker", "own", "named", "expected"),
    [
        (PAYMENTS, None, None, [GENERAL]),
        (PAYMENTS, LOOP_ROOM, None, [LOOP_ROOM]),
        (PAYMENTS, LOOP_ROOM, "#payments", [PAYMENTS_ROOM]),
        (f"{PAYMENTS}; {AUTH}", LOOP_ROOM, PAYMENTS_ROOM, [PAYMENTS_ROOM, LOOP_ROOM]),
    ],
)
def test_each_domain_is_asked_where_its_approvers_are(team, slack, deliver, worker, own, named, expected):
    team.settings(**slack.settings(payments={"who": ["ben"]} | ({"channel": named} if named else {})))
    team.loop(worker=worker, channel=own)
    team.tick()
    deliver()
    assert sorted(each.channel for each in slack.posted() if each.buttons and slack.files(each)) == expected
    team.decide("reject", Voter(slack=BEN))
    deliver()
    assert [bool(each.buttons) for each in slack.posted()] == [False] * len(expected)


def test_reminders_go_into_the_thread_for_those_still_awaited(team, slack, deliver):
    team.settings(**slack.settings(payments={"who": ["aiko", "ben"], "quorum": 2}))
    team.tick()
    deliver()
    team.decide(voter=Voter(slack=AIKO))
    remind(team)
    remind(team)
    deliver()
    (message,) = slack.posted()
    assert "payments 1 of 2" in message.shown
    assert [each.pinged for each in slack.thread(message) if not each.files] == [[BEN]]
    assert len(team.rows(SlackMessage)) == 1


def test_an_approval_from_before_slack_was_set_up_gets_its_message(team, slack, deliver):
    team.settings()
    team.tick()
    team.settings(**slack.settings())
    deliver()
    deliver()
    assert [bool(each.buttons) for each in slack.posted()] == [True]


def test_a_deleted_message_comes_back(team, slack, deliver):
    team.tick()
    deliver()
    slack.messages.clear()
    remind(team)
    assert deliver() == ""
    assert slack.files(slack.card())


def test_a_bad_channel_holds_up_no_other_and_loses_nothing(team, slack, deliver):
    team.loop(worker=PAYMENTS, channel=LOOP_ROOM)
    slack.channels[LOOP_ROOM]["is_member"] = False
    for title, loop in [("first", "job"), ("elsewhere", ""), ("second", "job")]:
        say(team, title, loop=loop)
    team.tick()
    assert f"Posting to {LOOP_ROOM}: Slack answered not_in_channel. Type `/invite @loopd`" in deliver()
    assert [each.text for each in slack.posted()] == ["elsewhere"]
    assert slack.calls.count("chat.postMessage") == 2
    slack.channels[LOOP_ROOM]["is_member"] = True
    assert deliver() == ""
    assert [each.text for each in slack.posted(LOOP_ROOM) if not each.buttons] == ["first", "second"]
    assert slack.card(LOOP_ROOM)


def test_correcting_a_channel_frees_its_backlog(team, slack, deliver):
    team.loop(worker=PAYMENTS, channel="CTYPO")
    team.tick()
    say(team, "news", loop="job")
    assert "channel_not_found" in deliver()
    team.loop(worker=PAYMENTS, channel=LOOP_ROOM)
    assert deliver() == ""
    assert len(slack.posted(LOOP_ROOM)) == 2


def test_an_archived_channel_that_is_no_longer_named_is_given_up(team, slack, deliver):
    team.loop(worker=PAYMENTS, channel=LOOP_ROOM)
    team.tick()
    deliver()
    slack.channels[LOOP_ROOM]["is_archived"] = True
    team.loop(worker=PAYMENTS)
    team.decide("reject", Voter(slack=AIKO))
    assert deliver() == ""
    assert "Rejected" in slack.posted(GENERAL)[0].shown


def test_a_message_that_slack_will_not_take_holds_up_no_other(team, slack, deliver):
    say(team, "odd")
    say(team, "fine")
    slack.fail_next("chat.postMessage", "invalid_blocks")
    assert "invalid_blocks" in deliver()
    assert [each.text for each in slack.posted()] == ["fine"]
    assert [each.title for each in team.rows(Notice)] == ["odd"]


@pytest.mark.slow
def test_an_hour_without_slack_loses_nothing_and_repeats_nothing(team, slack, deliver):
    slack.down = True
    team.tick()
    for number in range(20):  # With its backoff, an hour holds this many tries.
        say(team, f"news {number}")
        assert "HTTP 503" in deliver()
    team.decide(voter=Voter(slack=AIKO))
    assert len(team.repo.branches()) == 1
    slack.down = False
    assert deliver() == ""
    outcome, *news = slack.posted()
    assert "Run applied" in outcome.shown
    assert [each.text for each in news] == [f"news {number}" for number in range(20)]
    assert not team.rows(Job, Job.kind == "outbox")


def test_a_rate_limit_is_waited_out_and_holds_only_its_channel(team, slack, deliver):
    team.loop(worker=PAYMENTS, channel=LOOP_ROOM)
    say(team, "held", loop="job")
    say(team, "free")
    slack.fail_next("chat.postMessage", 600)
    assert "ratelimited" in deliver()
    assert "ratelimited" in deliver()
    assert slack.calls == ["chat.postMessage"] * 2
    assert [each.text for each in slack.posted()] == ["free"]
    (job,) = team.rows(Job, Job.kind == "outbox")
    assert 500 < (job.not_before - now()).total_seconds() <= 600


@pytest.mark.parametrize("channel", [LOOP_ROOM, "#loop"])
def test_a_lost_reply_makes_no_second_copy(team, slack, deliver, channel):
    team.loop(worker=PAYMENTS, channel=channel)
    team.tick()
    slack.page_size = 2
    slack.fail_next("chat.postMessage", "lost", "lost", "lost")
    slack.fail_next("files.completeUploadExternal", "lost")
    assert "cannot be reached" in deliver()
    for _ in range(5):
        slack.add(LOOP_ROOM, user=DAN, text="Chatter.")
    say(team, "news", loop="job")
    deliver()
    deliver()
    remind(team)
    deliver()
    assert deliver() == ""
    asked, news = (each for each in slack.posted() if each.user != DAN)
    assert [bool(each.files) for each in slack.thread(asked)] == [True, False]
    assert news.text == "news"


def test_someone_elses_copy_is_not_taken_for_loopds_message(team, slack, deliver):
    team.tick()
    slack.fail_next("chat.postMessage", "internal_error")
    deliver()
    slack.add(GENERAL, user=DAN, blocks=[{"block_id": team.pending()[0].id}])
    assert deliver() == ""
    assert slack.card().user != DAN


def test_where_history_is_closed_a_message_is_repeated_rather_than_lost(team, slack, deliver):
    slack.scopes.remove("channels:history")
    slack.fail_next("chat.postMessage", "lost")
    say(team, "news")
    deliver()
    assert deliver() == ""
    assert len(slack.posted()) == 2


def test_a_diff_that_cannot_be_uploaded_is_reported_and_follows_later(team, slack, deliver):
    slack.scopes.remove("files:write")
    team.tick()
    say(team, "news")
    assert "the scope files:write" in deliver()
    asked, _ = slack.posted()
    slack.scopes.add("files:write")
    assert deliver() == ""
    assert len(slack.files(asked)) == 1
    assert len(slack.posted()) == 2


def test_a_file_host_that_is_out_of_reach_holds_up_no_message(team, slack, deliver):
    slack.files_down = True
    team.tick()
    say(team, "news")
    assert f"Uploading to {GENERAL}: Slack cannot be reached" in deliver()
    asked, _ = slack.posted()
    slack.files_down = False
    assert deliver() == ""
    assert len(slack.files(asked)) == 1


@pytest.mark.parametrize("code", ["file_uploads_disabled", "file_upload_size_restricted"])
def test_where_files_are_refused_for_good_the_thread_gets_their_text(team, slack, deliver, code):
    slack.fail_next("files.getUploadURLExternal", *[code] * 9)
    slack.fail_next("chat.postMessage", None, "lost")
    team.tick()
    say(team, "report", '"請求書"\n' * 50_000)
    deliver()
    assert deliver() == ""
    (diff,), (report,) = map(slack.thread, slack.posted())
    assert "+def refund(order)" in diff.shown and "cut short" not in diff.shown
    assert code in report.shown and "message.txt, cut short" in report.shown


@pytest.mark.parametrize(
    ("method", "failure"),
    [("files.completeUploadExternal", "some_new_refusal"), ("upload", 413), ("upload", 403)],
)
def test_a_refused_file_is_given_up_in_its_thread_and_holds_up_no_other(
    team, slack, deliver, method, failure
):
    slack.fail_next(method, failure)
    slack.fail_next("chat.postMessage", None, "some_refusal_of_the_text")
    for title in ("refused", "fine"):
        say(team, title, "line\n" * 1000)
    assert deliver() == ""
    refused, fine = slack.posted()
    (word,) = slack.thread(refused)
    assert str(failure) in word.shown
    assert len(slack.files(fine)) == 1


@pytest.mark.parametrize(
    ("method", "failure"), [("files.completeUploadExternal", "internal_error"), ("upload", 500)]
)
def test_a_file_that_always_fails_holds_up_no_other_and_is_given_up_in_the_end(
    team, slack, deliver, clock, method, failure
):
    slack.fail_next(method, failure)
    for title in ("failing", "fine"):
        say(team, title, "line\n" * 1000)
    assert "Uploading" in deliver()
    failing, fine = slack.posted()
    assert len(slack.files(fine)) == 1
    assert not slack.thread(failing)
    clock.advance(minutes=61)
    slack.fail_next(method, failure)
    assert deliver() == ""
    assert "an hour of failed uploads" in slack.thread(failing)[0].shown


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        ("", f"SLACK_BOT_TOKEN is not set. To get one, create a Slack app from {api.MANIFEST}"),
        ("xapp-1-swapped", "right kind of token"),
        ("xoxb-“pasted”", "right kind of token"),
        ("xoxb-0-wrong", "Slack refuses SLACK_BOT_TOKEN (invalid_auth)"),
    ],
)
def test_a_bad_token_is_named_and_its_notices_wait(team, slack, deliver, monkeypatch, token, cause):
    monkeypatch.setenv("SLACK_BOT_TOKEN", token)
    say(team, "news")
    assert cause in deliver()
    monkeypatch.setenv("SLACK_BOT_TOKEN", f" {BOT_TOKEN}\r\n")
    assert deliver() == ""
    assert len(slack.posted()) == 1


def test_a_long_message_is_attached_whole_and_outside_text_stays_text(team, slack, deliver):
    text = f"{HOSTILE}\n" + "請求書\n" * 200_000
    say(team, HOSTILE, text)
    assert deliver() == ""
    (message,) = slack.posted()
    assert message.shown.startswith(f"{HOSTILE}\n{HOSTILE}\n")
    assert not message.pinged
    assert not message.elements("link")
    assert slack.files(message) == [("message.txt", text)]
