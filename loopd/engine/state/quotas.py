"""When each vendor's usage limit lifts. Every loop and node shares this, so only one call finds out."""

from datetime import datetime, timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.store import facts

DEFAULT_WAIT = timedelta(minutes=15)
SHORTEST_WAIT = timedelta(seconds=5)


def spent_until(session: Session, vendor: str) -> datetime | None:
    """None if the vendor may be called now."""
    stored = facts.get(session, f"quota:{vendor}")
    if stored is None:
        return None
    reset = datetime.fromisoformat(stored)
    return reset if reset > now() else None


def note_spent(session: Session, vendor: str, reset: datetime | None) -> None:
    reset = max(reset or now() + DEFAULT_WAIT, now() + SHORTEST_WAIT)
    facts.put(session, f"quota:{vendor}", reset.isoformat())
