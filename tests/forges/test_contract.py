"""What every Forge does, on each back end of `hosted`."""

import pytest

from loopd.clock import now
from loopd.errors import Refused
from loopd.forges.forge import ensure, number_in
from loopd.forges.values import Check, User
from tests.support.forges.driver import LOOPD, READER, WRITER
from tests.support.forges.stand_in import ROBOT
from tests.support.team import eventually

also_on_emulate = pytest.mark.parametrize(
    "hosted",
    ["github", "gitlab", *(pytest.param(each, marks=pytest.mark.slow) for each in ("gitea", "emulate"))],
    indirect=True,
)


def opened(hosted, branch="loopd/a", **options):
    hosted.push(branch, {"README.md": f"A shop.\n{branch}\n"})
    return hosted.forge.create(branch, "main", "Say more", "Body", **options)


@also_on_emulate
def test_a_pull_request_is_opened_once_updated_and_closed(hosted):
    forge = hosted.forge
    pull = opened(hosted, draft=True)
    assert (pull.state, pull.title, pull.author.login) == ("open", "Say more", LOOPD)
    assert (pull.branch, pull.head, pull.base) == ("loopd/a", hosted.tip("loopd/a"), "main")
    assert (pull.is_draft, pull.is_fork, number_in(pull.url)) == (True, False, pull.number)
    for _ in range(2):
        forge.add_labels(pull.number, ["bot", "needs review"])
        forge.request_reviews(pull.number, [WRITER])
    with pytest.raises(Refused):
        forge.request_reviews(pull.number, ["nobody"])
    forge.update(pull.number, "Say less", "New body")
    assert forge.get(pull.number).is_draft
    assert forge.merge(pull.number, pull.head, "Title\n\nBody").outcome == "not-yet"
    forge.close(pull.number)
    assert ensure(forge, "loopd/a", now(), "main", "Again", "").state == "closed"
    assert hosted.pulls() == [
        (pull.number, "closed", "loopd/a", "Say less", "New body", ["bot", "needs review"], [WRITER])
    ]
    assert forge.get(99) is None
    with pytest.raises(Refused, match="closed"):
        forge.merge(pull.number, pull.head, "Title\n\nBody")


def test_a_merge_is_pinned_and_waits_for_the_branchs_protection(hosted):
    forge = hosted.forge
    hosted.protect("main")
    base = hosted.tip("main")
    pull = opened(hosted)
    head = hosted.push("loopd/a", {"more.txt": "More\n"})
    assert forge.merge(pull.number, pull.head, "Title\n\nBody").outcome == "head-moved"
    eventually(lambda: forge.get(pull.number).conflicts is False)
    waiting = forge.merge(pull.number, head, "Title\n\nBody")
    assert (waiting.outcome, hosted.tip("main")) == ("not-yet", base)
    assert waiting.reason
    hosted.review(pull.number, "approved")
    eventually(lambda: forge.merge(pull.number, head, "Title\n\nBody").outcome == "merged")
    assert forge.merge(pull.number, head, "Title\n\nBody").outcome == "merged"
    assert forge.get(pull.number).state == "merged"
    assert hosted.tip("main") != base


@pytest.mark.parametrize("how", ["merge", "squash", "fast-forward-only"])
def test_its_commits_are_known_after_a_merge(hosted, how):
    hosted.push("main", {"earlier.txt": "Earlier\n"})
    first = hosted.push("loopd/a", {"first.txt": "First\n"})
    pull = opened(hosted)
    hosted.merge(pull.number, how)
    assert set(hosted.forge.commits(pull.number)) == {first, pull.head}
    assert hosted.forge.get(pull.number).merged >= pull.created


def test_the_branches_that_it_was_aimed_at_are_known(hosted):
    hosted.push("release", {"release.txt": "1"})
    pull = opened(hosted)
    assert (hosted.forge.retargets(pull.number), pull.merged) == ([], None)
    hosted.retarget(pull.number, "release")
    hosted.retarget(pull.number, "main")
    assert [each.old_base for each in hosted.forge.retargets(pull.number)] == ["main", "release"]


