"""No limit, outage or restart throws away what an agent has done."""

from collections import namedtuple

import pytest

from loopd.engine import control, disk
from loopd.errors import LoopdError
from loopd.store.tables import Proposal, StepLog
from tests.support.stand_in_agent import AGENT, NEVER_BEGAN, Session
from tests.support.team import HARMLESS

pytestmark = pytest.mark.long

HALF = "echo half >> work.txt"
REST = "echo rest >> work.txt"


def landed(team, shop):
    return shop.git("show", f"{team.runs()[-1].result}:work.txt").split()


@pytest.mark.parametrize("outcome", ["timed-out", "out-of-quota", "outage", "unavailable", "stopped"])
def test_a_stopped_agents_files_are_there_for_the_next_which_is_told_why(team, shop, agent, clock, outcome):
    agent.sessions = [Session(HALF, outcome), Session(REST)]
    team.loop(worker=AGENT)
    team.tick()
    clock.advance(hours=1)
    team.work()
    assert landed(team, shop) == ["half", "rest"]
    assert f"It ended as {outcome}." in agent.tasks[1].prompt
    (run,) = team.runs()
    assert (run.attempts, run.dollars) == (2 if outcome == "timed-out" else 1, 2)
    assert [each.unfinished for each in team.rows(Proposal)] == [""]


def test_unfinished_files_never_land_and_an_edit_to_the_loop_carries_them_on(team, shop, agent):
    agent.sessions = [Session(HALF, "timed-out"), Session(REST)]
    team.loop(worker=AGENT, detect="echo a", max_attempts=1)
    assert (team.tick().state, shop.branches()) == ("failed", {})
    team.loop(worker=AGENT, detect="echo a", max_attempts=1, limits={"timeout": "1h"})
    team.work()
    assert (landed(team, shop), agent.tasks[1].timeout) == (["half", "rest"], 3600)


def test_a_step_that_has_finished_is_not_paid_for_again(team, shop, agent, clock):
    plan = Session(f'{HALF}; echo plan > "$LOOPD_HANDOFF/plan"; echo notes > "$LOOPD_OUTPUT"')
    agent.sessions = [plan, NEVER_BEGAN, Session('cat "$LOOPD_HANDOFF/plan" "$LOOPD_OUTPUT" >> work.txt')]
    team.loop(worker=[AGENT, AGENT])
    assert team.tick().waits_for == "trouble"
    clock.advance(minutes=1)
    team.work()
    assert landed(team, shop) == ["half", "plan", "notes"]


def test_a_command_that_fails_loses_its_own_files_and_not_the_agents(team, shop, agent):
    agent.sessions = [Session(HALF), Session(REST)]
    team.loop(worker=[AGENT, {"run": "echo $LOOPD_ATTEMPT >> work.txt; test $LOOPD_ATTEMPT = 2"}])
    team.tick()
    assert landed(team, shop) == ["half", "rest", "2"]


def test_a_fallback_takes_over_in_an_outage(team, shop, agent):
    agent.sessions = [NEVER_BEGAN, Session(REST)]
    team.loop(worker=AGENT | {"fallback": {"agent": "codex"}})
    assert team.tick().state == "applied"
    assert [task.step.agent for task in agent.tasks] == ["claude-code", "codex"]


def test_each_fallback_has_its_turn_however_slowly_the_others_fail(team, agent, clock):
    def session(task):
        clock.advance(minutes=1)
        return Session(REST) if task.step.agent == "gemini" else NEVER_BEGAN

    agent.sessions = session
    team.loop(worker=AGENT | {"fallback": [{"agent": "codex"}, {"agent": "gemini"}]})
    assert team.tick().state == "applied"


def test_a_fallback_takes_over_at_once_from_an_agent_that_had_begun(team, shop, agent):
    agent.sessions = [Session(HALF, "outage"), Session(REST)]
    team.loop(worker=AGENT | {"fallback": {"agent": "codex"}})
    assert team.tick().state == "applied"
    assert landed(team, shop) == ["half", "rest"]


def test_files_are_kept_though_the_cli_was_killed_before_it_counted_its_tokens(team, shop, agent):
    agent.sessions = [Session(HALF, "timed-out", dollars=0), Session(REST)]
    team.loop(worker=AGENT)
    team.tick()
    assert landed(team, shop) == ["half", "rest"]


