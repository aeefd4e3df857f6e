"""Reading runs and findings back."""

import json
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from loopd.engine.state import approvals, runs
from loopd.errors import LoopdError, choices
from loopd.store.tables import Approval, AuditEntry, Content, LoopState, Proposal, Run, StepLog, Vote
from loopd.text import one_line


@dataclass(frozen=True)
class Story:
    """One run, whole."""

    run: Run
    proposals: list[Proposal]
    diff: str
    """Of the last proposal."""
    steps: list[StepLog]
    approvals: list[tuple[Approval, list[Vote]]]
    events: list[dict[str, Any]]


def recent_runs(
    session: Session, loop: str | None, state: str | None, limit: int | None, offset: int = 0
) -> list[Run]:
    query = select(Run).order_by(col(Run.created).desc())
    if loop:
        query = query.where(Run.loop == loop)
    if state:
        query = query.where(Run.state == state)
    return list(session.exec(query.limit(limit).offset(offset)))


def story(session: Session, run_id: str) -> Story:
    run = runs.find(session, run_id)
    proposals = session.exec(
        select(Proposal).where(Proposal.run_id == run.id).order_by(col(Proposal.id))
    ).all()
    steps = session.exec(select(StepLog).where(StepLog.run_id == run.id).order_by(col(StepLog.ended))).all()
    diff = ""
    if proposals:
        diff = session.exec(select(Content.diff).where(Content.proposal_id == proposals[-1].id)).one()
    asked = [(each, approvals.votes(session, each)) for each in approvals.of_run(session, run)]
    return Story(run, list(proposals), diff, list(steps), asked, _events(session, run))


def _events(session: Session, run: Run) -> list[dict[str, Any]]:
    entries = select(AuditEntry).where(AuditEntry.run == run.id).order_by(col(AuditEntry.seq))
    return [
        {"at": entry.at, "actor": entry.actor, "event": entry.event, **json.loads(entry.data)}
        for entry in session.exec(entries)
    ]


def require_loop(session: Session, loop: str | None) -> None:
    """A mistyped name must not look like a loop with a clean history. Removed loops keep theirs."""
    if loop and session.get(LoopState, one_line(loop)) is None:
        known = session.exec(select(LoopState.name))
        raise LoopdError(f"No loop named {one_line(loop)} has run here. {choices(loop, known)}")
