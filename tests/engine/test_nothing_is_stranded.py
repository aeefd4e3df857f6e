"""Whatever goes wrong, each open finding has a next step. In the end it lands, or is with a person."""

import contextlib
import json
import random
from collections import Counter

import pytest

from loopd.audit.export import verify_log
from loopd.engine import control
from loopd.engine.activation import activate
from loopd.engine.gate import decisions
from loopd.engine.queries import next_steps
from loopd.engine.queries.status import status
from loopd.engine.state import jobs, retries
from loopd.errors import LoopdError
from loopd.git.remote import Remote
from loopd.store.tables import AuditEntry, Finding, Job, Notice
from loopd.store.words import LIVE
from tests.support.stand_in_agent import AGENT, NEVER_BEGAN, Session
from tests.support.team import OWNER, crash

pytestmark = pytest.mark.long

SETTINGS = {
    "people": {"lead": {"login": OWNER.login}},
    "approvers": {"default": {"who": ["lead"]}},
    "slack": {"channel": "C1", "api_url": "http://127.0.0.1:9/"},
}
STOPS = ["timed-out", "out-of-quota", "outage", "unavailable", "stopped", "error", "refused"]


class World:
    """Judges from the tables themselves, and holds loopd's own account of them against that."""

    def __init__(self, team, shop, agent, clock, monkeypatch, dice):
        self.team, self.shop, self.clock, self.monkeypatch, self.dice = team, shop, clock, monkeypatch, dice
        self.found, self.paused, self.troubled, self.paid = {"a": 1, "b": 1}, False, True, Counter()
        self.hook = shop.path / ".git/hooks/pre-receive"
        self.registry_is_down = team.root / "registry-is-down"
        agent.sessions = self.session
        team.settings(**SETTINGS)
        self.edit()

    def session(self, task):
        """Each session that is paid for adds a line, so a lost one shows in what lands."""
        run, dice = task.env["LOOPD_RUN"], self.dice
        luck = dice.random() if self.troubled else 1
        if luck < 0.1:
            return NEVER_BEGAN
        if luck < 0.15 and not self.paid[run]:
            return Session(says="I see nothing to do.")
        self.paid[run] += 1
        work = "echo paid >> work.txt"
        if luck < 0.25:
            return Session(f'{work}; echo Which one? > "$LOOPD_QUESTION"')
        if luck < 0.6:
            return Session(work, dice.choice(STOPS), dollars=dice.choice([1, 4, 12]))
        return Session(work)

    def edit(self):
        dice = self.dice
        limits = {
            "open_runs": dice.choice([1, 3]),
            "runs_per_day": dice.choice([3, 20]),
            "dollars_per_day": dice.choice([15, 50]),
            "timeout": f"{dice.randint(1, 50)}m",
        }
        self.team.loop(
            detect="cat found",
            worker=AGENT,
            sandbox={"setup": [f"test ! -e {self.registry_is_down} # {dice.random()}"]},
            approval=dice.choice(["always", "sensitive"]),
            max_attempts=dice.choice([1, 2]),
            limits=limits,
        )
        activate(self.team.engine)

    def tick(self):
        lines = [json.dumps({"key": key, "revision": revision}) for key, revision in self.found.items()]
        self.team.write({"found": "\n".join(lines)})
        self.team.work() if self.paused else self.team.tick()

    def open_or_revise(self):
        key = self.dice.choice("abcde")
        self.found[key] = self.found.get(key, 0) + 1

    def close(self):
        self.found.pop(self.dice.choice("abcde"), None)

    def wait(self):
        self.clock.advance(minutes=self.dice.choice([1, 20, 90, 1500, 12000]))
        self.team.work()

    def decide(self):
        if pending := self.team.pending():
            choice = self.dice.choices(["approve", "revise", "reject"], [5, 2, 1])[0]
            with contextlib.suppress(LoopdError):
                decisions.decide(self.team.engine, self.dice.choice(pending).id, OWNER, choice, "Because")

    def retry_or_cancel(self):
        if runs := self.team.runs():
            action = self.dice.choice([control.retry, control.retry, control.cancel])
            with contextlib.suppress(LoopdError):
                action(self.team.engine, self.dice.choice(runs[-4:]).id, "lead")

    def pause(self):
        self.paused = not self.paused and self.dice.random() < 0.5
        control.set_paused(self.team.engine, "job", self.paused, "lead")

    def break_or_mend_the_registry(self):
        self.registry_is_down.unlink(missing_ok=True)
        if self.dice.random() < 0.4:
            self.registry_is_down.touch()

    def refuse_or_allow_pushes(self):
        if self.hook.exists():
            self.hook.unlink()
        else:
            self.hook.write_text("#!/bin/sh\nexit 1\n")
            self.hook.chmod(0o755)

    def restart(self):
        due = self.team.rows(Job, Job.kind == "apply")
        if len(due) == 1 and due[0].not_before == jobs.AT_ONCE and not due[0].lease:
            with contextlib.suppress(pytest.fail.Exception):
                crash(self.team, self.monkeypatch, Remote, "push", after=self.dice.random() < 0.5)
        self.team.engine.db.engine.dispose()
        del self.team.engine
        with self.team.engine.db.write() as session:
            retries.retry_failed(session, self.team.engine.config(session), ["job"], only_outside=True)

    def calm_down(self):
        """From here on nobody lifts a finger, and nothing ticks."""
        self.troubled = self.paused = False
        self.registry_is_down.unlink(missing_ok=True)
        self.hook.unlink(missing_ok=True)
        control.set_paused(self.team.engine, "job", False, "lead")
        for _ in range(30):
            self.clock.advance(days=1)
            self.team.work()
            if not {"acts", "held"} & set(self.check().values()):
                break

    def check(self):
        """Gives what each open finding waits for."""
        team = self.team
        runs = {run.id: run for run in team.runs()}
        opened = team.rows(Finding, Finding.state == "open")
        steps = {each.key: self.next_step(each, runs) for each in opened}
        assert None not in steps.values(), steps
        live = Counter(run.finding for run in runs.values() if run.state in LIVE)
        assert max(live.values(), default=0) <= 1
        assert not [run.detail for run in runs.values() if "loopd has a fault" in run.detail]

        with team.engine.db.read() as session:
            said = next_steps.of_findings(session, team.engine.config(session), opened).values()
        assert all(each.sentence and each.kind != "stranded" for each in said)
        if "failed" in steps.values():
            assert status(team.engine).loops[0].health != "ok"
        return steps

    def next_step(self, finding, runs):
        run = runs.get(finding.last_run)
        due = {(job.kind, job.subject): job for job in self.team.rows(Job)}
        if run and run.state in LIVE:
            if any(each.run_id == run.id and ("timer", each.id) in due for each in self.team.pending()):
                return "asked"
            job = due.get(("attempt", run.id)) or due.get(("apply", run.id))
            if job and job.not_before == jobs.HELD:
                return "held" if self.paused else None
            return "acts" if job else None
        if finding.quiet:
            return "no" if run.state == "rejected" else None
        if finding.wanted:
            if self.paused:
                return "held"
            # When another run ends, there is room.
            is_behind = any(each.state in LIVE for each in runs.values())
            return "acts" if ("admit", "job") in due or is_behind else None
        if run.state in ("failed", "unchanged"):
            was_told = self.team.rows(Notice, Notice.kind == "retry", Notice.subject == run.id)
            return run.state if was_told else None
        return {"applied": "landed", "cancelled": "no", "expired": "no"}.get(run.state)


WEIGHTS = {
    "tick": 8,
    "wait": 6,
    "decide": 7,
    "open_or_revise": 4,
    "close": 1,
    "edit": 2,
    "retry_or_cancel": 2,
    "pause": 1,
    "restart": 2,
    "break_or_mend_the_registry": 1,
    "refuse_or_allow_pushes": 1,
}
SEEDS = [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_open_finding_has_a_next_step(team, shop, agent, clock, monkeypatch, seed):
    dice = random.Random(seed)
    world = World(team, shop, agent, clock, monkeypatch, dice)
    for action in dice.choices(list(WEIGHTS), list(WEIGHTS.values()), k=70):
        getattr(world, action)()
        world.check()
    world.calm_down()

    assert set(world.check().values()) <= {"landed", "asked", "no", "failed", "unchanged"}
    assert team.rows(AuditEntry, AuditEntry.event == "work.kept")
    for run in team.runs():
        if run.state == "applied":
            assert shop.git("show", f"{run.result}:work.txt").split() == ["paid"] * world.paid[run.id]
    with team.engine.db.read() as session:
        verify_log(session, [])
