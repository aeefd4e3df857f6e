"""Every open finding has a next step, and health says when that is a failure."""

import socket
import threading

import pytest
from sqlalchemy import true

from loopd.engine import control, dispatch
from loopd.engine.activation import activate
from loopd.engine.host_command import HostCommand
from loopd.engine.queries.status import status
from loopd.engine.state import ticks
from loopd.errors import Refused
from loopd.git.remote import Remote
from loopd.store.tables import Notice, Proposal, StepLog, Tick, Vote
from tests.support.stand_in_agent import AGENT, Session
from tests.support.team import HARMLESS, OWNER, PAYMENTS, crash, eventually

pytestmark = pytest.mark.long

PEOPLE = {"people": {"lead": {"login": OWNER.login}}, "approvers": {"default": {"who": ["lead"]}}}
SLACK = PEOPLE | {"slack": {"channel": "C1", "api_url": "http://127.0.0.1:9/"}}


def health(team):
    return status(team.engine).loops[0].health


def told(team, kind):
    return [f"{each.title}\n{each.text}" for each in team.rows(Notice, Notice.kind == kind)]


def next_steps(team):
    return {each["key"]: each["next"] for each in team.json("findings", "--state", "open")}


def test_a_loop_is_failing_while_any_finding_is_and_an_edit_tries_it_again(team):
    team.settings(**SLACK)
    team.loop(detect="seq 3", worker=f'echo "$LOOPD_FINDING" | grep 3 && {HARMLESS}', max_attempts=1)
    team.tick()
    assert [run.state for run in team.runs()] == ["failed", "failed", "applied"]
    assert (health(team), len(told(team, "retry"))) == ("failing", 2)
    assert f"loopd retry {team.runs()[0].id}" in next_steps(team)["1"]
    team.loop(detect="seq 3", worker=HARMLESS)
    team.work()
    assert ([run.state for run in team.runs()[3:]], health(team)) == (["applied"] * 2, "ok")


@pytest.mark.parametrize(("worker", "outcome"), [("false", "failed"), ("true", "not fixed")])
def test_the_outcome_of_a_retry_says_whose_retry_it_was(team, worker, outcome):
    team.settings(**SLACK)
    team.write({"revision": "1"})
    detect = """printf '{"key": "leak", "revision": "%s"}' "$(cat revision)" """
    team.loop(detect=detect, worker=worker, max_attempts=1)
    team.tick()
    for _ in range(2):
        control.retry(team.engine, team.runs()[-1].id, "lead")
        team.work()
    team.write({"revision": "2"})
    team.tick()
    assert [each.splitlines()[0] for each in told(team, "retry")] == [
        f"job, {outcome}: leak",
        f"job, {outcome} after a retry by lead: leak",
        f"job, {outcome} after 2 retries, the last by lead: leak",
        f"job, {outcome}: leak",
    ]


def test_a_retry_that_never_ran_is_not_named_when_its_finding_comes_back(team, clock):
    team.settings(**SLACK, limits={"runs_per_day": 1})
    team.write({"found": "leak"})
    team.loop(detect="cat found", worker="false", max_attempts=1)
    team.tick()
    team.loop(detect="cat found", worker="exit 2", max_attempts=1)
    team.write({"found": ""})
    team.tick()
    assert (len(team.runs()), team.findings()) == (1, {"leak": "closed"})
    clock.advance(days=30)
    team.write({"found": "leak"})
    team.tick()
    assert [each.splitlines()[0] for each in told(team, "retry")] == ["job, failed: leak"] * 2


def test_with_no_detector_the_same_failure_is_told_once(team):
    team.settings(**SLACK)
    team.loop(worker="false", max_attempts=1)
    for _ in range(3):
        team.tick()
    assert (health(team), len(told(team, "retry"))) == ("failing", 1)


def test_an_outage_in_setup_admits_no_more_findings_is_told_once_and_passes(team, tmp_path, clock):
    team.settings(**SLACK, concurrency=1)
    setup = f"test -e {tmp_path}/up || {{ echo no registry; false; }}"
    team.loop(detect="cat found", worker=HARMLESS, sandbox={"setup": [setup]})
    team.write({"found": "1\n"})
    team.tick()
    team.write({"found": "1\n2\n3\n4\n5\n"})
    for _ in range(6):
        clock.advance(minutes=6)
        team.tick()
    (run,) = team.runs()
    assert (run.waits_for, run.attempts, health(team)) == ("trouble", 0, "failing")
    (message,) = told(team, "message")
    assert "no registry" in message

    (tmp_path / "up").touch()
    clock.advance(minutes=6)
    team.work()
    assert ([run.state for run in team.runs()], health(team)) == (["applied"] * 5, "ok")
    assert "work again" in told(team, "message")[-1]


