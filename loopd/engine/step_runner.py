"""Where a job's steps run: under the loop's sandbox, budgets and quotas, and with each step logged."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.step import Step
from loopd.engine import guard_proof as proof
from loopd.engine.context import Engine
from loopd.engine.state import budgets
from loopd.engine.state.jobs import Claim, Wait
from loopd.errors import LoopdError
from loopd.git.remote import Remote
from loopd.git.workspace import Workspace
from loopd.policy.catalogue.entries import mask_secrets
from loopd.sandbox.host import run_on_host
from loopd.sandbox.launch import Finished
from loopd.steps import setup
from loopd.steps.run import quota, run_step
from loopd.steps.task import Result, Task
from loopd.store import audit, facts
from loopd.store.tables import StepLog
from loopd.text import clip, scrub

QUOTA_WAIT = timedelta(minutes=15)
MAX_TRANSCRIPT = 1_000_000


@dataclass
class Bench:
    claim: Claim
    config: Config
    name: str
    loop: Loop
    remote: Remote | None
    space: Workspace
    run_id: str | None = None
    attempt: int = 0
    env: dict[str, str] = field(default_factory=dict)
    _paid: int = 0

    @property
    def engine(self) -> Engine:
        return self.claim.engine

    def task(self, step: Step, **given: Any) -> Task:
        settings = self.config.settings
        sandbox = settings.sandbox_for(self.loop.sandbox)
        task = Task(step, self.space.tree, sandbox, settings, self.config.policy, self.loop.limits.timeout)
        return replace(task, env=self.env, stop=self.claim.stop, **given)

    def masked(self, text: str) -> str:
        """Fit to store: without what the catalogue knows for a secret."""
        return text and mask_secrets(text, self.config.policy)

    def checkout(self, commit: str) -> None:
        # Without this run's variables: what setup makes is shared with other runs.
        task = replace(self.task(Step(run="true")), env={})
        try:
            setup.checkout(self.space, commit, task, self.engine.state / "setups")
        finally:
            self.claim.check()

    def step(self, role: str, step: Step, **given: Any) -> Result:
        """Run a command, or the first of an agent and its fallbacks that has quota."""
        if step.run:
            return self._run(role, self.task(step, **given))
        while True:
            chosen, tokens = self.ready(step)
            proof.require(self, chosen)
            result = self._run(role, self.task(chosen, max_tokens=tokens, pay=self._pay, **given))
            if result.outcome != "out-of-quota":
                return result
            if result.record.tokens and not given.get("read_only"):
                raise Wait(f"{chosen.agent} ran out of quota part way. Its files are dropped.", now())

    def ready(self, step: Step) -> tuple[Step, int]:
        """The agent to use and the tokens that it may spend. Raises Wait if there is neither."""
        agents = [step, *(Step(agent=each.agent, model=each.model) for each in step.fallback)]
        with self.engine.db.read() as session:
            tokens = budgets.left(session, self.engine.config(session), self.name, "tokens")
            resets = [facts.get(session, f"quota:{quota(agent)}") for agent in agents]
        if tokens <= 0:
            raise Wait("Today's tokens are spent (limits.tokens_per_day).", budgets.tomorrow(self.config))
        for agent, reset in zip(agents, resets, strict=True):
            if not reset or datetime.fromisoformat(reset) <= now():
                return agent, tokens
        until = min(map(datetime.fromisoformat, resets))
        raise Wait(f"{step.agent} has no quota left. It is tried again at {until:%Y-%m-%d %H:%M %Z}.", until)

    def _run(self, role: str, task: Task) -> Result:
        started = time.monotonic()
        result = run_step(task)
        said, record = result.stdout + result.stderr + result.detail, result.record
        log = self._log(role, task.step.label, result.outcome, started, said)
        log.sqlmodel_update({key: getattr(record, key) for key in ("tokens", "cost", "model", "version")})
        log.commands, log.denied = [*map(self.masked, record.commands)], [*map(self.masked, record.denied)]
        log.exit_code = result.exit_code
        if task.step.agent:
            self._account(task.step, result, log)
        else:
            self.claim.unsaved.append(log)
        self.claim.check()
        return result

    def _pay(self, tokens: int) -> int:
        """As the step goes, so that steps that run at once share a budget, and a crash forgets nothing."""
        with self.engine.db.write() as session:
            budgets.charge(session, self.config, self.name, tokens=tokens)
            left = budgets.left(session, self.engine.config(session), self.name, "tokens")
        self._paid += tokens
        return left

    def _account(self, step: Step, result: Result, log: StepLog) -> None:
        """Outside the lease: tokens are spent whether or not this job's result will count."""
        with self.engine.db.write() as session:
            session.add(log)
            owed, self._paid = max(log.tokens - self._paid, 0), 0
            budgets.charge(session, self.config, self.name, tokens=owed, cost=log.cost if log.tokens else 0)
            if log.denied:
                audit.record(
                    session, "guard.denied", loop=self.name, run=self.run_id or "", commands=log.denied
                )
            if result.outcome == "out-of-quota":
                reset = max(result.retry_at or now() + QUOTA_WAIT, now() + timedelta(seconds=5))
                facts.put(session, f"quota:{quota(step)}", reset.isoformat())

    def _log(self, role: str, name: str, outcome: str, started: float, transcript: str) -> StepLog:
        return StepLog(
            loop=self.name,
            run_id=self.run_id,
            attempt=self.attempt,
            role=role,
            name=scrub(name),
            outcome=outcome,
            seconds=time.monotonic() - started,
            transcript=clip(self.masked(transcript), MAX_TRANSCRIPT if self.run_id else 8000),
        )

    def rule_runner(self, commit: str) -> Callable[[str], Result]:
        """Runs a catalogue entry's command, each on a clean checkout."""

        def run(command: str) -> Result:
            self.checkout(commit)
            return self.step("catalogue", Step(run=command))

        return run

    def on_host(self, role: str, command: str, names: list[str], extra: Mapping[str, str]) -> Finished:
        """Run one of the owner's two commands, in the user's folder."""
        env = {**host_env(role, names), "LOOPD_CHECKOUT": str(self.space.tree), **self.env, **extra}
        started = time.monotonic()
        done = run_on_host(
            command, self.engine.root, env, self.loop.limits.timeout, self.claim.stop, 16 << 20
        )
        if self.run_id:
            log = self._log(
                role, command, "timed-out" if done.timed_out else "done", started, _said(done, names)
            )
            log.exit_code = done.exit_code
            self.claim.unsaved.append(log)
        self.claim.check()
        return done

    def describe(self, done: Finished, names: list[str]) -> str:
        if done.timed_out:
            return f"ran past limits.timeout ({self.loop.limits.timeout:g} s)."
        if done.truncated and not done.exit_code:
            return "printed over 16 MiB."
        return f"exited {done.exit_code}. {clip(self.masked(_said(done, names)), 1500).strip()}"


def host_env(role: str, names: list[str]) -> dict[str, str]:
    if missing := [name for name in names if name not in os.environ]:
        raise LoopdError(f"{role}.env names {missing[0]}, which is not set. Set it in loopd's environment.")
    return {"PATH": os.environ.get("PATH", os.defpath), **{name: os.environ[name] for name in names}}


def _said(done: Finished, names: list[str]) -> str:
    return scrub(
        (done.stdout[-MAX_TRANSCRIPT:] + done.stderr[-MAX_TRANSCRIPT:]).decode(errors="replace"), names
    )
