"""Which daemons are up."""

from datetime import datetime, timedelta

from sqlmodel import Session

from loopd import holder
from loopd.clock import now
from loopd.engine.context import Engine
from loopd.store import facts

HEARTBEAT = timedelta(seconds=60)


def alive(engine: Engine) -> list[str]:
    with engine.db.read() as session:
        return list(_heartbeats(session))


def announce(engine: Engine, *, up: bool = True) -> None:
    with engine.db.write() as session:
        heartbeats = _heartbeats(session)
        if up:
            heartbeats[holder.me()] = now().isoformat()
        else:
            heartbeats.pop(holder.me(), None)
        facts.put(session, "nodes", heartbeats)


def _heartbeats(session: Session) -> dict[str, str]:
    """When each daemon that is still up was last heard from."""
    recent = {}
    for name, at in facts.get(session, "nodes", {}).items():
        # One from the future was written before the clock was set back, and proves nothing.
        silence = abs(now() - datetime.fromisoformat(at))
        if silence < 3 * HEARTBEAT and not holder.is_dead(name):
            recent[name] = at
    return recent
