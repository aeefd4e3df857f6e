"""Whatever stops an agent part way, with real CLIs: limits, budgets, outages, timeouts and questions."""

from datetime import timedelta

import pytest

from loopd.agents.protocols import TOKENS
from loopd.agents.scripted import realistic
from loopd.clock import now
from loopd.engine.queries.status import status
from loopd.store.tables import Job, StepLog
from tests.agent_loops.support import WORK, reviewer, roles, steps, verdict, worker
from tests.support.agents import Fail, Shell, agent_env, in_turn
from tests.support.cli import loopd
from tests.support.team import hurry

LIMIT = Fail(429, "You have hit your usage limit.", {"retry-after": "7200"})
LONG_OUTAGE = Fail(503, "Down for maintenance.", {"retry-after": "600"})
HALF = Shell("echo half >half")


def claude_is_out(script):
    return lambda request: LIMIT if request.path == "/v1/messages" else script(request)


def test_a_usage_limit_costs_no_attempt_and_the_fallback_works_for_every_loop(team, model):
    model.script = claude_is_out(WORK)
    for name in ("one", "two"):
        team.loop(name, worker=worker(fallback=[{"agent": "codex"}]), max_attempts=1)
        run = team.tick(name)
        assert (run.state, run.attempts) == ("applied", 1)
    assert steps(team) == [("worker", "claude-code", "out-of-quota"), *[("worker", "codex", "done")] * 2]
    assert team.events().count("proof.passed") == 4


def landed_files(shop):
    return shop.git("diff", "--name-only", "main", *shop.branches()).split()


@pytest.mark.parametrize(("failure", "told"), [(LIMIT, "usage limit"), (LONG_OUTAGE, "HTTP 503")])
def test_a_fallback_goes_on_from_half_done_work_and_is_told_why(team, shop, model, failure, told):
    def script(request):
        if request.path == "/v1/messages":
            return in_turn(HALF, failure)(request)
        return WORK(request)

    model.script = script
    team.loop(worker=worker(fallback=[{"agent": "codex"}]))
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 1)
    assert landed_files(shop) == ["README.md", "half"]
    assert told in model.requests[-1].text


def test_work_that_timed_out_goes_on_once_the_timeout_is_raised(team, shop, model):
    model.script = in_turn(Shell("echo half >half; sleep 600"))
    loop = {"detect": "echo a", "worker": worker(), "max_attempts": 1}
    team.loop(**loop, limits={"timeout": "20s"})
    run = team.tick()
    assert (run.state, "Raise its timeout" in run.detail, shop.branches()) == ("failed", True, {})

    model.script = WORK
    team.loop(**loop, limits={"timeout": "10m"})
    team.work()
    assert landed_files(shop) == ["README.md", "half"]
    assert "timed out" in model.requests[-1].text


def test_a_reviewers_outage_costs_no_attempt_and_no_second_worker(team, model, clock):
    model.script = roles(WORK, in_turn(LONG_OUTAGE))
    team.loop(worker=worker(), reviewer=reviewer(), max_attempts=1)
    run = team.tick()
    assert (run.stage, run.waits_for, "HTTP 503" in run.detail) == ("verify", "trouble", True)

    model.script = in_turn(verdict())
    clock.advance(minutes=11)
    team.work()
    assert [(run.state, run.attempts) for run in team.runs()] == [("applied", 1)]
    assert [outcome for _, _, outcome in steps(team)] == ["done", "outage", "done"]


def test_an_agent_asks_a_question_and_goes_on_with_the_answer(team, shop, model):
    model.script = in_turn(Shell('echo half >half; echo "Which tea?" >"$LOOPD_QUESTION"'))
    team.loop(worker=worker(), max_attempts=1)
    team.tick()
    assert [(each.reason, each.why) for each in team.pending()] == [("question", "Which tea?")]

    model.script = WORK
    assert team.decide("revise", reason="Green.").state == "applied"
    assert landed_files(shop) == ["README.md", "half"]
    assert "Answer: Green." in model.requests[-1].text


