"""An approval answers the objections that it showed, and no more."""

from datetime import date

import pytest

from loopd.engine import control
from loopd.engine.activation import activate
from loopd.errors import Refused
from loopd.store.tables import Content, Proposal, StepLog
from tests.support.team import HARMLESS

pytestmark = pytest.mark.long

NO_PRINT = {"no-print": {"message": "Use the logger.", "forbid": r"\bprint\("}}
LEAK = "printf 'KEY = \"AKIA%s\"\\n' Q7W3E5R2T6Y4U2PL > shop/cloud.py"


def roles(team):
    return [each.role for each in team.rows(StepLog)]


def test_what_an_objection_kept_from_running_runs_once_it_is_overruled(team, shop):
    team.policy(catalogue=NO_PRINT)
    check = "python3 -m py_compile shop/new.py"
    team.loop(worker="echo 'print(1' > shop/new.py", checks=[check], reviewer="false", max_attempts=1)
    team.tick()
    assert team.rows(Proposal)[0].not_run == [check, "false"]

    assert (team.decide().state, shop.branches()) == ("waiting", {})
    assert "SyntaxError" in team.pending()[0].shown[1].text
    assert team.rows(Proposal)[0].not_run == ["false"]

    assert team.decide().state == "waiting"
    assert team.decide().state == "applied"
    assert roles(team) == ["worker", "check", "reviewer"]
    assert team.rows(Proposal)[0].not_run == []


def test_one_approval_is_enough_where_the_rest_passes(team):
    team.policy(catalogue=NO_PRINT)
    team.loop(worker="echo 'print(1)' > shop/new.py", checks=["true"], reviewer="true", max_attempts=1)
    team.tick()
    assert team.decide().state == "applied"
    assert roles(team) == ["worker", "check", "reviewer"]


def test_overruling_a_reviewer_does_not_cover_what_it_says_later(team, shop):
    reviewer = 'grep "rounded up" "$LOOPD_PROMPT" || echo Too wordy; exit 1'
    team.loop(worker=HARMLESS, reviewer=reviewer, max_attempts=1)
    team.tick()
    team.policy(catalogue={"rounding": {"message": "Round up.", "ask": "Are sums rounded up?"}})
    assert (team.decide().state, shop.branches()) == ("waiting", {})
    assert "rounded up" in team.pending()[0].shown[0].text


@pytest.mark.parametrize(("moved", "state"), [("other.txt", "applied"), ("broken.txt", "waiting")])
def test_an_overruled_check_stays_so_after_a_replay_only_if_it_fails_alike(team, shop, moved, state):
    shop.git("checkout", "-q", "--detach")
    check = 'cat broken.txt 2>/dev/null; echo "1 failed in 0.$$s"; false'
    team.loop(worker=HARMLESS, checks=[check], max_attempts=1, apply="merge", branch="main")
    team.tick()
    shop.commit({moved: "SyntaxError"})
    shop.git("branch", "-f", "main")
    assert team.decide().state == state


def test_a_secret_cannot_be_overruled_but_can_be_sent_back(team, shop):
    worker = f"if [ $LOOPD_ATTEMPT = 1 ]; then {LEAK}; else rm shop/cloud.py; {HARMLESS}; fi"
    team.loop(worker=worker, max_attempts=1)
    team.tick()
    with pytest.raises(Refused, match=r"shop/cloud.py holds a secret.*exception to secret-token"):
        team.decide()
    assert not shop.branches()
    team.decide("revise", reason="Take it out.")
    assert team.decide().state == "applied"


def test_only_an_exception_lets_a_secret_through(team, shop):
    team.loop(worker=LEAK, checks=["true"], max_attempts=1)
    team.tick()
    exception = {"rule": "secret-token", "reason": "A sample", "owner": "a", "expires": str(date.max)}
    team.policy(exceptions=[exception | {"paths": ["docs/**"]}])
    with pytest.raises(Refused, match="holds a secret"):
        team.decide()
    team.policy(exceptions=[exception | {"paths": ["shop/cloud.py"]}])
    assert team.decide().result in shop.branches()
    assert roles(team) == ["worker", "check"]


def stored_bundles(team):
    return [each.bundle for each in team.rows(Content)]


@pytest.mark.parametrize("then", ["", 'echo "Which cloud?" > "$LOOPD_QUESTION"'])
def test_a_secrets_commit_is_gone_when_its_run_ends(team, then):
    team.loop(worker=f"{LEAK}; {then}", max_attempts=1)
    team.tick()
    (bundle,) = stored_bundles(team)
    assert team.decide("reject").state == "rejected"
    assert stored_bundles(team) == [b""]
    for file in (team.root / ".loopd").glob("loopd.db*"):
        assert bundle[-20:] not in file.read_bytes()
    assert "[secret]" in team.cli("show", team.runs()[0].id).stdout


def test_only_the_attempts_that_held_a_secret_are_deleted(team):
    team.loop(worker=f"if [ $LOOPD_ATTEMPT = 1 ]; then {LEAK}; else rm shop/cloud.py; {HARMLESS}; fi")
    team.tick()
    assert team.decide().state == "applied"
    assert [bool(each) for each in stored_bundles(team)] == [False, True]


def test_a_failed_run_whose_secret_was_deleted_is_retried_from_the_start(team):
    team.loop(worker=LEAK, max_attempts=1)
    team.policy(catalogue={"broken": {"message": "No.", "run": "exit 9"}})
    first = team.tick()
    assert (first.state, stored_bundles(team)) == ("failed", [b""])
    team.policy()
    team.loop(worker=HARMLESS)
    activate(team.engine)
    control.retry(team.engine, first.id, "test")
    team.work()
    assert team.runs()[-1].state == "applied"


def test_the_classifier_reads_a_secret_that_is_excepted_in_this_repository_only(team, shop):
    team.loop(worker=LEAK, classifier={"run": "true"}, max_attempts=1)
    team.tick()
    exception = {"rule": "secret-token", "reason": "A sample", "owner": "a", "expires": str(date.max)}
    team.policy(exceptions=[exception | {"repo": str(shop.path)}])
    assert team.decide().state == "applied"
    assert roles(team) == ["worker", "classifier"]
