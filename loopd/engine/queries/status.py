"""How things stand, for the command line, Slack and the dashboard."""

from collections import defaultdict
from dataclasses import dataclass

from sqlmodel import col, func, select

from loopd.engine.context import Engine
from loopd.engine.gate import quorum
from loopd.engine.queries.loops import LoopStatus, loop_statuses
from loopd.engine.queries.warnings import warnings
from loopd.engine.state import budgets, nodes
from loopd.errors import Problem
from loopd.store import facts
from loopd.store.tables import Approval, Run, Spend, Vote


@dataclass(frozen=True)
class Status:
    daemons: int
    paused: bool
    loops: list[LoopStatus]
    errors: list[Problem]
    warnings: list[str]
    approvals: int
    spend: Spend


@dataclass(frozen=True)
class Pending:
    approval: Approval
    run: Run
    needs: list[quorum.Need]


def status(engine: Engine) -> Status:
    daemons = len(nodes.alive(engine))
    with engine.db.read() as session:
        config = engine.config(session)
        return Status(
            daemons=daemons,
            paused=bool(facts.get(session, "paused")),
            loops=loop_statuses(session, config),
            errors=config.problems,
            warnings=warnings(session, config),
            approvals=session.exec(select(func.count()).where(Approval.state == "pending")).one(),
            spend=budgets.spent(session, config, budgets.OVERALL),
        )


def pending(engine: Engine, limit: int | None = None) -> list[Pending]:
    """The approvals that wait, oldest first."""
    waiting = select(Approval, Run).where(Approval.state == "pending", Run.id == Approval.run_id)
    cast = select(Vote).where(Vote.approval_id == Approval.id, Approval.state == "pending")
    votes = defaultdict(list)
    with engine.db.read() as session:
        settings = engine.config(session).settings
        rows = session.exec(waiting.order_by(col(Approval.created)).limit(limit)).all()
        for vote in session.exec(cast.order_by(col(Vote.id))):
            votes[vote.approval_id].append(vote)
    return [
        Pending(approval, run, quorum.tally(settings, approval.domains, votes[approval.id]))
        for approval, run in rows
    ]
