"""Running a job's steps: under the loop's sandbox, budgets and quotas, and with each step logged."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypedDict, Unpack

from loopd.agents.adapters import ADAPTERS
from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.config.step import Sandbox, Step
from loopd.engine import disk
from loopd.engine.context import Engine
from loopd.engine.guard_proof import GuardProof
from loopd.engine.live import StepWatcher
from loopd.engine.spending import Account
from loopd.engine.state import vendors
from loopd.engine.state.jobs import Claim, Interrupted, Setback, Wait
from loopd.errors import Unavailable
from loopd.git.remote import Remote
from loopd.git.workspace import Workspace
from loopd.policy.catalogue.entries import mask_secrets
from loopd.sandbox.launch import SEALED
from loopd.steps import setup
from loopd.steps.readable import ReadableOutput
from loopd.steps.run import quota, run_step
from loopd.steps.scan import MAX_REPORT
from loopd.steps.task import Amount, Outcome, Result, Task
from loopd.store import audit
from loopd.store.tables import LiveStep, StepLog
from loopd.store.words import Role
from loopd.text import clip, scrub

MAX_TRANSCRIPT = 1_000_000
MAX_DETECTOR_TRANSCRIPT = 8000

VENDOR_TROUBLE: dict[Outcome, vendors.Cause] = {"out-of-quota": "quota", "outage": "outage"}


class StepInput(TypedDict, total=False):
    """The fields of a `Task` that differ from step to step."""

    prompt: str
    files: dict[str, str]
    output: str
    handoff: Path
    read_only: bool
    blind: bool
    may_ask: bool
    with_services: bool
    max_printed: int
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
    repo: str = ""
    """As the loop names it."""
    branch: str = ""
    """The one that a detector reads."""
    vendor: str = field(default="", init=False)
    """That of the latest step, if an agent did it."""

    @cached_property
    def account(self) -> Account:
        return Account(self.engine, self.loop_name, self.run_id)

    @property
    def engine(self) -> Engine:
        return self.claim.engine

    @cached_property
    def policy(self) -> Policy:
        """Today's, with the exceptions for this repository."""
        return self.config.policy_in(self.remote.url if self.remote else "")

    @property
    def sandbox(self) -> Sandbox:
        return self.config.settings.sandbox_for(self.loop.sandbox)

    def task(self, step: Step, **given: Unpack[StepInput]) -> Task:
        return Task(
            step=step,
            tree=self.space.tree,
            sandbox=self.sandbox,
            settings=self.config.settings,
            policy=self.policy,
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

    def checkout_with_own_setup(self, commit: str, key: str) -> None:
        task = replace(self.task(Step(run="true")), env={})
        try:
            setup.checkout_with_own(self.space, commit, task, key)
        finally:
            self.claim.check()

    def run(self, role: Role, step: Step, **given: Unpack[StepInput]) -> Result:
        """Its outcome is done, timed-out, refused or error. Whatever else stops a step is raised."""
        result = self.run_to_any_end(role, step, **given)
        self.raise_if_stopped(result)
        return result

    def run_to_any_end(self, role: Role, step: Step, **given: Unpack[StepInput]) -> Result:
        """Run a command, or the first of an agent and its fallbacks whose vendor is up."""
        self.claim.check()
        if step.run:
            return self._run_and_log(role, self.task(step, **given))
        for agent in self._agents_to_try(step):
            if not given.get("blind"):
                self._prove_guards(agent)
            task = replace(
                self.task(agent, **given), allowance=self.account.allowance(), pay=self.account.pay
            )
            result = self._run_and_log(role, task)
            # An agent that has begun leaves files, and the next must be told why they are there.
            left_files = result.has_begun and not task.read_only
            if result.outcome not in VENDOR_TROUBLE or left_files:
                break
        return result

    def raise_if_stopped(self, result: Result) -> None:
        """For the outcomes that are no fault of the change, and so cost no attempt."""
        if result.outcome == "stopped":
            raise Interrupted
        # After these, the next try is at once. It finds a fallback, or how long to wait.
        if result.outcome == "over-budget":
            raise Wait("budget", result.detail, now())
        if result.outcome == "out-of-quota":
            raise Setback("quota", result.detail, now(), self.vendor)
        if result.outcome == "outage" and result.has_begun:
            raise Setback("trouble", result.detail, now(), self.vendor)
        if result.outcome == "outage":
            raise Unavailable(result.detail, service=self.vendor)
        if result.outcome == "unavailable":
            raise Unavailable(result.detail)

    def choose_agent(self, step: Step) -> Step:
        """The first whose vendor is up. Raises if there is none, or no money to spend on it."""
        self.account.allowance()
        downtimes = []
        for agent in _with_fallbacks(step):
            downtime = self._downtime(agent)
            if downtime is None:
                return agent
            downtimes.append(downtime)
        until, cause, detail = min(downtimes)
        if cause == "outage":
            raise Unavailable(detail, (until - now()).total_seconds(), quota(step))
        waits = f"{step.agent} has no quota left. It is tried again at {until:%Y-%m-%d %H:%M %Z}."
        raise Wait("quota", f"{waits} {detail}".strip(), until, quota(step))

    def catalogue_runner(self, commit: str) -> Callable[[str], Result]:
        """Runs a catalogue entry's command, each on a clean checkout."""

        def run(command: str) -> Result:
            self.checkout(commit)
            return self.run("catalogue", Step(run=command), max_printed=MAX_REPORT, with_services=False)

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

    def watcher(self, role: Role, name: str, output: ReadableOutput) -> StepWatcher:
        row = LiveStep(
            run_id=self.run_id or "",
            lease=self.claim.job.lease or "",
            attempt=self.attempt,
            role=role,
            name=scrub(name),
        )
        before = self.account.paid.dollars
        return StepWatcher(self.claim, row, output, lambda: self.account.paid.dollars - before)

    def keep_command_log(self, log: StepLog, watcher: StepWatcher, ending: str = "") -> None:
        if not watcher.is_shown:
            self.claim.unsaved.append(log)
            return
        watcher.fill_in(log, ending)
        self.claim.wait_for_database()
        with self.engine.db.write() as session:
            watcher.hand_over(session, log)

    def _readable_output(self, task: Task) -> ReadableOutput:
        variables = [*task.sandbox.env, *task.env]
        if not task.step.agent:
            return ReadableOutput(self.masked, variables)
        tree = SEALED.tree if task.is_sealed else task.tree
        return ReadableOutput(self.masked, variables, ADAPTERS[task.step.agent].narrate, str(tree))

    def _agents_to_try(self, step: Step) -> Iterator[Step]:
        """Each has one turn, if its vendor is up when that comes."""
        first = self.choose_agent(step)
        yield first
        agents = _with_fallbacks(step)
        for agent in agents[agents.index(first) + 1 :]:
            if self._downtime(agent) is None:
                yield agent

    def _downtime(self, agent: Step) -> vendors.Downtime | None:
        with self.engine.db.read() as session:
            return vendors.downtime(session, quota(agent))

    def _prove_guards(self, chosen: Step) -> None:
        """The loop's other agents too: a reviewer's dead guard must not waste the worker's tokens."""
        steps = [chosen, *self.loop.worker, *self.loop.reviewer]
        agents = {(step.agent, step.model): step for step in steps if step.agent}
        url = self.remote.url if self.remote else ""
        proof = GuardProof(self.claim, self.config, self.loop_name, self.run_id or "", url, self.space)
        for step in agents.values():
            proof.require(self.task(step))

    def _run_and_log(self, role: Role, task: Task) -> Result:
        self.vendor = quota(task.step)
        started = time.monotonic()
        paid_before = self.account.paid
        before = disk.measure(self.space)
        watcher = self.watcher(role, task.step.label, self._readable_output(task))
        with watcher.watching():
            result = run_step(replace(task, watch=watcher.output.add if self.run_id else None))
        if disk.clear_if_filled(self.space, before):
            result = replace(result, outcome="done", exit_code=1, stderr="It filled the disk.", question="")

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
            spent = Amount(record.tokens, record.cost or 0)
            watcher.fill_in(log, result.detail)
            self._settle(task.step, result, log, watcher, owed=spent - (self.account.paid - paid_before))
        else:
            self.keep_command_log(log, watcher, result.detail)
        return result

    def _settle(self, step: Step, result: Result, log: StepLog, watcher: StepWatcher, owed: Amount) -> None:
        """Outside the lease: an agent's step was paid for, whether or not this job's result will count."""
        self.claim.wait_for_database()
        if owed.tokens > 0:
            self.account.pay(owed)
        with self.engine.db.write() as session:
            watcher.hand_over(session, log)
            if log.denied:
                run = self.run_id or ""
                audit.record(session, "guard.denied", loop=self.loop_name, run=run, commands=log.denied)
            for call in result.record.tool_calls:
                said = asdict(call) | {"arguments": self.masked(call.arguments)}
                audit.record(session, "tool.called", loop=self.loop_name, run=self.run_id or "", **said)
            if result.record.unpriced:
                self.account.report_unpriced(session, result.record.unpriced)
            if cause := VENDOR_TROUBLE.get(result.outcome):
                vendors.note_down(session, quota(step), cause, self.masked(result.detail), result.retry_at)


def _with_fallbacks(step: Step) -> list[Step]:
    return [step, *map(step.done_by, step.fallback)]
