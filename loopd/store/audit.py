"""The audit log. Each entry's hash covers the one before, so none can change or go unnoticed."""

import json
from typing import Any

from sqlalchemy import bindparam, insert, update
from sqlmodel import Session, col

from loopd.clock import now
from loopd.errors import Refused
from loopd.store import facts
from loopd.store.chain import entry_hash
from loopd.store.tables import AuditEntry, Fact

HEAD = "audit-head"

_MOVE_HEAD = update(Fact).where(col(Fact.name) == HEAD).values(value=bindparam("head"))
_APPEND = insert(AuditEntry)


def record(
    session: Session, event: str, *, actor: str = "loopd", loop: str = "", run: str = "", **data: Any
) -> None:
    """Add an entry that commits with the session's transaction, or not at all."""
    at = now().isoformat(timespec="microseconds")
    text = json.dumps(data, sort_keys=True, default=str)
    entry = {"at": at, "actor": actor, "event": event, "loop": loop, "run": run, "data": text}
    session.info.setdefault("audit", []).append(entry)


def head(session: Session) -> tuple[int, str]:
    """The last entry's number and hash. It is kept apart from the log, so that a cut end shows."""
    seq, last = facts.get(session, HEAD) or (None, "")
    if seq is None:
        raise Refused("The audit log's head has been removed from the database. Restore a backup.")
    return seq, last


def append_recorded(session: Session) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = session.info.pop("audit", [])
    if not entries:
        return entries
    seq, last = head(session)
    for entry in entries:
        seq += 1
        entry |= {"seq": seq, "prev": last}
        last = entry["hash"] = entry_hash(entry)
    session.connection().execute(_APPEND, entries)
    session.connection().execute(_MOVE_HEAD, {"head": [seq, last]})
    return entries
