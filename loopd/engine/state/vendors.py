"""Which model vendors are not worth calling, and until when.

Every loop and node shares this, so only one call finds out.
"""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple, get_args

from sqlmodel import Session

from loopd.clock import now
from loopd.store import facts

Cause = Literal["quota", "outage"]

# For a vendor that does not say when to come back.
DEFAULT_WAITS: dict[Cause, timedelta] = {
    "quota": timedelta(minutes=15),
    "outage": timedelta(seconds=15),
}
SHORTEST_WAIT = timedelta(seconds=5)


class Downtime(NamedTuple):
    until: datetime
    cause: Cause
    detail: str
    """What the last call met."""


def downtime(session: Session, vendor: str) -> Downtime | None:
    """None if the vendor may be called now."""
    for cause in get_args(Cause):
        stored = facts.get(session, f"{cause}:{vendor}")
        if stored and datetime.fromisoformat(stored) > now():
            detail = facts.get(session, f"downtime:{vendor}", "")
            return Downtime(datetime.fromisoformat(stored), cause, detail)
    return None


def note_down(session: Session, vendor: str, cause: Cause, detail: str, until: datetime | None) -> None:
    until = max(until or now() + DEFAULT_WAITS[cause], now() + SHORTEST_WAIT)
    facts.put(session, f"{cause}:{vendor}", until.isoformat())
    facts.put(session, f"downtime:{vendor}", detail)