def test_a_run_that_waits_on_a_mistake_in_its_loop_takes_up_the_edit(team):
    team.loop(detect="seq 2", worker=HARMLESS, sandbox={"setup": ["mkae install"]})
    assert team.tick().waits_for == "trouble"
    team.loop(detect="seq 2", worker=HARMLESS, sandbox={"setup": ["true"]})
    team.work()
    assert [(run.state, run.attempts) for run in team.runs()] == [("applied", 1)] * 2


def test_a_fallback_that_is_added_during_a_wait_takes_over(team, agent):
    agent.sessions = [Session(outcome="out-of-quota", dollars=0), Session(HARMLESS)]
    team.loop(worker=AGENT)
    assert team.tick().waits_for == "quota"
    team.loop(worker=AGENT | {"fallback": {"agent": "codex"}})
    team.work()
    assert [run.state for run in team.runs()] == ["applied"]


def test_a_run_that_fails_after_its_loop_was_mended_is_tried_again(team, agent):
    def session(task):
        if task.timeout == 3600:
            return Session(HARMLESS)
        team.loop(detect="echo a", worker=AGENT, max_attempts=1, limits={"timeout": "1h"})
        activate(team.engine)
        return Session(outcome="timed-out")

    agent.sessions = session
    team.loop(detect="echo a", worker=AGENT, max_attempts=1, limits={"timeout": "1m"})
    assert team.tick().state == "applied"


def test_a_limit_that_never_resets_is_told_once(team, agent, clock):
    team.settings(**SLACK)
    agent.sessions = lambda _: Session(outcome="out-of-quota", dollars=0)
    team.loop(detect="echo a", worker=AGENT)
    for _ in range(8):
        team.tick()
        clock.advance(minutes=16)
    (message,) = told(team, "message")
    assert ("out-of-quota" in message, health(team)) == (True, "failing")

    agent.sessions = [Session(HARMLESS)]
    assert (team.tick().state, health(team)) == ("applied", "ok")


def test_with_no_detector_a_later_run_takes_the_place_of_a_failed_one(team, tmp_path):
    team.loop(worker=f"test -e {tmp_path}/up && {HARMLESS}", max_attempts=1)
    for _ in range(3):
        team.tick()
    assert list(team.findings().values()) == ["closed", "closed", "open"]
    (tmp_path / "up").touch()
    assert (team.tick().state, health(team)) == ("applied", "ok")


def test_a_bad_key_does_not_use_up_every_finding(team, agent, clock):
    agent.sessions = lambda _: Session(outcome="error", dollars=0)
    team.loop(detect="seq 9", worker=AGENT, limits={"open_runs": 1})
    team.tick()
    assert (len(team.runs()), "until" in next_steps(team)["9"]) == (3, True)
    agent.sessions = lambda _: Session(HARMLESS)
    team.settings(concurrency=2)
    team.work()
    assert [run.state for run in team.runs()[3:]] == ["applied"] * 9


@pytest.mark.parametrize("limits", [{"runs_per_day": 1, "cooldown": "0s"}, {"cooldown": "2h"}])
def test_a_finding_that_waits_for_a_time_gets_its_run_with_no_further_tick(team, clock, limits):
    team.loop(detect="cat found", worker=HARMLESS, limits=limits)
    for text in ("a", "", "a"):
        team.write({"found": text})
        team.tick()
    assert (len(team.runs()), "UTC" in next_steps(team)["a"]) == (1, True)
    clock.advance(days=1)
    team.work()
    assert len(team.runs()) == 2


def test_a_worker_that_changes_nothing_is_heard(team):
    team.settings(**SLACK)
    team.loop(detect="echo a", worker="echo Which tea do you mean?")
    team.tick()
    assert "Which tea do you mean?" in next_steps(team)["a"]
    assert "Which tea do you mean?" in told(team, "retry")[0]


def test_a_suspicion_that_the_worker_clears_is_no_news_unless_a_person_asked(team):
    team.settings(**SLACK)
    team.loop(detect="""echo '{"key": "docs", "suspected": true}'""", worker="echo All is true.")
    team.work()
    ticks.wake(team.engine, "job")
    team.work()
    assert ([run.state for run in team.runs()], told(team, "retry")) == (["unchanged"], [])
    control.retry(team.engine, team.runs()[0].id, "lead")
    team.work()
    assert "All is true." in told(team, "retry")[0]


