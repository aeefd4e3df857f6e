"""What a team does in an ordinary week must neither hide an unapproved commit nor report a reviewed one."""

from datetime import date
from unittest.mock import patch

import pytest

from tests.forges.test_everyone import REFUND, STAND_IN_ONLY, gate, monitor, propose, status, unapproved
from tests.support.forges.driver import LOOPD, WRITER
from tests.support.repo import GIT_ENV
from tests.support.report import report

pytestmark = pytest.mark.long

FEES = {"payments/fees.py": "FEE = 0\n"}


def reviewed(people, files, branch, into="main", how="merge"):
    people.push(branch, files, start=into)
    number = people.open_pull(branch, by=LOOPD)
    if into != "main":
        people.retarget(number, into)
        people.pass_time()
    people.review(number, "approved")
    people.merge(number, how)


def merge_by_hand(people, branch, *how, into="main"):
    people.work.git("fetch", "-q", people.git_url, into)
    people.work.git("checkout", "-q", "--detach", "FETCH_HEAD")
    people.work.git("fetch", "-q", people.git_url, branch)
    people.work.git("merge", "--no-ff", *how, "-m", "Merge", "FETCH_HEAD")
    people.work.git("push", "-q", people.git_url, f"HEAD:refs/heads/{into}")
    return people.tip(into)


def test_an_approval_in_loopd_covers_its_edit_once(team, shop):
    team.loop("audit", detect={"unapproved": ["payments"]})
    shop.commit(REFUND)
    before = unapproved(team)
    team.loop(worker="echo 'LIMIT = 50000' > payments/refund.py")
    team.tick()
    shop.git("merge", team.decide().result)
    assert unapproved(team) == before
    reverted = shop.commit(REFUND)
    again = shop.commit({"payments/refund.py": "LIMIT = 50000\n"})
    assert unapproved(team) == [*before, reverted, again]


def test_an_approval_in_loopd_does_not_cover_the_same_edit_before_it(team, shop):
    team.loop("audit", detect={"unapproved": ["payments"]})
    before = unapproved(team)
    direct = shop.commit(REFUND)
    reverted = shop.commit({"payments/refund.py": None})
    team.loop(worker="mkdir payments; echo 'LIMIT = 500' > payments/refund.py")
    team.tick()
    shop.git("merge", team.decide().result)
    assert unapproved(team) == [*before, direct, reverted]


@pytest.mark.parametrize("hosted", ["github", "gitlab"], indirect=True)
def test_a_review_after_the_merge_covers_nothing(team, people):
    monitor(team, people)
    number, _ = propose(people, REFUND, by=LOOPD)
    people.merge(number)
    people.pass_time()
    people.review(number, "approved")
    assert unapproved(team) == [people.tip("main")]


@STAND_IN_ONLY
def test_nor_does_a_yes_at_the_gate_after_the_merge(team, people, clock):
    monitor(team, people)
    gate(team, people)
    number, head = propose(people, REFUND)
    assert status(team, people, head).state == "pending"
    people.merge(number)
    clock.advance(minutes=3)
    team.decide()
    assert unapproved(team) == [people.tip("main")]


@pytest.mark.parametrize(("files", "is_covered"), [(FEES, False), ({"README.md": "A typo.\n"}, True)])
def test_a_reviewer_does_not_approve_a_sensitive_edit_that_they_pushed(team, people, files, is_covered):
    monitor(team, people)
    number, _ = propose(people, REFUND, by=LOOPD)
    with patch.dict(GIT_ENV, GIT_AUTHOR_EMAIL=f"{WRITER}@example.com"):
        people.push("change", files)
    people.review(number, "approved")
    people.merge(number, "squash")
    assert unapproved(team) == ([] if is_covered else [people.tip("main")])


@STAND_IN_ONLY
def test_a_reviewer_is_known_by_the_account_that_the_forge_gives_their_commit(team, people):
    monitor(team, people)
    number, _ = propose(people, {"README.md": "Refunds.\n"}, by=LOOPD)
    people.logins["first.last@example.com"] = WRITER
    with patch.dict(GIT_ENV, GIT_AUTHOR_EMAIL="first.last@example.com"):
        people.push("change", REFUND)
    people.review(number, "approved")
    people.merge(number)
    assert unapproved(team) == [people.tip("main")]


