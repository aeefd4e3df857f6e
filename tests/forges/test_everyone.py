"""The gate on other people's pull requests, and the monitor of what got past it."""

import re
from datetime import UTC, date, datetime

import pytest

from loopd.engine.activation import activate
from loopd.engine.detect import triage
from loopd.engine.gate import decisions
from loopd.engine.gate.quorum import Voter
from loopd.engine.state import ticks
from loopd.errors import Refused, Unavailable
from loopd.slack import card
from loopd.store.tables import Finding, StepLog, Tick
from tests.forges.conftest import card_of
from tests.support.forges.driver import LOOPD, READER, WRITER
from tests.support.repo import Repo
from tests.support.report import report
from tests.support.slack import shown
from tests.support.team import HARMLESS, OWNER, eventually, hurry

pytestmark = pytest.mark.long

REFUND = {"payments/refund.py": "LIMIT = 500\n"}
STAND_IN_ONLY = pytest.mark.parametrize("hosted", ["github"], indirect=True)
NOT_GITLAB = pytest.mark.parametrize("hosted", ["github", "gitea"], indirect=True)
KEY = "AKIA" + "Q7MZ3XK9WB2LDR5T"


def gate(team, people, detect=None, **keys):
    team.loop(repo=people.clone_url, detect={"pull_requests": True} | (detect or {}), apply="status", **keys)


def propose(people, files, branch="change", **how):
    head = people.push(branch, files)
    return people.open_pull(branch, **how), head


def status(team, people, head):
    """After a tick. The forge's API may show a push a moment late."""
    eventually(lambda: any(each.head == head for each in people.forge.open_pulls()))
    team.tick()
    assert team.rows(Tick)[-1].state == "done"
    (check,) = people.forge.checks(head)
    assert check.name == "loopd/gate"
    return check


@pytest.mark.slow
def test_each_push_is_judged_and_an_approval_carries_over_only_to_the_same_content(team, people):
    gate(team, people)
    _, head = propose(people, {"README.md": "Open daily.\n"})
    assert status(team, people, head).state == "passed"
    head = people.push("change", REFUND)
    assert status(team, people, head).state == "pending"
    team.decide()
    assert status(team, people, head).state == "passed"

    people.push("main", {"other.txt": "new"})
    assert status(team, people, people.push("change", {})).state == "passed"
    head = people.push("change", {"payments/refund.py": "LIMIT = 50000\n"})
    assert status(team, people, head).state == "pending"
    team.decide("revise", reason="Too high.")
    check = status(team, people, head)
    assert (check.state, "Too high." in check.description) == ("failed", True)
    said = report(team)
    assert said.count("Approved by the account owner") == 2
    assert said.count("for an earlier version with the same content") == 1


@pytest.mark.slow
@NOT_GITLAB
def test_a_status_whose_answer_was_lost_is_not_set_again(team, people, monkeypatch):
    real = type(people.forge).set_status
    taken = []

    def set_status(forge, commit, check):
        real(forge, commit, check)
        taken.append(check.state)
        raise Unavailable("The answer was lost.")

    monkeypatch.setattr(type(people.forge), "set_status", set_status)
    gate(team, people)
    propose(people, {"README.md": "Open daily.\n"})
    team.tick()
    hurry(team)
    assert (taken, team.runs()[0].state) == (["passed"], "applied")


def test_green_does_not_follow_a_pull_request_to_another_branch(team, people):
    gate(team, people)
    people.push("release", {"release.txt": "1"})
    people.push("main", REFUND)
    number, head = propose(people, {"README.md": "Open daily.\n"})
    assert status(team, people, head).state == "passed"
    people.retarget(number, "release")
    assert people.forge.checks(head)[0].state == "passed"
    check = status(team, people, head)
    assert (check.state, "now for release" in check.description) == ("failed", True)
    people.retarget(number, "main")
    assert status(team, people, head).state == "passed"

    team.loop(
        "other", repo=people.clone_url, branch="release", detect={"pull_requests": True}, apply="status"
    )
    people.retarget(number, "release")
    assert team.tick("other").domains == ["payments"]
    assert status(team, people, head).state == "pending"


