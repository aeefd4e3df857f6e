"""A finding's life: it opens, closes and opens again, and wants a run each time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Literal

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, or_, select
from sqlmodel.sql.expression import SelectOfScalar

from loopd.clock import now
from loopd.config.loop import Loop
from loopd.errors import LoopdError
from loopd.store import audit
from loopd.store.tables import Finding
from loopd.store.words import DismissedAs, Resolution

_WANTS_A_RUN = col(Finding.wanted) & ~col(Finding.quiet)


# removed: a secret has left the files. expired, reopened: its dismissal ran out, or was taken back.
# rated: its severity or rule has changed, and nothing else.
Event = Literal["opened", "revised", "rated", "removed", "closed", "dismissed", "expired", "reopened"]


@dataclass(frozen=True)
class Settlement:
    """How a finding closes."""

    resolution: Resolution
    by: str = "loopd"
    reason: str = ""
    until: date | None = None
    dismissed_as: DismissedAs | None = None


FIXED = Settlement("fixed")


def find(session: Session, finding_id: int) -> Finding:
    finding = session.get(Finding, finding_id)
    if finding is None:
        raise LoopdError(f"There is no finding {finding_id}. `loopd findings` lists them.")
    return finding


def is_overdue(loop: Loop, moment: datetime) -> ColumnElement[bool]:
    late = []
    for severity, seconds in loop.limits.overdue:
        is_old = col(Finding.opened) < moment - timedelta(seconds=seconds)
        late.append((col(Finding.severity) == severity) & is_old)
    return or_(*late)


def open_in(loop: str) -> SelectOfScalar[Finding]:
    return select(Finding).where(Finding.state == "open", Finding.loop == loop)


def wanting_a_run(loop: str) -> SelectOfScalar[Finding]:
    return open_in(loop).where(_WANTS_A_RUN)


def loops_wanting_a_run(session: Session, loops: Collection[str]) -> Sequence[str]:
    among = select(Finding.loop).where(Finding.state == "open", col(Finding.loop).in_(loops))
    return session.exec(among.where(_WANTS_A_RUN).distinct()).all()


def close(finding: Finding, how: Settlement) -> None:
    finding.state = "closed"
    finding.closed = now()
    finding.asked_by = []
    finding.retried_by = ""
    finding.resolution = how.resolution
    finding.dismissed_as = how.dismissed_as
    finding.resolved_by = how.by
    finding.reason = how.reason
    finding.until = how.until


def how_it_closed(finding: Finding) -> str:
    """Nothing, if it is open."""
    until = f", until {finding.until}" if finding.until else ""
    match finding.resolution:
        case "dismissed":
            return f"Dismissed as {finding.dismissed_as} by {finding.resolved_by}{until}: {finding.reason}"
        case "excepted":
            return f"Excepted by {finding.resolved_by}{until}: {finding.reason}"
        case "dropped":
            return f"Dropped. {finding.reason}"
        case "fixed":
            return "Fixed."
        case "unknown":
            return "It closed before loopd recorded why."
    return ""


def record(
    session: Session, event: Event, changed: Sequence[Finding], actor: str = "loopd", **data: Any
) -> None:
    """One audit entry for each repository. The findings are all of one loop."""
    session.flush()  # for the ids of new ones
    for repo in dict.fromkeys(each.repo for each in changed):
        here = [each for each in changed if each.repo == repo]
        audit.record(
            session,
            f"findings.{event}",
            actor=actor,
            loop=here[0].loop,
            repo=repo,
            keys=[each.key for each in here],
            findings=[_for_the_log(each) for each in here],
            **data,
        )


def _for_the_log(finding: Finding) -> dict[str, object]:
    fields = {
        name: getattr(finding, name)
        for name in ("id", "key", "title", "rule", "scanner_rule", "severity", "is_gone")
    }
    if finding.resolution:
        fields |= {name: getattr(finding, name) for name in ("resolution", "dismissed_as", "reason", "until")}
        fields["by"] = finding.resolved_by
    return fields


def reopen(finding: Finding, cooldown: float = 0) -> None:
    """If it has had a run, the next waits until `cooldown` seconds after it closed."""
    finding.not_before = None
    if finding.last_run and finding.closed:
        finding.not_before = finding.closed + timedelta(seconds=cooldown)
    finding.state = "open"
    finding.opened = now()
    finding.closed = None
    finding.resolution = None
    finding.dismissed_as = None
    finding.resolved_by = ""
    finding.reason = ""
    finding.until = None
    finding.overdue = False
    want_a_run(finding)


def want_a_run(finding: Finding) -> None:
    """It has reopened or been revised, and no earlier no covers that."""
    finding.wanted = not finding.is_gone
    finding.quiet = False