def test_a_run_that_passes_its_budget_asks_and_goes_on_with_as_much_again(team, shop, agent):
    agent.sessions = [Session(HALF, dollars=11), Session(REST, dollars=9)]
    team.loop(worker=AGENT, approval="always")
    team.tick()
    (asked,) = team.pending()
    assert (asked.reason, "$11.00" in asked.why) == ("over-budget", True)
    team.decide()
    assert ([each.reason for each in team.pending()], shop.branches()) == (["always"], {})
    assert (team.decide().dollars, landed(team, shop)) == (20, ["half", "rest"])


@pytest.mark.parametrize("overall", [False, True])
def test_a_days_budget_holds_the_run_until_tomorrow(team, shop, agent, clock, overall):
    agent.sessions = [Session(HALF, dollars=3), Session(REST)]
    limits = {"limits": {"dollars_per_day": 2}}
    team.settings(**limits if overall else {})
    team.loop(worker=AGENT, **{} if overall else limits)
    run = team.tick()
    assert (run.waits_for, run.attempts, "dollars_per_day" in run.detail) == ("budget", 0, True)
    clock.advance(days=1)
    team.work()
    assert landed(team, shop) == ["half", "rest"]


def test_a_bad_key_part_way_fails_the_run_and_retry_goes_on(team, shop, agent):
    agent.sessions = [Session(HALF, "error"), Session(REST)]
    team.loop(worker=AGENT)
    failed = team.tick()
    assert failed.state == "failed"
    assert control.retry(team.engine, failed.id, "test").id == failed.id
    team.work()
    assert landed(team, shop) == ["half", "rest"]


def test_a_question_waits_for_its_answer_and_costs_no_attempt(team, shop, agent):
    agent.sessions = [Session(f'{HALF}; echo Which tea? > "$LOOPD_QUESTION"'), Session(REST)]
    team.loop(worker=AGENT, max_attempts=1)
    team.tick()
    assert "$LOOPD_QUESTION" in agent.tasks[0].prompt
    assert [(each.reason, each.why) for each in team.pending()] == [("question", "Which tea?")]
    with pytest.raises(LoopdError, match="revise"):
        team.decide("approve")
    assert team.decide("revise", reason="Green.").attempts == 1
    assert "Which tea?\nAnswer: Green." in agent.tasks[1].prompt
    assert landed(team, shop) == ["half", "rest"]


@pytest.mark.parametrize("detect", ["echo a", None])
def test_work_whose_request_for_money_expired_is_there_for_a_retry(team, shop, agent, clock, detect):
    agent.sessions = [Session(HALF, dollars=11), Session(REST)]
    team.loop(worker=AGENT, detect=detect)
    run = team.tick()
    clock.advance(days=8)
    team.work()
    assert team.runs()[0].state == "expired"
    control.retry(team.engine, run.id, "test")
    team.work()
    assert team.decide().id == run.id
    assert landed(team, shop) == ["half", "rest"]


def test_rejecting_a_question_drops_the_work(team, shop):
    team.loop(worker=f'{HARMLESS}; echo Why? > "$LOOPD_QUESTION"', detect="echo a")
    team.tick()
    assert (team.decide("reject").state, shop.branches()) == ("rejected", {})
    assert len({team.tick().id for _ in range(2)}) == 1


def test_a_models_refusal_is_put_to_a_person(team, shop, agent):
    agent.sessions = [Session(f"{HALF}; false", "refused", says="I will not."), Session(REST)]
    team.loop(worker=AGENT)
    team.tick()
    assert "I will not." in team.pending()[0].why
    team.decide("revise", reason="It is our own shop.")
    assert landed(team, shop) == ["half", "rest"]


def test_a_worker_that_fills_the_disk_uses_up_its_attempts(team, monkeypatch):
    usage = namedtuple("usage", "free")
    size = 32 << 20

    def small_disk(folder):
        return usage(size - sum(each.stat().st_size for each in folder.rglob("big")))

    monkeypatch.setattr(disk.shutil, "disk_usage", small_disk)
    team.loop(worker=f"truncate -s {size} big", max_attempts=2)
    run = team.tick()
    assert (run.state, "filled the disk" in run.detail, len(team.rows(StepLog))) == ("failed", True, 2)


def test_the_worker_hears_once_of_a_file_that_the_base_ignores(team, shop):
    shop.commit({".gitignore": "lib/\n"})
    team.loop(
        worker='mkdir -p src/lib; echo x > src/lib/util.py; grep leaves "$LOOPD_PROMPT" > told.txt; true'
    )
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 2)
    assert "leaves out src/lib/util.py" in shop.git("show", f"{run.result}:told.txt")
    assert team.rows(Proposal)[-1].left_out == ["src/lib/util.py"]
