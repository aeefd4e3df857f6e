"""Running a job's steps: under the loop's sandbox, budgets and quotas, and with each step logged."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict, Unpack

from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.step import Step
from loopd.engine.context import Engine
from loopd.engine.guard_proof import GuardProof
from loopd.engine.state import budgets, quotas
from loopd.engine.state.jobs import Claim, Wait
from loopd.errors import LoopdError
from loopd.git.remote import Remote
from loopd.git.workspace import Workspace
from loopd.policy.catalogue.entries import mask_secrets
from loopd.steps import setup
from loopd.steps.run import quota, run_step
from loopd.steps.task import Amount, Result, Task
from loopd.store import audit
from loopd.store.tables import StepLog
from loopd.store.words import Role
from loopd.text import clip, scrub

MAX_TRANSCRIPT = 1_000_000
MAX_DETECTOR_TRANSCRIPT = 8000


class StepInput(TypedDict, total=False):
    """The fields of a `Task` that differ from step to step."""

    prompt: str
    files: dict[str, str]
    output: str
    handoff: Path
    read_only: bool
    answer_schema: dict[str, object]


@dataclass
class StepRunner:
    claim: Claim
    config: Config
    loop_name: str
    loop: Loop
    remote: Remote | None
    space: Workspace
    run_id: str | None = None
    attempt: int = 0
    env: dict[str, str] = field(default_factory=dict)
    _tokens_paid: int = 0

    @property
    def engine(self) -> Engine:
        return self.claim.engine

    def task(self, step: Step, **given: Unpack[StepInput]) -> Task:
        settings = self.config.settings
        return Task(
            step=step,
            tree=self.space.tree,
            sandbox=settings.sandbox_for(self.loop.sandbox),
            settings=settings,
            policy=self.config.policy,
            timeout=self.loop.limits.timeout,
            env=self.env,
            stop=self.claim.stop,
            **given,
        )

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

    def run(self, role: Role, step: Step, **given: Unpack[StepInput]) -> Result:
        """Run a command, or the first of an agent and its fallbacks that has quota."""
        if step.run:
            return self._run_and_log(role, self.task(step, **given))
        while True:
            agent, tokens = self.choose_agent(step)
            self._prove_guards(agent)
            allowance = Amount(tokens, math.inf)
            task = replace(self.task(agent, **given), allowance=allowance, pay=self._pay)
            result = self._run_and_log(role, task)
            if result.outcome != "out-of-quota":
                return result
            if result.record.tokens and not task.read_only:
                raise Wait("quota", f"{agent.agent} ran out of quota part way. Its files are dropped.", now())

    def choose_agent(self, step: Step) -> tuple[Step, float]:
        """The agent to use and the tokens that it may spend. Raises Wait if there is neither."""
        fallbacks = [Step(agent=each.agent, model=each.model) for each in step.fallback]
        resets = []
        with self.engine.db.read() as session:
            tokens = budgets.tokens_left(session, self.engine.config(session), self.loop_name)
            if tokens <= 0:
                detail = "Today's tokens are spent (limits.tokens_per_day)."
                raise Wait("budget", detail, budgets.tomorrow(self.config))
            for agent in [step, *fallbacks]:
                reset = quotas.spent_until(session, quota(agent))
                if reset is None:
                    return agent, tokens
                resets.append(reset)
        until = min(resets)
        detail = f"{step.agent} has no quota left. It is tried again at {until:%Y-%m-%d %H:%M %Z}."
        raise Wait("quota", detail, until)

    def catalogue_runner(self, commit: str) -> Callable[[str], Result]:
        """Runs a catalogue entry's command, each on a clean checkout."""

        def run(command: str) -> Result:
            self.checkout(commit)
            return self.run("catalogue", Step(run=command))

        return run

    def new_log(self, role: Role, name: str, outcome: str, started: float, transcript: str) -> StepLog:
        limit = MAX_TRANSCRIPT if self.run_id else MAX_DETECTOR_TRANSCRIPT
        return StepLog(
            loop=self.loop_name,
            run_id=self.run_id,
            attempt=self.attempt,
            role=role,
            name=scrub(name),
            outcome=outcome,
            seconds=time.monotonic() - started,
            transcript=clip(self.masked(transcript), limit),
        )

    def _prove_guards(self, chosen: Step) -> None:
        """The loop's other agents too: a reviewer's dead guard must not waste the worker's tokens."""
        steps = [chosen, *self.loop.worker, *self.loop.reviewer]
        agents = {(step.agent, step.model): step for step in steps if step.agent}
        url = self.remote.url if self.remote else ""
        proof = GuardProof(self.claim, self.config, self.loop_name, self.run_id or "", url, self.space)
        for step in agents.values():
            proof.require(self.task(step))

    def _run_and_log(self, role: Role, task: Task) -> Result:
        started = time.monotonic()
        result = run_step(task)
        record = result.record
        transcript = result.stdout + result.stderr + result.detail
        log = self.new_log(role, task.step.label, result.outcome, started, transcript)
        log.exit_code = result.exit_code
        log.tokens = record.tokens
        log.cost = record.cost
        log.model = record.model
        log.version = record.version
        log.commands = [self.masked(each) for each in record.commands]
        log.denied = [self.masked(each) for each in record.denied]
        if task.step.agent:
            self._account(task.step, result, log)
        else:
            self.claim.unsaved.append(log)
        self.claim.check()
        if result.outcome in ("outage", "unavailable", "refused"):
            raise LoopdError(result.detail)
        return result

    def _pay(self, amount: Amount) -> Amount:
        """As the step goes, so that steps that run at once share a budget, and a crash forgets nothing."""
        tokens = int(amount.tokens)
        with self.engine.db.write() as session:
            budgets.charge(session, self.config, self.loop_name, tokens=tokens)
            left = budgets.tokens_left(session, self.engine.config(session), self.loop_name)
        self._tokens_paid += tokens
        return Amount(left, math.inf)

    def _account(self, step: Step, result: Result, log: StepLog) -> None:
        """Outside the lease: tokens are spent whether or not this job's result will count."""
        owed = max(log.tokens - self._tokens_paid, 0)
        self._tokens_paid = 0
        with self.engine.db.write() as session:
            session.add(log)
            cost = log.cost if log.tokens else 0
            budgets.charge(session, self.config, self.loop_name, tokens=owed, cost=cost)
            if log.denied:
                run = self.run_id or ""
                audit.record(session, "guard.denied", loop=self.loop_name, run=run, commands=log.denied)
            if result.outcome == "out-of-quota":
                quotas.note_spent(session, quota(step), result.retry_at)
