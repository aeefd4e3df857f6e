"""Which daemons are up."""

from datetime import datetime, timedelta

from loopd import holder
from loopd.clock import now
from loopd.engine.context import Engine
from loopd.store import facts

HEARTBEAT = timedelta(seconds=60)


def alive(engine: Engine) -> list[str]:
    with engine.db.read() as session:
        return list(_recent(facts.get(session, "nodes", {})))


def announce(engine: Engine, *, up: bool = True) -> None:
    with engine.db.write() as session:
        others = {
            name: at for name, at in _recent(facts.get(session, "nodes", {})).items() if name != holder.me()
        }
        facts.put(session, "nodes", others | ({holder.me(): now().isoformat()} if up else {}))


def _recent(seen: dict[str, str]) -> dict[str, str]:
    fresh = {name: at for name, at in seen.items() if now() - datetime.fromisoformat(at) < 3 * HEARTBEAT}
    return {name: at for name, at in fresh.items() if not holder.is_dead(name)}
