"""Reading the audit log up to one head. Nothing else in the database goes into a report."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, select
from sqlmodel import Session, col

from loopd.errors import Refused
from loopd.store.tables import AuditEntry, Snapshot
from loopd.text import digest

EVENT = col(AuditEntry.event)
_SEQ = col(AuditEntry.seq)
_AT = col(AuditEntry.at)
LOOP = col(AuditEntry.loop)
_RUN = col(AuditEntry.run)
_DATA = col(AuditEntry.data)


class Logged(NamedTuple):
    seq: int
    at: datetime
    actor: str
    event: str
    loop: str
    run: str
    data: dict[str, Any]


class Log:
    def __init__(self, session: Session, last: int) -> None:
        self.session = session
        self.last = last
        self._texts: dict[str, str] = {}

    def entries(self, *where: ColumnElement[bool]) -> Iterator[Logged]:
        query = select(_SEQ, _AT, col(AuditEntry.actor), EVENT, LOOP, _RUN, _DATA)
        query = query.where(self._is_known, *where).order_by(_SEQ)
        rows = self.session.connection().execute(query.execution_options(yield_per=2000))
        for seq, at, actor, event, loop, run, data in rows:
            yield Logged(seq, datetime.fromisoformat(at), actor, event, loop, run, json.loads(data))

    def text(self, key: str) -> str:
        """A version of the settings, policy or duties, which an entry names by its hash."""
        if key not in self._texts:
            kept = self.session.get(Snapshot, key)
            if kept is None or digest(kept.text) != key:
                raise Refused(f"The text {key[:12]}, which the audit log names, has been removed or edited.")
            self._texts[key] = kept.text
        return self._texts[key]

    @cached_property
    def loops_with_runs(self) -> set[str]:
        query = select(LOOP).where(self._is_known, EVENT == "run.queued").distinct()
        return set(self.session.connection().scalars(query))

    @property
    def is_of_a_gated_run(self) -> ColumnElement[bool]:
        """The run touched a domain, or a person was asked about it."""
        # Quotes within JSON's strings are escaped, so outside text cannot look like these.
        is_sensitive = (EVENT == "proposal.verified") & _DATA.contains('"domains": ["')
        is_covered = (EVENT == "apply.begun") & _DATA.contains('"approval": "')
        is_gated = is_sensitive | is_covered | (EVENT == "approval.requested")
        return _RUN.in_(select(_RUN).where(self._is_known, is_gated).correlate(None))

    @property
    def _is_known(self) -> ColumnElement[bool]:
        return col(AuditEntry.seq) <= self.last


def before(moment: datetime) -> ColumnElement[bool]:
    return col(AuditEntry.at) < moment.astimezone(UTC).isoformat(timespec="microseconds")