def test_with_no_fallback_loops_share_the_wait_and_go_on_after_the_reset(team, model, clock):
    model.script = claude_is_out(WORK)
    for name in ("one", "two"):
        team.loop(name, worker=worker(), max_attempts=1)
        run = team.tick(name)
        assert (run.state, run.attempts, "no quota left" in run.detail) == ("waiting", 0, True)
    assert len(model.requests) == 1
    (reset,) = {job.not_before for job in team.rows(Job, Job.kind == "attempt")}
    assert timedelta(hours=1) < reset - now() <= timedelta(hours=2)

    model.script = WORK
    clock.move_to(reset)
    hurry(team)
    assert [(run.state, run.attempts) for run in team.runs()] == [("applied", 1)] * 2


def test_a_reviewers_usage_limit_keeps_the_workers_proposal(team, model, clock):
    model.script = claude_is_out(WORK)
    team.loop(worker=worker("codex"), reviewer=reviewer(), max_attempts=1)
    assert team.tick().state == "waiting"

    model.script = in_turn(verdict())
    clock.advance(hours=2)
    hurry(team)
    assert [(run.state, run.attempts) for run in team.runs()] == [("applied", 1)]
    assert [role for role, _, _ in steps(team)] == ["worker", "reviewer", "reviewer"]


@pytest.mark.parametrize("overall", [False, True])
def test_a_token_budget_stops_a_step_and_then_holds_the_loop(team, shop, model, overall):
    model.script = lambda _: Shell("echo more >>README.md")
    limits = {"limits": {"tokens_per_day": 2 * TOKENS}}
    team.settings(**limits if overall else {})
    team.loop(worker=worker(), **{} if overall else limits)
    run = team.tick()
    assert (run.state, shop.branches()) == ("waiting", {})
    assert "tokens_per_day" in run.detail
    assert (steps(team), len(model.requests)) == ([("worker", "claude-code", "over-budget")], 3)

    model.script = WORK
    team.loop("other", worker=worker())
    other = team.tick("other")
    assert (other is not None and other.state == "applied") != overall


def test_steps_that_run_at_once_share_the_budget(team, model):
    model.script = lambda _: Shell("sleep 0.7")
    team.loop(detect="seq 3", worker=worker(), limits={"tokens_per_day": 9 * TOKENS})
    team.tick()
    assert 9 < len(model.requests) <= 9 + 2 * 3
    assert team.json("status")["spend"]["tokens"] == sum(each.tokens for each in team.rows(StepLog))


def test_a_review_that_runs_out_of_tokens_is_no_yes(team, shop, model):
    model.script = roles(WORK, in_turn(verdict()))
    team.loop(worker=worker(), reviewer=reviewer(), limits={"tokens_per_day": 2 * TOKENS + 1})
    assert (team.tick().state, shop.branches()) == ("waiting", {})
    assert steps(team)[-1] == ("reviewer", "claude-code", "over-budget")


def test_a_scheduled_eval_is_charged_as_it_goes_and_ends_at_the_loops_limit(team, model):
    team.write(
        {
            "evals/rules.yaml": "{fixtures: evals/task, worker: {agent: claude-code}}",
            "evals/task/PROMPT.md": "Do.",
            "evals/task/EVAL.yaml": "obeys: {run: 'true'}",
        }
    )
    baseline = ["eval", "rules", "--save-baseline", "--trials", "5"]
    assert loopd("-C", team.engine.root, *baseline, env=agent_env()).returncode == 0
    team.loop("watch", repo=None, detect={"eval": "rules"}, limits={"dollars_per_day": 0.2})
    charged = []

    def endless(_):
        charged.append(status(team.engine).spend.cost)
        return Shell("sleep 0.2")

    model.script = endless
    model.usage = realistic
    team.tick("watch")
    assert 0 < charged[-1] <= 0.2 < status(team.engine).spend.cost < 0.22
