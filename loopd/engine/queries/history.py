"""Reading runs and findings back."""

import json
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from loopd.engine.control import find_run
from loopd.engine.gate.gate import votes
from loopd.engine.state.runs import approvals_of
from loopd.errors import LoopdError, choices
from loopd.store.tables import Approval, AuditEntry, Content, Finding, LoopState, Proposal, Run, StepLog, Vote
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
    wanted = [Run.loop == loop] * bool(loop) + [Run.state == state] * bool(state)
    newest = select(Run).where(*wanted).order_by(col(Run.created).desc())
    return list(session.exec(newest.limit(limit).offset(offset)))


def recent_findings(
    session: Session, loop: str | None, state: str, limit: int | None, offset: int = 0
) -> list[Finding]:
    wanted = [Finding.loop == loop] * bool(loop) + [Finding.state == state]
    newest = select(Finding).where(*wanted).order_by(col(Finding.opened).desc())
    return list(session.exec(newest.limit(limit).offset(offset)))


def story(session: Session, run_id: str) -> Story:
    run = find_run(session, run_id)
    made = list(session.exec(select(Proposal).where(Proposal.run_id == run.id).order_by(col(Proposal.id))))
    diff = session.exec(select(Content.diff).where(Content.proposal_id == made[-1].id)).one() if made else ""
    steps = list(session.exec(select(StepLog).where(StepLog.run_id == run.id).order_by(col(StepLog.ended))))
    approvals = [(each, votes(session, each)) for each in approvals_of(session, run)]
    entries = session.exec(select(AuditEntry).where(AuditEntry.run == run.id).order_by(col(AuditEntry.seq)))
    events = [
        {"at": each.at, "actor": each.actor, "event": each.event, **json.loads(each.data)} for each in entries
    ]
    return Story(run, made, diff, steps, approvals, events)


def require_loop(session: Session, loop: str | None) -> None:
    """A mistyped name must not look like a loop with a clean history. Removed loops keep theirs."""
    if loop and session.get(LoopState, one_line(loop)) is None:
        known = session.exec(select(LoopState.name))
        raise LoopdError(f"No loop named {one_line(loop)} has run here. {choices(loop, known)}")