@pytest.mark.slow
@STAND_IN_ONLY
def test_it_is_judged_again_only_when_a_move_of_the_branch_alters_its_diff(team, people):
    lines = "".join(f"RATE_{number} = {number}\n" for number in range(20))
    gate(team, people)
    people.push("main", {"rates.py": lines})
    _, head = propose(people, {"rates.py": f"{lines}LAST = 1\n"})
    team.tick()
    people.push("main", {"rates.py": f"FIRST = 0\n{lines}"})
    assert (status(team, people, head).state, len(team.runs())) == ("passed", 1)
    people.push("main", {"rates.py": None, "payments/rates.py": lines})
    for _ in range(2):
        assert (status(team, people, head).state, len(team.runs())) == ("pending", 2)


@pytest.mark.slow
@STAND_IN_ONLY
def test_it_is_judged_again_when_it_would_bring_back_what_a_forced_push_removed(team, people):
    gate(team, people)
    before = people.tip("main")
    people.push("main", REFUND)
    _, head = propose(people, {"README.md": "Open daily.\n"})
    assert status(team, people, head).state == "passed"
    people.git("update-ref", "refs/heads/main", before)
    assert status(team, people, head).state == "pending"


@STAND_IN_ONLY
@pytest.mark.parametrize("run_forks", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_forks_code_is_run_only_if_the_loop_says_so(team, people, run_forks):
    gate(team, people, {"run_forks": run_forks}, checks=["true"])
    _, head = propose(people, {"README.md": "Open daily.\n"}, is_fork=True)
    check = status(team, people, head)
    assert (check.state, len(team.rows(StepLog))) == (("passed", 1) if run_forks else ("pending", 0))
    if not run_forks:
        assert "did not run: true" in team.pending()[0].why
        text = shown(card.render(card_of(team))["blocks"])
        assert "saying no is shown on the pull request" in text and "worker" not in text
        assert (team.decide().state, team.rows(StepLog)) == ("applied", [])


@pytest.mark.slow
@STAND_IN_ONLY
def test_a_conflict_fails_and_those_that_wait_hold_up_no_other(team, people):
    team.settings(**people.settings, limits={"runs_per_day": 1})
    gate(team, people)
    for number in range(4):
        propose(people, REFUND | {"n": str(number)}, f"change-{number}")
    _, head = propose(people, {"README.md": "Mine.\n"})
    people.push("main", {"README.md": "Theirs.\n"})
    check = status(team, people, head)
    assert (check.state, "conflicts with main" in check.description, len(team.pending())) == (
        "failed",
        True,
        4,
    )


@pytest.mark.slow
@STAND_IN_ONLY
def test_loopds_own_pull_request_is_judged_only_once_a_person_pushes(team, people):
    gate(team, people)
    team.loop("own", repo=people.clone_url, worker=HARMLESS, apply="pull-request")
    team.tick("own")
    assert team.tick() is None
    assert status(team, people, people.push(people.pulls()[0].branch, REFUND)).state == "pending"


@STAND_IN_ONLY
def test_a_key_that_a_pull_request_adds_and_removes_cannot_be_approved(team, people):
    gate(team, people)
    leak = people.push("change", {"deploy.py": f"KEY = '{KEY}'\n"})
    _, head = propose(people, {"deploy.py": "KEY = None\n"})
    check = status(team, people, head)
    assert check.state == "pending"
    assert f"Commit {leak[:10]} put a secret in deploy.py" in check.description
    assert KEY not in repr(team.pending())
    with pytest.raises(Refused, match="nobody can overrule"):
        team.decide()
    with pytest.raises(Refused, match="is a pull request"):
        triage.dismiss(team.engine, 1, OWNER, triage.Dismissal("accepted", "Known"))

    team.policy(
        exceptions=[
            {
                "rule": "secret-token",
                "paths": ["deploy.py"],
                "reason": "A sample",
                "owner": "a",
                "expires": date(2099, 1, 1),
            }
        ]
    )
    assert team.decide().state == "applied"


@pytest.mark.slow
@STAND_IN_ONLY
def test_an_empty_commit_gets_round_neither_a_no_nor_the_classifier(team, people, tmp_path):
    asked = tmp_path / "asked"
    says_pii_once = f"""test -e {asked} || echo '{{"domain": "pii"}}'; touch {asked}"""
    gate(team, people, classifier={"run": says_pii_once})
    propose(people, {"README.md": "Open daily.\n"})
    team.tick()
    assert status(team, people, people.push("change", {})).state == "pending"
    assert team.pending()[0].domains == ["pii"]
    team.decide("reject")

    _, head = propose(people, {"README.md": "Open daily.\n"}, "again")
    assert "said no to this same change" in status(team, people, head).description
    assert team.decide().state == "applied"


@pytest.mark.slow
@STAND_IN_ONLY
def test_whoever_opens_a_second_pull_request_with_the_same_head_approves_neither(team, people):
    known = {"reader": {"login": "reader", "forge": READER}}
    team.settings(**people.settings, people=known, approvers={"default": {"who": ["reader"]}})
    gate(team, people)
    propose(people, REFUND)
    team.tick()
    people.open_pull("change", by=READER)
    team.tick()
    assert len(team.pending()) == 2
    for approval in team.pending():
        assert "only 0 can approve" in approval.shortfall
        with pytest.raises(Refused, match="opened this pull request"):
            decisions.decide(team.engine, approval.id, Voter(login="reader"), "approve")


@pytest.mark.slow
@STAND_IN_ONLY
def test_loopds_own_commit_for_another_branch_is_judged_with_all_that_it_brings(team, people):
    gate(team, people)
    people.push("next", REFUND)
    team.loop("own", repo=people.clone_url, branch="next", worker=HARMLESS, apply="pull-request")
    team.tick("own")
    branch = people.pulls()[0].branch
    people.open_pull(branch)
    assert status(team, people, people.tip(branch)).state == "pending"


def test_two_people_cannot_share_a_forge_login_in_any_case(team):
    team.settings(people={"a": {"login": "a", "forge": "Ana"}, "b": {"login": "b", "forge": "ana"}})
    assert "a's account too" in activate(team.engine).problems[0].message


@pytest.mark.slow
@STAND_IN_ONLY
def test_a_gate_that_is_rewritten_as_another_loop_lands_nobodys_pull_request(team, people, tmp_path):
    mended = tmp_path / "mended"
    team.policy(catalogue={"lint": {"message": "Lint.", "run": f"test -e {mended} || exit 7"}})
    gate(team, people)
    propose(people, {"README.md": "Open daily.\n"})
    assert team.tick().state == "failed"
    mended.touch()
    team.loop(repo=people.clone_url, worker="true")
    team.work()
    assert people.branches() == {}


def monitor(team, people):
    since = date(2000, 1, 1)
    team.loop("audit", repo=people.clone_url, detect={"unapproved": ["payments"], "since": since})


def unapproved(team):
    team.tick("audit")
    return [each.key for each in team.rows(Finding, Finding.loop == "audit", Finding.state == "open")]


@pytest.mark.slow
@NOT_GITLAB
def test_a_review_covers_what_it_saw_however_that_is_merged(team, people):
    monitor(team, people)
    for how in ("merge", "squash", "rebase") if people.kind == "gitea" else ("merge", "squash"):
        people.push(how, {f"payments/{how}.py": "LIMIT = 1\n"})
        number, _ = propose(people, {f"payments/{how}.py": "LIMIT = 2\n"}, how, by=LOOPD)
        people.review(number, "approved")
        people.push(how, {f"{how}.md": "Pushed after the review.\n"})
        people.push("main", {"other.txt": how})
        people.merge(number, how)
    assert unapproved(team) == []

    number, _ = propose(people, REFUND, by=LOOPD)
    people.review(number, "approved")
    people.push("change", {"payments/refund.py": "LIMIT = 50000\n"})
    people.merge(number)
    merged = people.tip("main")
    direct = people.push("main", {"payments/fees.py": "FEE = 0\n"})
    people.push("main", {"README.md": "Harmless.\n"})
    assert sorted(unapproved(team)) == sorted([merged, direct])
    assert len(unapproved(team)) == 2
    assert [tick.evidence[0]["commits"] for tick in team.rows(Tick)[-2:]] == [3, 0]
    said = report(team)
    assert (said.count(f"Approved by {WRITER}, in a review") >= 2, said.count("Nobody approved it")) == (
        True,
        2,
    )


@pytest.mark.slow
@pytest.mark.parametrize("how", ["merge", "squash", "fast-forward-only"])
def test_a_review_does_not_cover_a_direct_push_that_its_branch_starts_from(team, people, how):
    monitor(team, people)
    direct = people.push("main", {"payments/fees.py": "FEE = 0\n"})
    people.push("change", REFUND)
    number, _ = propose(people, {"README.md": "Refunds have a limit.\n"}, by=LOOPD)
    people.review(number, "approved")
    people.merge(number, how)
    assert unapproved(team) == [direct]


@STAND_IN_ONLY
def test_nor_does_the_gate_cover_a_direct_push_that_its_branch_starts_from(team, people):
    monitor(team, people)
    gate(team, people)
    direct = people.push("main", {"payments/fees.py": "FEE = 0\n"})
    number, head = propose(people, REFUND)
    assert status(team, people, head).state == "pending"
    team.decide()
    people.merge(number)
    assert unapproved(team) == [direct]


@STAND_IN_ONLY
@pytest.mark.parametrize("is_approved", [True, False])
def test_what_only_the_classifier_saw_is_reported_if_merged_around_the_gate(team, people, is_approved):
    monitor(team, people)
    gate(team, people, classifier={"run": """echo '{"domain": "payments"}'"""})
    number, head = propose(people, {"plans.yaml": "monthly: 490\n"})
    assert status(team, people, head).state == "pending"
    if is_approved:
        team.decide()
    people.merge(number, "squash")
    assert unapproved(team) == ([] if is_approved else [people.tip("main")])


@STAND_IN_ONLY
@pytest.mark.parametrize(
    ("approvers", "is_covered"),
    [
        ({"who": ["lead", "cfo"]}, True),
        ({"who": ["lead", "cfo"], "quorum": 2}, False),
        ({"who": ["cfo"]}, False),
    ],
)
def test_reviews_cover_a_commit_only_as_its_domains_quorum(team, people, approvers, is_covered):
    known = {"lead": {"login": "lead", "forge": WRITER}, "cfo": {"login": "cfo", "forge": "cfo"}}
    team.settings(**people.settings, people=known, approvers={"default": approvers})
    monitor(team, people)
    number, _ = propose(people, REFUND, by=LOOPD)
    people.review(number, "approved")
    people.merge(number)
    assert (unapproved(team) == []) == is_covered


@pytest.mark.slow
@STAND_IN_ONLY
@pytest.mark.parametrize("by", [WRITER, READER])
def test_an_authors_or_a_readers_review_is_no_approval(team, people, by):
    monitor(team, people)
    number, _ = propose(people, REFUND)
    people.review(number, "approved", by=by)
    people.merge(number)
    assert unapproved(team) == [people.tip("main")]
    assert team.rows(Finding)[0].data["made_by"][0] == WRITER


@pytest.mark.slow
@STAND_IN_ONLY
def test_a_review_covers_neither_what_it_took_back_nor_a_state_on_the_way(team, people):
    monitor(team, people)
    people.push("change", {"payments/refund.py": "LIMIT = 50000\n"})
    number, _ = propose(people, REFUND, by=LOOPD)
    people.review(number, "approved")
    people.push("change", {"payments/refund.py": "LIMIT = 50000\n"})
    people.merge(number, "squash")
    on_the_way = people.tip("main")

    number, _ = propose(people, {"payments/fees.py": "FEE = 0\n"}, "fees", by=LOOPD)
    people.review(number, "approved")
    people.review(number, "changes-requested", "On second thought, no.")
    people.merge(number)
    assert unapproved(team) == [on_the_way, people.tip("main")]


@pytest.mark.slow
def test_an_approval_in_loopd_covers_its_edit_on_another_base(team, shop):
    lines = "".join(f"RATE_{number} = {number}\n" for number in range(20))
    shop.commit({"payments/rates.py": lines})
    team.loop("audit", detect={"unapproved": ["payments"]})
    team.tick("audit")
    before = team.findings()
    team.loop(worker="echo 'FEE = 3' >> payments/rates.py")
    team.tick()
    branch = team.decide().result
    by_hand = shop.commit({"payments/rates.py": f"FIRST = 0\n{lines}"})
    shop.git("cherry-pick", branch)
    assert set(unapproved(team)) - set(before) == {by_hand}
    assert f"Went in, as {shop.git('rev-parse', 'main')[:10]}" in report(team)
    (finding,) = team.json("findings", "--search", by_hand)
    team.cli("dismiss", finding["id"], "--as", "accepted", "--reason", "Seen")
    assert "dismissed it as an accepted risk: “Seen”" in report(team)


def test_it_watches_from_when_it_was_added_and_not_from_its_first_tick(team, shop, clock):
    team.loop("audit", schedule="@daily", detect={"unapproved": ["payments"]})
    team.work()
    commit = shop.commit(REFUND)
    clock.advance(hours=20)
    assert unapproved(team) == [commit]


def test_asking_for_more_misses_no_new_commit_whatever_its_date(team, shop):
    team.loop("audit", detect={"unapproved": ["payments"], "since": date(2001, 1, 1)})
    assert unapproved(team) == []
    shop.commit(REFUND)
    stamp = "946000000 +0000"
    written = shop.git("cat-file", "commit", "HEAD")
    (team.root / "commit").write_text(re.sub(r"> \d+ [+-]\d{4}", f"> {stamp}", written))
    backdated = shop.git("hash-object", "-t", "commit", "-w", str(team.root / "commit"))
    shop.git("reset", "--hard", backdated)
    team.loop("audit", detect={"unapproved": ["payments"], "since": date(2000, 1, 1)})
    assert unapproved(team) == [backdated]


def test_a_tick_for_one_finding_leaves_new_commits_to_the_next(team, shop):
    team.loop("audit", detect={"unapproved": ["payments"], "since": date(2000, 1, 1)})
    first = shop.commit(REFUND)
    assert unapproved(team) == [first]
    second = shop.commit({"payments/fees.py": "FEE = 0\n"})
    ticks.fire(team.engine, "audit", "test", only=first)
    team.work()
    assert unapproved(team) == [first, second]


@pytest.mark.slow
def test_undoing_a_change_by_a_merge_or_by_force_is_seen_and_a_pull_is_not(team, shop):
    team.loop("audit", detect={"unapproved": ["payments"], "since": date(2000, 1, 1)})
    start = shop.git("rev-parse", "HEAD")
    fix = shop.commit(REFUND)
    assert unapproved(team) == [fix]

    def pull_into_old_work(*how):
        tip = shop.git("rev-parse", "HEAD")
        shop.git("reset", "--hard", start)
        shop.commit({f"{tip}.md": "Notes.\n"})
        shop.git("merge", *how, "-m", "Pull", tip)
        return shop.git("rev-parse", "HEAD")

    pull_into_old_work()
    assert unapproved(team) == [fix]
    undone = pull_into_old_work("-s", "ours")
    assert unapproved(team) == [fix, undone]

    again = shop.commit(REFUND)
    unapproved(team)
    shop.git("commit", "--amend", "-m", "Other words")
    reworded = shop.git("rev-parse", "HEAD")
    assert unapproved(team) == [fix, undone, again, reworded]
    shop.git("reset", "--hard", undone)
    assert unapproved(team)[4:] == [f"{reworded}..{undone}"]
    said = report(team)
    assert "5 changes went in with no approval" in said
    assert "The branch's history was overwritten" in said


def test_findings_come_back_with_their_repository_unless_they_were_dismissed(team, shop, tmp_path):
    detect = {"unapproved": ["payments"], "since": date(2000, 1, 1)}
    team.loop("audit", detect=detect)
    shop.commit(REFUND)
    left = shop.commit({"payments/fees.py": "FEE = 0\n"})
    unapproved(team)
    triage.dismiss(team.engine, 1, OWNER, triage.Dismissal("accepted", "Seen"))
    other = Repo(tmp_path / "other", REFUND)
    team.loop("audit", detect=detect, repo=str(other.path))
    assert unapproved(team) == [other.git("rev-parse", "HEAD")]
    team.loop("audit", detect=detect)
    assert unapproved(team) == [left]


def test_whoever_made_a_commit_settles_it_only_if_nobody_else_can(team, shop):
    def dismiss(finding, by, **approvers):
        people = {"writer": {"login": "writer", "forge": "first-last"}, "other": {"login": "other"}}
        team.settings(people=people, approvers={"default": approvers})
        activate(team.engine)
        triage.dismiss(team.engine, finding, Voter(login=by), triage.Dismissal("accepted", "Seen"))

    team.loop("audit", detect={"unapproved": ["payments"], "since": date(2000, 1, 1)})
    shop.commit(REFUND)
    shop.git("commit", "--amend", "--no-edit", "--author", "First Last <a@example.com>")
    shop.git("checkout", "-b", "side")
    shop.commit({"payments/fees.py": "FEE = 0\n"})
    shop.git("commit", "--amend", "--no-edit", "--author", "F <12+first-last@example.com>")
    shop.git("checkout", "main")
    shop.git("merge", "--no-ff", "-m", "Merge", "side")
    unapproved(team)
    for finding in (1, 2):
        with pytest.raises(Refused, match=r"writer wrote or merged this commit.*Ask other"):
            dismiss(finding, "writer", who=["writer", "other"])
    with pytest.raises(Refused, match="independent"):
        dismiss(1, "writer", who=["writer"], independent=True)
    assert team.events().count("dismissal.refused") == 3

    dismiss(1, "other", who=["writer", "other"])
    assert "wrote or merged" not in report(team)
    dismiss(2, "writer", who=["writer"])
    said = report(team)
    assert "1 dismissal came from whoever wrote or merged the change" in said
    assert said.count("Not independent: writer wrote or merged this change") == 3


@STAND_IN_ONLY
def test_the_report_says_when_the_gate_was_not_running(team, people, clock):
    def go_to(hour, minute=0):
        clock.move_to(datetime(2027, 3, 1, hour, minute, tzinfo=UTC))
        team.work()
        ticks.record_due(team.engine, ["job"])
        team.work()

    gate(team, people, schedule="every 1h")
    go_to(0, 30)
    go_to(1)
    team.cli("pause", "job")
    go_to(2)
    go_to(2, 30)
    team.cli("resume", "job")
    people.forbidden = ["GET .*/pulls"]
    go_to(3)
    go_to(4)
    people.forbidden = []
    go_to(5)
    go_to(9)
    clock.move_to(datetime(2027, 3, 1, 12, tzinfo=UTC))
    said = report(team).replace("1 Mar 2027, ", "")
    assert "The approval gate stopped 4 times" in said
    assert "01:00 to 02:30: job was paused by" in said
    assert "03:00 to 05:00: Failed." in said
    assert "06:00 to 09:00: loopd was not running." in said
    assert "10:00 to the end of the period: loopd recorded nothing" in said


def test_a_misspelt_domain_is_an_error_and_no_clean_night(team):
    team.loop(detect={"unapproved": ["payment"]})
    (problem,) = activate(team.engine).problems
    assert "Did you mean payments?" in problem.message
    ticks.fire(team.engine, "job", "test")
    team.work()
    (tick,) = team.rows(Tick)
    assert (tick.state, tick.evidence[0]["result"]) == ("inconclusive", "inconclusive")


def test_an_unapproved_commit_says_what_settles_it_and_a_later_tick_says_that_it_is_open(team, shop):
    team.loop("audit", detect={"unapproved": ["payments"], "since": date(2000, 1, 1)})
    commit = shop.commit(REFUND, "Allow refunds")
    assert "earlier ticks" not in team.cli("run", "audit").stdout
    assert "it has 1 open finding: `loopd findings audit`" in team.cli("run", "audit").stdout
    (finding,) = team.rows(Finding)
    assert finding.title.startswith(f"Unapproved commit {commit[:10]} by ")
    assert finding.title.endswith(" touches payments: Allow refunds")
    assert "until an approver runs `loopd dismiss ID`" in team.cli("findings").stdout