def test_a_conflict_shows(hosted):
    pull = opened(hosted)
    eventually(lambda: hosted.forge.get(pull.number).conflicts is False)
    hosted.push("main", {"README.md": "A shop.\nOther\n"})
    eventually(lambda: hosted.forge.get(pull.number).conflicts)
    assert hosted.forge.merge(pull.number, pull.head, "Title\n\nBody").outcome == "not-yet"


def test_polling_misses_nothing_and_costs_one_request_when_idle(hosted):
    forge = hosted.forge
    start = opened(hosted, "loopd/quiet").created
    number = opened(hosted).number
    assert len(forge.changes(start).pulls) == 2
    for act in (
        lambda: hosted.comment(number, "Hello"),
        lambda: hosted.review(number, "commented", lines=[("README.md", 2, "Why?")]),
        lambda: hosted.review(number, "approved"),
        lambda: hosted.dismiss(number),
        lambda: hosted.push("loopd/a", {"more.txt": "More\n"}),
        lambda: hosted.close(number),
        lambda: hosted.reopen(number),
        lambda: hosted.merge(number),
    ):
        hosted.settle()
        watermark = forge.changes(start).watermark
        hosted.requests.clear()
        idle = forge.changes(watermark)
        assert (idle.pulls, len(hosted.requests)) == ([], 1)
        act()
        assert [each.number for each in forge.changes(idle.watermark).pulls] == [number]


@also_on_emulate
def test_a_second_change_in_the_same_moment_is_not_lost(hosted):
    pull = opened(hosted)
    hosted.comment(pull.number, "One")
    watermark = hosted.forge.changes(pull.created).watermark
    hosted.comment(pull.number, "Two")
    hosted.settle()
    assert [each.number for each in hosted.forge.changes(watermark).pulls] == [pull.number]


@also_on_emulate
def test_feedback_is_read(hosted):
    forge = hosted.forge
    pull = opened(hosted)
    hosted.review(pull.number, "changes-requested", "Not so.", [("README.md", 2, "Say which days.")])
    hosted.comment(pull.number, "Me too.", by=READER)
    first = forge.feedback(pull.number)
    (review,) = first.reviews
    assert (review.author, review.verdict, review.is_dismissed) == (User(WRITER), "changes-requested", False)
    assert review.commit == ("" if hosted.kind == "gitlab" else pull.head)
    assert "Not so." in [each.text for each in [review, *first.comments]]
    (place,) = (each.place for each in first.comments if each.place)
    assert (place.path, place.line) == ("README.md", 2)

    forge.comment(pull.number, "Pushed.")
    hosted.review(pull.number, "approved")
    hosted.dismiss(pull.number)
    reviews, comments = forge.feedback(pull.number)
    said = {each.text: (each.author.login, each.place and each.place.thread) for each in comments}
    assert (said["Pushed."], said["Me too."]) == ((LOOPD, None), (READER, None))
    assert reviews[-1].is_dismissed
    ids = [each.id for each in reviews + comments]
    assert len(ids) == len(set(ids))
    assert {each.id for each in first.reviews + first.comments} < set(ids)


def test_a_line_comment_is_answered_in_its_thread_after_a_push(hosted):
    forge = hosted.forge
    pull = opened(hosted)
    hosted.review(pull.number, "commented", lines=[("README.md", 2, "Say which days.")])
    (remark,) = forge.feedback(pull.number).comments
    hosted.push("loopd/a", {"README.md": "Welcome.\nA shop.\nWeekdays.\n"})
    forge.reply(pull.number, remark.place, "Done.")
    _, reply = forge.feedback(pull.number).comments
    assert (reply.author.login, reply.text, reply.place.thread) == (LOOPD, "Done.", remark.place.thread)
    imported = [(each.pull_request, each.text, each.path) for each in forge.review_comments()]
    assert (pull.url, "Say which days.", "README.md") in imported


def test_what_loopd_writes_gives_the_forge_no_orders(hosted):
    pull = opened(hosted)
    hosted.forge.update(pull.number, "Title", "/close")
    hosted.forge.comment(pull.number, "The log ends:\r\n/close")
    assert hosted.forge.get(pull.number).state == "open"


