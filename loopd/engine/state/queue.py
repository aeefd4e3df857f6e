"""What the job table holds, as the dispatcher sees it."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam
from sqlmodel import Session, col, func, select

from loopd.clock import now
from loopd.store.tables import Job
from loopd.store.words import JobKind


class Holding(NamedTuple):
    holder: str
    until: datetime


class Outlook(NamedTuple):
    leased: dict[str, Holding]
    """By lease."""
    due: dict[int, JobKind]
    """The first free jobs of each kind, by id, in the order in which they should start."""
    next_due: datetime | None


class Queue:
    """It is asked at every turn, so its queries are built once."""

    def __init__(self, scope: ColumnElement[bool], kinds: Collection[JobKind]) -> None:
        self.scope = scope
        is_free = scope & col(Job.lease).is_(None) & col(Job.kind).in_(kinds)
        is_due = col(Job.not_before) <= bindparam("now")
        oldest_first = (col(Job.not_before), col(Job.id))
        place = func.row_number().over(partition_by=Job.kind, order_by=oldest_first)
        due = select(Job.id, Job.kind, place.label("place")).where(is_free, is_due).subquery()
        self._due = select(due.c.id, due.c.kind).where(due.c.place <= bindparam("size")).order_by(due.c.place)
        self._next_due = select(func.min(Job.not_before)).where(is_free, ~is_due)
        self._leased = select(Job.lease, Job.holder, Job.lease_until).where(scope, col(Job.lease) > "")

    def look(self, session: Session, size: int) -> Outlook:
        """`size` is how many due jobs of each kind are wanted."""
        execute = session.connection().execute
        values = {"now": now(), "size": size}
        return Outlook(
            leased={row.lease: Holding(row.holder, row.lease_until) for row in execute(self._leased)},
            due={row.id: row.kind for row in execute(self._due, values)},
            next_due=execute(self._next_due, values).scalar(),
        )