def stack(people):
    """The upper is reviewed while it is aimed at the lower."""
    lower, _ = propose(people, FEES, "lower", by=LOOPD)
    people.push("upper", REFUND, start="lower")
    upper = people.open_pull("upper", by=LOOPD)
    people.retarget(upper, "lower")
    people.pass_time()
    people.review(upper, "approved")
    return lower, upper


@pytest.mark.parametrize("is_reviewed_again", [False, True])
def test_a_review_of_a_stacked_pull_request_does_not_cover_the_one_below(team, people, is_reviewed_again):
    monitor(team, people)
    _, upper = stack(people)
    people.retarget(upper, "main")
    if is_reviewed_again:
        people.pass_time()
        people.review(upper, "approved")
    people.merge(upper, "squash")
    assert unapproved(team) == ([] if is_reviewed_again else [people.tip("main")])


def test_a_stack_that_is_merged_from_the_bottom_keeps_its_reviews(team, people):
    monitor(team, people)
    lower, upper = stack(people)
    people.review(lower, "approved")
    people.merge(lower)
    people.retarget(upper, "main")
    people.merge(upper)
    assert unapproved(team) == []


@STAND_IN_ONLY
def test_an_earlier_merge_of_the_old_base_does_not_cover_what_it_has_gained_since(team, people):
    monitor(team, people)
    reviewed(people, {"version": "1"}, "develop")
    people.push("develop", FEES)
    people.push("change", REFUND, start="develop")
    number = people.open_pull("change", by=LOOPD)
    people.retarget(number, "develop")
    people.pass_time()
    people.review(number, "approved")
    people.retarget(number, "main")
    people.merge(number)
    assert unapproved(team) == [people.tip("main")]


@STAND_IN_ONLY
def test_a_yes_at_another_branchs_gate_does_not_cover_what_that_branch_had(team, people):
    monitor(team, people)
    gate(team, people, branch="next")
    people.push("next", FEES)
    people.push("change", REFUND, start="next")
    number = people.open_pull("change")
    people.retarget(number, "next")
    team.tick()
    team.decide()
    people.retarget(number, "main")
    people.merge(number, "squash")
    assert unapproved(team) == [people.tip("main")]


@STAND_IN_ONLY
def test_a_review_on_the_way_from_the_branch_does_not_cover_a_direct_push_to_it(team, people):
    monitor(team, people)
    people.push("release", {})
    people.git("update-ref", "refs/heads/release", people.tip("main"))
    direct = people.push("main", FEES)
    number = people.open_pull("main", by=LOOPD)
    people.retarget(number, "release")
    people.pass_time()
    people.review(number, "approved")
    people.merge(number, "fast-forward-only")
    assert unapproved(team) == [direct]


def test_a_release_that_is_merged_back_is_as_approved_as_its_commits(team, people):
    monitor(team, people)
    people.push("release", {"version": "1"})
    reviewed(people, REFUND, "first", into="release")
    reviewed(people, {"payments/refund.py": "LIMIT = 5\n"}, "second", into="release", how="squash")
    merge_by_hand(people, "release")
    assert unapproved(team) == []
    assert f"Approved by {WRITER}, in a review" in report(team)

    people.push("release", FEES)
    reviewed(people, {"payments/refund.py": "LIMIT = 6\n"}, "third", into="release")
    merged = merge_by_hand(people, "release")
    assert unapproved(team) == [merged]


