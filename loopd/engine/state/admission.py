"""Starting runs for the findings that want one, as far as the limits allow."""

from sqlmodel import Session, col, func, or_, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.state import budgets, findings, holds, runs
from loopd.engine.state.jobs import Claim
from loopd.store.tables import Finding, Run


def admit_job(claim: Claim) -> None:
    with claim.commit() as session:
        admit(session, claim.engine.config(session), claim.job.subject)


def admit(session: Session, config: Config, name: str) -> str:
    """Says what kept the other findings back, if anything did."""
    loop = config.loops.get(name)
    if not loop or not loop.worker or holds.reason(session, config, name):
        return ""
    room, limit = _room(session, config, name)
    ready = findings.wanting_a_run(name).where(
        col(Finding.repo).in_(loop.places),
        or_(col(Finding.not_before).is_(None), col(Finding.not_before) <= now()),
    )
    first = session.exec(ready.order_by(col(Finding.id)).limit(room + 1)).all()
    for finding in first[:room]:
        runs.start(session, config, finding)
    if len(first) > room:
        return f"Some findings wait for room under {limit}."
    return ""


def _room(session: Session, config: Config, name: str) -> tuple[int, str]:
    """How many runs may start now, and the limit that says so."""
    open_runs = session.exec(select(func.count()).where(col(Run.open), Run.loop == name)).one()
    may_be_open = max(config.loop(name).limits.open_runs - open_runs, 0)
    left_today = max(budgets.runs_left(session, config, name), 0)
    if left_today < may_be_open:
        return left_today, "limits.runs_per_day"
    return may_be_open, "limits.open_runs"
