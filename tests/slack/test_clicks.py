import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from loopd.engine import housekeeping
from loopd.engine.gate.quorum import Voter
from loopd.store.tables import Approval, AuditEntry, Notice, Vote
from tests.support.slack import AIKO, BEN, BOT_TOKEN, CARA, DAN, GROUP, GUEST, OUTSIDER, TEAM
from tests.support.team import HARMLESS, PAYMENTS, eventually

STRANGER = "Only full members of this workspace can use loopd."


def test_a_quorum_counts_each_person_once_and_stale_clicks_do_no_harm(team, slack, serving):
    team.settings(**slack.settings(payments={"who": ["aiko", GROUP], "quorum": 2}))
    team.tick()
    with serving():
        message = slack.card()
        key = message.buttons["approve"]
        assert slack.click(AIKO, message, "approve") == "Counted: payments 1 of 2."
        assert slack.click(AIKO, message, "approve") == "You are already counted: payments 1 of 2."
        eventually(lambda: "payments 1 of 2" in message.shown)
        assert "ben is not an approver" in slack.click(BEN, message, "approve")
        with ThreadPoolExecutor() as pool:
            answers = list(pool.map(lambda _: slack.click(CARA, message, "approve", key), range(4)))
        # Clicks that come while the earlier voters are looked up all hear the outcome.
        assert set(answers) - {"This is already approved (aiko, cara). Nothing was changed."} == {"Approved."}
        assert [vote.person for vote in team.rows(Vote)] == ["aiko", "cara"]
        assert len(team.events(AuditEntry.event == "approval.approved")) == 1
        eventually(lambda: "Run applied" in message.shown)
        assert "already approved" in slack.click(AIKO, message, "reject", key)
        assert "no such approval" in slack.click(AIKO, message, "approve", "a000000000")
    assert not message.buttons
    assert len(team.repo.branches()) == 1


def test_only_people_who_are_full_members_at_the_moment_of_the_click_count(team, slack, serving):
    team.settings(
        **slack.settings(payments={"who": ["aiko", "ben", GROUP, GUEST, OUTSIDER, "UGONE"], "quorum": 2})
    )
    team.tick()
    with serving():
        message = slack.card()
        assert "callback_id" in slack.click(CARA, message, "reject")
        form = slack.click(AIKO, message, "reject")
        slack.groups[GROUP] = []
        slack.users[AIKO]["is_ultra_restricted"] = True
        assert "cara is not an approver" in slack.click(CARA, message, "approve")
        assert "is not an approver" in slack.click(DAN, message, "revise")
        assert slack.submit(AIKO, form, "No.") == STRANGER
        for user in (AIKO, GUEST, OUTSIDER, "UGONE"):
            assert slack.click(user, message, "approve") == STRANGER
        assert not team.rows(Vote)
        assert len(team.events(AuditEntry.event == "vote.refused")) == 7
        slack.users[BEN] = {"team_id": "TSIBLING", "enterprise_user": {"teams": ["TSIBLING", TEAM]}}
        assert slack.click(BEN, message, "approve").startswith("Counted")


def test_a_click_that_cannot_be_checked_is_answered_and_not_counted(team, slack, serving):
    team.settings(**slack.settings(payments={"who": ["aiko", GROUP, "SGONE"], "quorum": 2}))
    team.tick()
    with serving():
        message = slack.card()
        slack.revoked.add(BOT_TOKEN)
        assert slack.click(AIKO, message, "approve").startswith("Nothing was changed")
        slack.revoked.clear()
        assert slack.click(CARA, message, "approve").startswith("Counted")
        slack.fail_next("usergroups.users.list", 600, 600)
        assert slack.click(DAN, message, "approve").startswith("Nothing was changed")
        # Aiko is listed by name, but Cara's vote rests on the group.
        assert slack.click(AIKO, message, "approve").startswith("Counted. It is approved once Slack confirms")


def test_a_click_is_acknowledged_while_slack_is_slow(team, slack, serving):
    team.tick()
    with serving(), ThreadPoolExecutor(20) as pool:
        message, free = slack.card(), Event()
        slack.before = lambda method: method == "users.info" and free.wait(20)
        clicks = [pool.submit(slack.click, AIKO, message, "approve") for _ in range(20)]
        time.sleep(3.2)
        free.set()
        assert [each.result() for each in clicks].count("Approved.") == 1


