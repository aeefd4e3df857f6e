"""Approvals and their votes, as rows. Whether one is needed, and who decides it, is the gate's business."""

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.state import notices
from loopd.store import audit
from loopd.store.tables import Approval, Run, Vote
from loopd.store.words import ApprovalState

_OF_RUN = select(Approval).where(Approval.run_id == bindparam("run")).order_by(col(Approval.created))


def of_run(session: Session, run: Run) -> list[Approval]:
    return list(session.exec(_OF_RUN, params={"run": run.id}))


def votes(session: Session, approval: Approval) -> list[Vote]:
    cast = select(Vote).where(Vote.approval_id == approval.id)
    return list(session.exec(cast.order_by(col(Vote.id))))


def close(
    session: Session,
    config: Config,
    run: Run,
    approval: Approval,
    state: ApprovalState,
    actor: str = "loopd",
    **data: object,
) -> None:
    approval.state = state
    approval.decided = now()
    audit.record(
        session,
        f"approval.{state}",
        actor=actor,
        loop=run.loop,
        run=run.id,
        approval=approval.id,
        digest=approval.digest,
        **data,
    )
    notices.about(session, config, approval)
