"""Is each loop worth keeping? It takes a few queries in all, however many loops there are."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import median
from typing import Any

from sqlalchemy import ColumnElement, distinct, select
from sqlmodel import Session, col, func

from loopd.clock import now
from loopd.store.tables import Approval, Remark, Run

RECENT = timedelta(days=30)
"""What the pages and the metrics cover."""
MOST_NAMED = 5

_Which = list[ColumnElement[bool]]
_OUTCOMES = {
    "landed": col(Run.state) == "applied",
    "merged": col(Run.merged) | (col(Run.pull_request) == "merged"),
    "rejected": col(Run.state) == "rejected",
    "expired": col(Run.state) == "expired",
    "reverted": col(Run.reverted) != "",
    "failed": col(Run.state) == "failed",
}
OUTCOMES = tuple(_OUTCOMES)
_COUNTED = _OUTCOMES | {
    "verified": col(Run.passed_at_once).is_not(None),
    "first_attempt_passes": col(Run.passed_at_once).is_(True),
}


@dataclass
class LoopStats:
    loop: str
    runs: int = 0
    landed: int = 0
    merged: int = 0
    rejected: int = 0
    expired: int = 0
    reverted: int = 0
    failed: int = 0
    dollars: float = 0
    dollars_per_landed: float | None = None
    """All that its runs cost, whether they landed or not, for each that did."""
    verified: int = 0
    """Runs with a proposal that VERIFY has judged."""
    first_attempt_passes: int = 0
    decisions: int = 0
    median_decision_seconds: float | None = None
    longest_decision_seconds: float | None = None
    rules: dict[str, int] = field(default_factory=dict)
    """How many runs each catalogue entry objected to, for those that did most."""
    domains: dict[str, int] = field(default_factory=dict)
    """How many runs each domain stopped for a person, likewise."""


def recent(session: Session, loop: str | None = None) -> dict[str, LoopStats]:
    return stats(session, loop, now() - RECENT)


def stats(session: Session, loop: str | None, since: datetime | None) -> dict[str, LoopStats]:
    """For the runs that started since then. A loop that had none is left out."""
    which: _Which = []
    if loop:
        which.append(col(Run.loop) == loop)
    if since:
        which.append(col(Run.created) >= since)
    found = _outcomes(session, which)
    _add_approvals(session, which, found)
    _add_rules(session, which, found)
    return found


def _outcomes(session: Session, which: _Which) -> dict[str, LoopStats]:
    counts = [func.count().filter(condition).label(name) for name, condition in _COUNTED.items()]
    totals = [func.count().label("runs"), func.sum(Run.dollars).label("dollars")]
    by_loop = select(col(Run.loop), *totals, *counts).where(*which).group_by(Run.loop)
    found = {}
    for row in session.connection().execute(by_loop):
        each = LoopStats(**row._asdict())
        if each.landed:
            each.dollars_per_landed = each.dollars / each.landed
        found[each.loop] = each
    return found


def _add_approvals(session: Session, which: _Which, found: dict[str, LoopStats]) -> None:
    columns: list[Any] = [Approval.state, Approval.created, Approval.decided, Approval.domains]
    asked = select(col(Run.loop), col(Run.id), *columns).where(*which, col(Approval.run_id) == Run.id)
    waits = defaultdict(list)
    stopped: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for loop, run, state, created, decided, domains in session.connection().execute(asked):
        stopped[loop].update((run, domain) for domain in domains)
        if state in ("approved", "rejected", "revised"):
            waits[loop].append((decided - created).total_seconds())
    for loop, each in found.items():
        each.domains = _most(Counter(domain for _, domain in stopped[loop]))
        if seconds := waits[loop]:
            each.decisions = len(seconds)
            each.median_decision_seconds = median(seconds)
            each.longest_decision_seconds = max(seconds)


def _add_rules(session: Session, which: _Which, found: dict[str, LoopStats]) -> None:
    caught = select(col(Run.loop), col(Remark.rule), func.count(distinct(col(Run.id))))
    caught = caught.where(*which, col(Remark.origin) == Run.id, col(Remark.rule) > "")
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for loop, rule, runs in session.connection().execute(caught.group_by(Run.loop, Remark.rule)):
        counts[loop][rule] = runs
    for loop, each in found.items():
        each.rules = _most(counts[loop])


def _most(counts: Counter[str]) -> dict[str, int]:
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return dict(ranked[:MOST_NAMED])