@pytest.mark.parametrize("hosted", ["github", "gitlab"], indirect=True)
def test_long_lists_are_read_whole_and_bots_are_known(hosted):
    pulls = [hosted.add_pull(f"loopd/{n}") for n in range(150)]
    for n in range(120):
        hosted.comment(1, f"Coverage is {n} %.", by=ROBOT)
    assert [each.author for each in hosted.forge.feedback(1).comments] == [User(ROBOT, is_bot=True)] * 120
    hosted.settle()
    changes = hosted.forge.changes(pulls[0].created)
    assert len(changes.pulls) == 150
    hosted.requests.clear()
    assert (hosted.forge.changes(changes.watermark).pulls, len(hosted.requests)) == ([], 1)


def test_who_may_write(hosted):
    forge = hosted.forge
    assert forge.me().login == LOOPD
    logins = [LOOPD, WRITER, READER, "nobody", ""]
    assert [each for each in logins if forge.can_write(User(each))] == [LOOPD, WRITER]


def test_a_good_token_lacks_nothing_and_trying_it_makes_nothing(hosted):
    assert hosted.forge.lacks() == []
    assert hosted.pulls() == []


def test_ci_gives_the_latest_of_each_check_and_the_end_of_a_log(hosted):
    forge = hosted.forge
    commit = hosted.tip("main")
    assert forge.checks(commit) == []
    hosted.set_ci(commit, "test", "pending")
    hosted.set_ci(commit, "test", "failed", log="noise\n" * 50_000 + f"{hosted.token} 1 failed")
    hosted.set_ci(commit, "lint", "failed")
    hosted.set_ci(commit, "build", "pending")
    for state in "pending", "pending", "passed":
        forge.set_status(commit, Check("loopd/gate", state, "Long. " * 100))
    checks = sorted(forge.checks(commit))
    assert [each[:2] for each in checks] == [
        ("build", "pending"),
        ("lint", "failed"),
        ("loopd/gate", "passed"),
        ("test", "failed"),
    ]
    assert forge.log(checks[1]).startswith("lint failed\nhttp")
    if hosted.keeps_logs:
        log = forge.log(checks[3])
        assert log.endswith("[secret] 1 failed")
        assert len(log) <= 8000


def test_a_failure_is_not_hidden_by_a_page_of_passes(hosted):
    commit = hosted.tip("main")
    hosted.set_ci(commit, "first", "failed")
    for n in range(100):
        hosted.set_ci(commit, f"shard {n}", "passed")
    hosted.set_ci(commit, "last", "failed")
    assert [each.name for each in hosted.forge.checks(commit) if each.state == "failed"] == ["first", "last"]


@pytest.mark.parametrize("author", [WRITER, READER])
def test_an_issue_says_who_labelled_it_and_whether_it_was_edited_since(hosted, author):
    forge = hosted.forge
    number = hosted.open_issue("Add hours", "Weekdays.", by=author)
    assert forge.issues("loopd", {}).changed == []
    forge.add_labels(opened(hosted).number, ["loopd"])
    for edit in {"text": "Every day."}, {"title": "Add days"}:
        hosted.pass_time()
        hosted.label(number, "loopd")
        (issue,) = forge.issues("loopd", {}).changed
        assert (issue.number, issue.author, issue.labelled.by) == (number, User(author), User(WRITER))
        assert issue.edited <= issue.labelled.at
        hosted.pass_time()
        hosted.edit_issue(number, **edit)
        if author == READER:
            hosted.comment_on_issue(number, "Nothing to see.", by=READER)
        (edited,) = forge.issues("loopd", {}).changed
        assert edited.edited > edited.labelled.at
        assert edited.labelled == issue.labelled
        hosted.unlabel(number, "loopd")
    assert (edited.title, edited.text) == ("Add days", "Every day.")

    forge.comment_on_issue(number, "Which days?")
    hosted.comment_on_issue(number, "All.")
    said = [(each.author.login, each.text) for each in forge.issue_comments(number)]
    assert said[-2:] == [(LOOPD, "Which days?"), (WRITER, "All.")]
    hosted.label(number, "loopd")
    hosted.close_issue(number)
    assert forge.issues("loopd", {}).changed == []