def test_requesting_changes_starts_an_attempt_with_the_reason_and_rejecting_ends_the_run(
    team, slack, serving
):
    team.loop(worker=f"{PAYMENTS}; grep -h 'Round <down>' $LOOPD_PROMPT >> payments/refund.py; true")
    team.tick()
    with serving():
        first = slack.card()
        form = slack.click(AIKO, first, "revise")
        assert slack.submit(AIKO, form, "  ") == "Say what the worker should change."
        assert slack.submit(AIKO, form, "Round <down>.") == "Sent back to the worker."
        eventually(lambda: not first.buttons)
        assert "aiko asked for changes: Round <down>." in first.shown
        second = slack.card()
        assert "Round <down>." in eventually(lambda: slack.files(second))[0][1]
        late = slack.click(AIKO, second, "reject")
        assert slack.submit(BEN, slack.click(BEN, second, "reject"), "Not now.").startswith("Rejected.")
        assert "already rejected" in slack.submit(AIKO, late, "")
        eventually(lambda: "ben rejected: Not now." in second.shown)
    assert second.shown.count("Not now.") == 1
    assert not team.repo.branches()


def test_an_unknown_outcome_offers_done_run_again_and_abandon(team, slack, serving):
    command = {"run": "echo ran >> effects; sleep 30"}
    for name in ("done", "again", "abandon"):
        team.loop(name, worker=HARMLESS, apply=command, approval="sensitive", limits={"timeout": "1s"})
        team.tick(name)
    with serving():
        eventually(lambda: len(slack.posted()) >= 3)
        asked = dict(zip(["done", "again", "abandon"], slack.posted()[:3], strict=True))
        assert all(list(each.buttons) == list(asked) for each in asked.values())
        assert all(words in asked["again"].shown for words in ("Did it take effect?", command["run"]))
        answers = [slack.click(AIKO, message, action) for action, message in asked.items()]
        assert [each.split(".")[0] for each in answers] == ["Recorded as done", "Approved", "Rejected"]
        eventually(lambda: (team.root / "effects").read_text() == "ran\n" * 4)
    assert [team.runs(name)[0].state for name in ("done", "abandon")] == ["applied", "rejected"]


def test_an_approver_retries_a_failed_run_once(team, slack, serving):
    team.loop(worker="exit 7", max_attempts=1)
    failed = team.tick()
    with serving():
        message = slack.card()
        key = message.buttons["retry"]
        assert slack.click(GUEST, message, "retry") == STRANGER
        assert slack.click(DAN, message, "retry") == "Only a listed approver may retry a run."
        assert slack.click(AIKO, message, "retry").startswith("Retried. Run ")
        assert not message.buttons
        assert failed.detail.strip() in message.shown and "Retried by aiko" in message.shown
        eventually(lambda: team.runs()[-1].ended)
        assert slack.click(BEN, message, "retry", key) == "Already retried by aiko. Nothing was changed."
    assert len(team.runs()) == 2


def test_a_loop_that_paused_itself_asks_each_day_until_a_person_decides(team, slack, serving, clock):
    def asked():
        return [each for each in slack.posted() if "job has paused itself" in each.shown]

    def next_day():
        clock.advance(days=1)
        with team.engine.db.write() as session:
            housekeeping.plan(session, team.engine.config(session))
        clock.advance(days=1)
        team.work()

    def reject_five():
        for _ in range(5):
            team.tick()
            team.decide("reject", Voter(slack=AIKO))

    team.loop(worker=f"{PAYMENTS}; echo \\# $LOOPD_RUN >> payments/refund.py")
    reject_five()
    next_day()
    with serving():
        eventually(lambda: len(asked()) == 2)
        first, reminder = asked()
        assert slack.click(DAN, reminder, "resume") == "Only a listed approver may resume loops."
        assert slack.click(AIKO, reminder, "resume") == "Resumed job."
        assert not reminder.buttons
    reject_five()
    with serving():
        eventually(lambda: len(asked()) == 3)
        assert "Paused job" in slack.command(AIKO, "pause job")
        assert "Nothing was changed" in slack.click(AIKO, first, "resume")
    next_day()
    assert not team.rows(Notice, Notice.kind == "resume")
    assert team.json("status")["loops"][0]["health"] == "paused"


