"""A run's steps as a person reads them, whether they have ended or not."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from sqlmodel import Session, col, select

from loopd.agents import narration
from loopd.agents.adapters import ADAPTERS, readable
from loopd.clock import now
from loopd.engine.state import jobs
from loopd.store.tables import Job, LiveStep, StepLog


@dataclass
class ShownStep:
    row: StepLog | LiveStep
    key: str
    """The same while it runs and after."""
    started: datetime
    outcome: str
    """As its log has it; or running; or interrupted, if its node died."""
    seconds: float | None
    dollars: float | None

    @property
    def is_running(self) -> bool:
        return self.outcome == "running"

    @property
    def log(self) -> StepLog | None:
        return self.row if isinstance(self.row, StepLog) else None

    @cached_property
    def text(self) -> str:
        if self.log and not self.log.readable:
            return readable(self.log.name, self.log.transcript)
        return self.row.readable


def kinds_of_lines(name: str, text: str) -> list[tuple[narration.Kind, str]]:
    """`text` is the readable form of the step that has this name. Only an agent's has marks."""
    lines = text.removesuffix("\n").split("\n") if text else []
    if name not in ADAPTERS:
        return [("output", line) for line in lines]
    return [(narration.kind_of(line), line) for line in lines]


def ended(log: StepLog) -> ShownStep:
    outcome = log.outcome
    if outcome == "done" and log.exit_code:
        outcome = f"exit {log.exit_code}"
    started = log.ended - timedelta(seconds=log.seconds)
    return ShownStep(log, log.live_id or str(log.id), started, outcome, log.seconds, log.cost)


def of_run(session: Session, run_id: str, known: Collection[int] = ()) -> list[ShownStep]:
    """In order, but for the logs whose ids are `known`."""
    # Live rows first: a step that ends between the two reads is then seen twice, and not missed.
    live = session.exec(select(LiveStep).where(LiveStep.run_id == run_id)).all()
    steps = {row.id: _live(session, row) for row in live}
    logs = select(StepLog).where(StepLog.run_id == run_id, col(StepLog.id).not_in(known))
    for step in map(ended, session.exec(logs.order_by(col(StepLog.id)))):
        steps[step.key] = step
    return sorted(steps.values(), key=_place)


def _place(step: ShownStep) -> tuple[bool, datetime]:
    return step.is_running, step.log.ended if step.log else step.started


def _live(session: Session, row: LiveStep) -> ShownStep:
    job = session.exec(select(Job).where(Job.lease == row.lease)).first()
    dollars = row.dollars or None
    if job is None or jobs.is_abandoned(job.holder, job.lease_until):
        return ShownStep(row, row.id, row.started, "interrupted", None, dollars)
    return ShownStep(row, row.id, row.started, "running", (now() - row.started).total_seconds(), dollars)
