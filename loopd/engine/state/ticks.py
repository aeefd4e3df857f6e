"""Recording that a loop came due: to be run, or skipped, or missed."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import takewhile

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config import schedule
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.state import holds, jobs, notices
from loopd.errors import Refused
from loopd.store import audit
from loopd.store.tables import LoopState, Tick

MISSED_ROWS = 1000
LOOK_BACK = (timedelta(hours=1), timedelta(days=2), timedelta(days=60))
STALLED = timedelta(hours=1)


def record_due(engine: Engine, names: Iterable[str]) -> None:
    """Record every tick that has come due since the last. After downtime, only the latest is run."""
    with engine.db.write() as session:
        config, moment = engine.config(session), now()
        for state in session.exec(select(LoopState).where(col(LoopState.name).in_(list(names)))).all():
            loop = config.loops.get(state.name)
            if not loop or not loop.schedule:
                continue
            # Only a clock that has been set back puts this in the future.
            state.accounted = min(state.accounted, moment)
            if due := _due_since(loop.schedule, config.zone(loop), state.accounted, moment):
                _record_missed(session, config, state, due[:-1])
                state.accounted = due[-1]
                _record(session, config, state.name, due[-1])


def _due_since(text: str, zone: str, after: datetime, until: datetime) -> list[datetime]:
    """The latest due times in a span. It looks back in steps, since the span may hold millions."""
    for start in (*(max(after, until - step) for step in LOOK_BACK), after):
        due = list(takewhile(until.__ge__, schedule.due_times(text, zone, start)))
        if start == after or len(due) > MISSED_ROWS:
            break
    return due[-MISSED_ROWS - 1 :]


def fire(engine: Engine, name: str, actor: str) -> Tick:
    """A tick that a person asked for."""
    with engine.db.write() as session:
        config = engine.config(session)
        config.loop(name)
        if reason := holds.reason(session, config, name):
            raise Refused(reason)
        audit.record(session, "tick.asked", actor=actor, loop=name)
        return pending(session, name) or _record(session, config, name, now())


def pending(session: Session, name: str) -> Tick | None:
    """A loop has at most one: the rest are skipped."""
    return session.exec(select(Tick).where(Tick.state == "queued", Tick.loop == name)).first()


def _record(session: Session, config: Config, name: str, due: datetime) -> Tick:
    reason = holds.reason(session, config, name)
    if not reason and (last := pending(session, name)):
        reason = f"The tick of {last.due:%Y-%m-%d %H:%M:%S} UTC has not finished."
        if due - last.due > STALLED:
            notices.trouble(session, config, name, "tick", reason)
    # A clock that was set back can bring a due time round again.
    tick = session.exec(select(Tick).where(Tick.loop == name, Tick.due == due)).first()
    if tick is None:
        tick = Tick(loop=name, due=due, state="skipped" if reason else "queued", detail=reason or "")
        session.add(tick)
        audit.record(session, f"tick.{tick.state}", loop=name, due=due, detail=tick.detail)
        if not reason:
            jobs.enqueue(session, "tick", name, name)
    return tick


def _record_missed(session: Session, config: Config, state: LoopState, missed: list[datetime]) -> None:
    if not missed:
        return
    taken = set(session.exec(select(Tick.due).where(Tick.loop == state.name, Tick.due > state.accounted)))
    span = f"after {state.accounted:%Y-%m-%d %H:%M:%S} up to {missed[-1]:%Y-%m-%d %H:%M:%S} UTC"
    detail = f"loopd was down for every tick {span}."
    session.add_all(
        Tick(loop=state.name, due=due, state="missed", detail=detail) for due in missed if due not in taken
    )
    audit.record(
        session, "tick.missed", loop=state.name, due=missed[-1], after=state.accounted, detail=detail
    )
    if not config.loop(state.name).worker and not state.paused:
        text = f"{detail} It catches up once now."
        notices.send(session, config, f"{state.name} stopped ticking", text, loop=state.name)
