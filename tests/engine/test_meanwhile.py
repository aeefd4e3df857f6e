"""What people do while a job is under way, or waits."""

import pytest

from loopd.clock import now
from loopd.engine import control
from loopd.engine.activation import activate
from loopd.engine.state import budgets
from loopd.store.tables import Job, StepLog
from tests.support.cli import LOOPD
from tests.support.team import HARMLESS


@pytest.mark.slow
def test_a_pause_during_the_work_keeps_checks_and_reviewers_from_starting(team):
    team.loop(worker=f"{LOOPD} -C {team.root} pause; {HARMLESS}", checks=["true"], reviewer="true")
    assert (team.tick().state, [step.role for step in team.rows(StepLog)]) == ("waiting", ["worker"])
    control.set_paused(team.engine, None, False, "test")
    team.work()
    assert [(run.state, run.attempts) for run in team.runs()] == [("applied", 1)]
    assert [step.role for step in team.rows(StepLog)] == ["worker", "check", "reviewer"]


@pytest.mark.slow
def test_a_loop_edited_during_its_detection_starts_runs_as_it_is_now(team):
    team.loop(worker=HARMLESS, detect="echo a", checks=["false"], max_attempts=1)
    (team.root / "loops/job.yaml").rename(team.root / "edited")
    team.loop(worker=HARMLESS, detect=f"mv edited loops/job.yaml; {LOOPD} status >&2; echo a")
    assert team.tick().state == "waiting"


def test_a_budget_that_is_raised_frees_the_run_before_midnight(team):
    team.loop(worker={"agent": "claude-code", "prompt": "Tidy."}, limits={"tokens_per_day": 10})
    config = activate(team.engine)
    with team.engine.db.write() as session:
        budgets.charge(session, config, "job", tokens=10)
    assert "tokens are spent" in team.tick().detail
    team.loop(worker={"agent": "claude-code", "prompt": "Tidy."}, limits={"tokens_per_day": 1000})
    activate(team.engine)
    (job,) = team.rows(Job, Job.kind == "attempt")
    assert job.not_before <= now()


def test_a_rejected_finding_does_not_block_a_loop_that_loses_its_detector(team):
    team.loop(worker=HARMLESS, detect='echo \'{"key": "a", "revision": 1}\'', approval="always")
    team.tick()
    team.decide("reject")
    team.loop(worker=HARMLESS, detect='echo \'{"key": "a", "revision": 2}\'')
    team.tick()
    team.loop(worker=HARMLESS)
    assert team.tick().state == "applied"
