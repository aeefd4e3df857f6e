"""A finding's life: it opens, closes and opens again, and wants a run each time."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from loopd.clock import now
from loopd.store.tables import Finding

_WANTS_A_RUN = col(Finding.wanted) & ~col(Finding.quiet)


def open_in(loop: str) -> SelectOfScalar[Finding]:
    return select(Finding).where(Finding.state == "open", Finding.loop == loop)


def wanting_a_run(loop: str) -> SelectOfScalar[Finding]:
    return open_in(loop).where(_WANTS_A_RUN)


def loops_wanting_a_run(session: Session, loops: Collection[str]) -> Sequence[str]:
    among = select(Finding.loop).where(Finding.state == "open", col(Finding.loop).in_(loops))
    return session.exec(among.where(_WANTS_A_RUN).distinct()).all()


def close(finding: Finding) -> None:
    finding.state = "closed"
    finding.closed = now()
    finding.asked_by = []


def reopen(finding: Finding, cooldown: float = 0) -> None:
    """If it has had a run, the next waits until `cooldown` seconds after it closed."""
    finding.not_before = None
    if finding.last_run and finding.closed:
        finding.not_before = finding.closed + timedelta(seconds=cooldown)
    finding.state = "open"
    finding.opened = now()
    finding.closed = None
    finding.overdue = False
    want_a_run(finding)


def want_a_run(finding: Finding) -> None:
    """It has reopened or been revised, and no earlier no covers that."""
    finding.wanted = True
    finding.quiet = False