def test_people_hear_once_of_a_finding_that_outlives_its_fix(team, clock):
    team.settings(**SLACK)
    team.loop(detect="echo a", worker=HARMLESS)
    run = team.tick()
    assert not told(team, "retry")
    for _ in range(2):
        clock.advance(days=1, minutes=1)
        team.tick()
    (message,) = told(team, "retry")
    assert run.result in message


def refuse_pushes(shop):
    hook = shop.path / ".git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho Not on Fridays; exit 1\n")
    hook.chmod(0o755)
    return hook


def test_a_refused_push_is_told_and_retry_lands_the_approved_commit(team, shop):
    team.settings(**SLACK)
    hook = refuse_pushes(shop)
    team.loop(worker=PAYMENTS, reviewer="true")
    team.tick()
    failed = team.decide()
    assert "Not on Fridays" in told(team, "retry")[0]
    hook.unlink()
    control.retry(team.engine, failed.id, "test")
    team.work()
    (run,) = team.runs()
    assert shop.git("rev-parse", run.result) == team.rows(Proposal)[0].commit
    assert (len(team.rows(StepLog)), len(team.rows(Vote))) == (2, 1)


def test_an_approval_is_not_carried_to_another_destination(team, shop):
    refuse_pushes(shop)
    team.loop(worker=PAYMENTS)
    team.tick()
    team.decide()
    team.loop(worker=PAYMENTS, apply={"run": "touch applied"})
    team.work()
    assert (len(team.pending()), (team.root / "applied").exists()) == (1, False)


def test_only_a_person_runs_a_failed_command_again(team):
    keys = {"worker": HARMLESS, "apply": {"run": "echo once >> applied; false"}, "approval": "sensitive"}
    team.loop(**keys)
    failed = team.tick()
    team.loop(**keys, description="Edited")
    team.work()
    assert (team.root / "applied").read_text() == "once\n"
    control.retry(team.engine, failed.id, "test")
    team.work()
    assert (team.root / "applied").read_text() == "once\nonce\n"


def test_a_pause_keeps_the_intent_so_cancel_tells_of_the_effect(team, shop, monkeypatch):
    team.loop(worker=PAYMENTS)
    team.tick()
    run = team.decide(work=False)
    crash(team, monkeypatch, Remote, "push", after=False)
    control.set_paused(team.engine, "job", True, "test")
    team.work()
    assert "may have happened" in control.cancel(team.engine, run.id, "test").detail


def test_a_new_revision_waits_for_an_unknown_outcome_to_be_settled(team, monkeypatch):
    team.loop(detect="cat found", worker=HARMLESS, apply={"run": "true"})
    team.write({"found": "a"})
    team.tick()
    team.decide(work=False)
    crash(team, monkeypatch, HostCommand, "run", after=True)
    team.write({"found": '{"key": "a", "revision": 2}'})
    team.tick()
    assert ([each.reason for each in team.pending()], len(team.runs())) == (["unknown-outcome"], 1)
    team.decide("reject")
    assert [run.state for run in team.runs()] == ["rejected", "waiting"]


def test_a_tick_that_is_asked_for_during_a_tick_follows_it(team, monkeypatch):
    team.loop(detect="cat found")
    team.write({"found": "a"})
    run_command = HostCommand.run

    def ask_meanwhile(*args):
        finished = run_command(*args)
        monkeypatch.undo()
        team.write({"found": "b"})
        ticks.fire(team.engine, "job", "test")
        ticks.fire(team.engine, "job", "test")
        return finished

    monkeypatch.setattr(HostCommand, "run", ask_meanwhile)
    team.tick()
    assert [tick.state for tick in team.rows(Tick)] == ["done", "done"]
    assert team.findings() == {"a": "closed", "b": "open"}


def test_a_run_that_is_live_cannot_be_retried(team):
    team.loop(worker=PAYMENTS)
    with pytest.raises(Refused, match="still at work"):
        control.retry(team.engine, team.tick().id, "test")


def test_loops_on_a_silent_git_server_do_not_hold_up_the_others(team, clock):
    team.settings(concurrency=2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for name in "abc":
            team.loop(name, repo=f"http://127.0.0.1:{silent.getsockname()[1]}/{name}.git", detect="true")
        team.loop("sound", detect="echo seen")
        activate(team.engine)
        for name in [*"abc", "sound"]:
            ticks.fire(team.engine, name, "test")
        dispatcher = dispatch.Dispatcher(team.engine, scope=true())
        thread = threading.Thread(target=dispatcher.run)
        thread.start()
        try:
            eventually(lambda: team.findings() == {"seen": "open"}, seconds=20)
            assert len(team.rows(Tick, Tick.state == "queued")) == 3
        finally:
            dispatcher.stop()
            thread.join()
    clock.advance(hours=1)
    assert health(team) == "failing"
