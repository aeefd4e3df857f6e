"""The gate on other people's pull requests, and the monitor of what got past it."""

from datetime import date

import pytest

from loopd.engine.gate.quorum import Voter
from loopd.errors import Refused
from loopd.slack import card
from loopd.store.tables import StepLog, Tick
from tests.forges.conftest import card_of
from tests.support.forges.driver import LOOPD, READER, WRITER
from tests.support.report import report
from tests.support.slack import shown
from tests.support.team import HARMLESS, eventually

REFUND = {"payments/refund.py": "LIMIT = 500\n"}
STAND_IN_ONLY = pytest.mark.parametrize("hosted", ["github"], indirect=True)
NOT_GITLAB = pytest.mark.parametrize(
    "hosted", ["github", pytest.param("gitea", marks=pytest.mark.slow)], indirect=True
)


def gate(team, people, detect=None, **keys):
    team.loop(repo=people.clone_url, detect={"pull_requests": True} | (detect or {}), apply="status", **keys)


def propose(people, files, branch="change", **how):
    head = people.push(branch, files)
    return people.open_pull(branch, **how), head


def status(team, people, head):
    """After a tick. The forge's API may show a push a moment late."""
    eventually(lambda: any(each.head == head for each in people.forge.open_pulls()))
    team.tick()
    (check,) = people.forge.checks(head)
    assert check.name == "loopd/gate"
    return check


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


@STAND_IN_ONLY
def test_the_author_never_counts_nor_anyone_who_might_be_the_author(team, people):
    known = {
        "a": {"login": "a", "forge": WRITER.upper()},
        "b": {"login": "b"},
        "c": {"login": "c", "forge": "c"},
    }
    team.settings(**people.settings, people=known, approvers={"default": {"who": [*known]}})
    gate(team, people)
    propose(people, REFUND)
    team.tick()
    with pytest.raises(Refused, match="opened this pull request"):
        team.decide(voter=Voter(login="a"))
    assert team.decide(voter=Voter(login="b")).state == "applied"

    propose(people, {"payments/fees.py": "FEE = 1\n"}, "other", by=READER)
    team.tick()
    with pytest.raises(Refused, match="cannot tell"):
        team.decide(voter=Voter(login="b"))
    assert team.decide(voter=Voter(login="c")).state == "applied"


@STAND_IN_ONLY
@pytest.mark.parametrize("run_forks", [False, True])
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


@STAND_IN_ONLY
def test_loopds_own_pull_request_is_judged_only_once_a_person_pushes(team, people):
    gate(team, people)
    team.loop("own", repo=people.clone_url, worker=HARMLESS, apply="pull-request")
    team.tick("own")
    assert team.tick() is None
    assert status(team, people, people.push(people.pulls()[0].branch, REFUND)).state == "pending"


def monitor(team, people):
    since = date(2000, 1, 1)
    team.loop("audit", repo=people.clone_url, detect={"unapproved": ["payments"], "since": since})


def unapproved(team):
    team.tick("audit")
    return [each["key"] for each in team.json("findings", "audit")]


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


@STAND_IN_ONLY
@pytest.mark.parametrize("by", [WRITER, READER])
def test_an_authors_or_a_readers_review_is_no_approval(team, people, by):
    monitor(team, people)
    number, _ = propose(people, REFUND)
    people.review(number, "approved", by=by)
    people.merge(number)
    assert unapproved(team) == [people.tip("main")]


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


def test_a_misspelt_domain_is_an_error(team):
    team.loop(detect={"unapproved": ["payment"]})
    assert "Did you mean payments?" in team.cli("validate").stderr + team.cli("validate").stdout