def test_a_question_is_answered_in_a_form_and_cannot_be_approved(team, slack, serving):
    ask = "echo Draft > NEWS; echo 'Round **up** or down?' > $LOOPD_QUESTION"
    team.loop(worker=f"if grep -q Down. $LOOPD_PROMPT; then {PAYMENTS}; else {ask}; fi")
    team.tick()
    key = team.pending()[0].id
    printed = team.cli("show", key).stdout
    assert f"Answer: loopd -C {team.root} revise {key}" in printed and f"approve {key}" not in printed
    with serving():
        message = slack.card()
        assert [each["text"]["text"] for each in message.elements("button")] == ["Answer", "Drop"]
        assert "The worker asks\nRound up or down?" in message.shown and "If approved" not in message.shown
        assert all("unfinished" in text and "+ Draft" in text for text in (message.shown, printed))
        form = slack.click(AIKO, message, "revise")
        assert slack.submit(AIKO, form, " ") == "Write your answer."
        slack.submit(AIKO, form, "Down.")
        eventually(lambda: "aiko answered: Down." in message.shown)
        assert "aiko answered: Down.\nSince then, 1 file changed" in slack.card().shown


def test_a_run_over_its_budget_offers_to_go_on(team, slack, deliver):
    team.tick()
    with team.engine.db.write() as session:
        approval = session.get_one(Approval, team.pending()[0].id)
        approval.reason = "over-budget"
        approval.why = "It has cost $10.40."
    deliver()
    message = slack.card()
    assert [each["text"]["text"] for each in message.elements("button")] == ["Go on", "Drop"]
    assert list(message.buttons) == ["approve", "reject"]
    assert "$10.40" in message.shown and "spend that limit again" in message.shown


def test_the_slash_command_shows_members_how_things_stand_and_lets_approvers_pause(team, slack, serving):
    team.settings(**slack.settings(payments={"who": [GROUP]}))
    team.tick()
    with serving():
        key = slack.card().buttons["approve"]
        for text in ("status", "approvals", "pause", "help"):
            assert {slack.command(user, text) for user in (GUEST, OUTSIDER)} == {STRANGER}
        assert "1 approval waiting" in slack.command(DAN, "")
        assert key in slack.command(DAN, " Approvals ")
        assert slack.command(DAN, "pause") == "Only a listed approver may pause loops."
        assert slack.command(AIKO, "pause job now").startswith("Use /loopd")
        assert "job: ok" in slack.command(DAN, "status")
        assert "Did you mean job?" in slack.command(AIKO, "pause jobs")
        assert slack.command(CARA, "pause job") == "Paused job."
        assert "job: paused" in slack.command(DAN, "status")
        assert slack.command(DAN, "resume job") == "Only a listed approver may resume loops."
        assert slack.command(AIKO, "resume job") == "Resumed job."
        eventually(lambda: any(each.text == "cara paused job" for each in slack.posted()))


def test_an_approver_starts_a_run_and_counts_as_having_asked(team, slack, serving):
    with serving():
        assert slack.command(DAN, "run job Add refunds") == "Only a listed approver may run loops."
        assert slack.command(AIKO, "run").startswith("Use /loopd")
        assert "has started" in slack.command(AIKO, "run job Refund  if a &lt; b")
        (run,) = team.runs()
        assert (run.data["input"], run.asked_by) == ("Refund  if a < b", ["aiko"])
        assert slack.command(AIKO, "run job") == "Asked for a tick of job."
        assert eventually(lambda: team.runs()[1:])[0].asked_by == ["aiko"]


def test_a_no_is_taken_back_with_the_command_that_its_answer_names(team, slack, serving):
    run = team.tick()
    with serving():
        form = slack.click(AIKO, slack.card(), "reject")
        assert f"`/loopd retry {run.id}`" in slack.submit(AIKO, form, "Not now.")
        assert slack.command(DAN, f"retry {run.id}") == "Only a listed approver may retry a run."
        assert slack.command(AIKO, "retry 0000").startswith("There is no run 0000.")
        assert slack.command(AIKO, f"retry {run.id}") == f"Retried. Run {team.runs()[1].id} takes it up."


def test_groups_are_not_looked_up_for_a_guest_nor_for_a_pause_by_someone_listed_by_name(team, slack, serving):
    team.settings(**slack.settings(payments={"who": [GROUP]}))
    team.tick()
    with serving():
        assert slack.click(GUEST, slack.card(), "approve") == STRANGER
        assert slack.command(AIKO, "pause job") == "Paused job."
    assert "usergroups.users.list" not in slack.calls
