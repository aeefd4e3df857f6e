"""A finding's life: it opens, closes and opens again, and wants a run each time."""

from datetime import timedelta

from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from loopd.clock import now
from loopd.store.tables import Finding


def open_in(loop: str) -> SelectOfScalar[Finding]:
    return select(Finding).where(Finding.state == "open", Finding.loop == loop)


def wanting_a_run(loop: str) -> SelectOfScalar[Finding]:
    return open_in(loop).where(col(Finding.wanted), ~col(Finding.quiet))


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
    finding.wanted = True
    finding.overdue = False