@STAND_IN_ONLY
def test_a_merge_of_reviewed_commits_may_not_add_to_them_or_undo_another(team, people):
    lines = "".join(f"RATE_{number} = {number}\n" for number in range(20))
    monitor(team, people)
    reviewed(people, {"payments/rates.py": lines}, "rates")
    people.push("release", {"version": "1"})
    reviewed(people, {"payments/rates.py": f"FIRST = 0\n{lines}"}, "fix")
    assert unapproved(team) == []
    merge_by_hand(people, "main", "-s", "ours", into="release")
    reviewed(people, {"payments/rates.py": f"{lines}LAST = 1\n"}, "last", into="release")
    undone = merge_by_hand(people, "release")
    assert unapproved(team) == [undone]

    reviewed(people, REFUND, "refund", into="release")
    merge_by_hand(people, "release")
    people.work.commit({"payments/refund.py": "LIMIT = 50000\n"})
    people.work.git("reset", "-q", "--soft", "HEAD^")
    people.work.git("commit", "-q", "--amend", "--no-edit")
    people.work.git("push", "-qf", people.git_url, "HEAD:main")
    assert unapproved(team) == [undone, people.tip("main")]


@STAND_IN_ONLY
def test_a_pull_and_a_push_do_not_take_the_review_off_what_was_pulled(team, people):
    monitor(team, people)
    assert unapproved(team) == []
    people.push("local", {"notes.md": "Notes.\n"})
    reviewed(people, REFUND, "change")
    pulled = merge_by_hand(people, "main", into="local")
    people.git("update-ref", "refs/heads/main", pulled)
    assert unapproved(team) == []


def test_naming_another_branch_is_no_forced_push_and_that_branch_is_read(team, shop):
    detect = {"unapproved": ["payments"], "since": date(2000, 1, 1)}
    team.loop("audit", detect=detect)
    shop.git("checkout", "-b", "release")
    on_release = shop.commit({"payments/fees.py": "FEE = 1\n"})
    shop.git("checkout", "main")
    on_main = shop.commit(REFUND)
    assert unapproved(team) == [on_main]
    team.loop("audit", detect=detect, branch="release")
    assert unapproved(team) == [on_main, on_release]


def test_a_new_default_branch_is_no_forced_push(team, shop, tmp_path):
    hub = tmp_path / "hub.git"
    shop.git("branch", "release")
    on_main = shop.commit(REFUND)
    shop.git("clone", "-q", "--bare", ".", str(hub))
    team.loop("audit", repo=f"file://{hub}", detect={"unapproved": ["payments"], "since": date(2000, 1, 1)})
    assert unapproved(team) == [on_main]
    shop.git("-C", str(hub), "symbolic-ref", "HEAD", "refs/heads/release")
    assert unapproved(team) == [on_main]


def test_spelling_out_the_default_branch_hides_no_forced_push(team, shop):
    detect = {"unapproved": ["payments"], "since": date(2000, 1, 1)}
    team.loop("audit", detect=detect)
    fix = shop.commit(REFUND)
    assert unapproved(team) == [fix]
    shop.git("reset", "--hard", "HEAD^")
    team.loop("audit", detect=detect, branch="main")
    assert unapproved(team) == [fix, f"{fix}..{shop.git('rev-parse', 'HEAD')}"]


def test_another_branch_that_has_merged_this_one_is_read_from_the_same_day(team, shop):
    detect = {"unapproved": ["payments"], "since": date(2020, 1, 1)}
    shop.git("checkout", "-b", "develop")
    with patch.dict(GIT_ENV, GIT_COMMITTER_DATE="2010-01-01T00:00:00Z"):
        shop.commit(REFUND)
    shop.git("checkout", "main")
    shop.commit({"notes.md": "A note.\n"})
    shop.git("checkout", "develop")
    shop.git("merge", "-m", "Merge main", "main")
    for branch in ("main", "develop"):
        team.loop("audit", detect=detect, branch=branch)
        assert unapproved(team) == []


def test_a_renamed_branch_is_read_on_whatever_its_commits_dates(team, shop):
    detect = {"unapproved": ["payments"], "since": date(2020, 1, 1)}
    team.loop("audit", detect=detect)
    assert unapproved(team) == []
    shop.git("branch", "-m", "trunk")
    with patch.dict(GIT_ENV, GIT_COMMITTER_DATE="2010-01-01T00:00:00Z"):
        backdated = shop.commit(REFUND)
    assert unapproved(team) == [backdated]
