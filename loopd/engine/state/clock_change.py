"""Mending the times that were stored while the clock was ahead."""

from datetime import timedelta

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.state import jobs, ticks
from loopd.store.tables import Approval, Finding, LoopState, Run


def settle(session: Session, config: Config) -> None:
    """Harmless if the clock was right, so a daemon does it at every start."""
    jobs.look_again(session)
    for state in session.exec(select(LoopState)).all():
        ticks.bring_back(session, state, now())
    _settle_cooldowns(session)
    _settle_approvals(session, config)


def _settle_cooldowns(session: Session) -> None:
    moment = now()
    for finding in session.exec(select(Finding).where(col(Finding.closed) > moment)):
        if finding.closed and finding.not_before:
            finding.not_before -= finding.closed - moment
        finding.closed = moment


def _settle_approvals(session: Session, config: Config) -> None:
    expiry = now() + timedelta(seconds=config.settings.approval_expiry)
    reminder = now() + timedelta(seconds=config.settings.remind_every)
    pending = select(Approval, Run.loop).where(Approval.state == "pending", Run.id == Approval.run_id)
    for approval, loop in session.exec(pending).all():
        if approval.created > now():
            approval.expires = min(approval.expires, expiry)
        jobs.enqueue(session, "timer", approval.id, loop, min(reminder, approval.expires))
