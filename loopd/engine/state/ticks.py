"""Recording that a loop came due: to be run, or skipped, or missed."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import takewhile

from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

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
SKEW = timedelta(minutes=1)
"""How far another node's clock may be ahead, and its ticks still count as this one's."""


def record_due(engine: Engine, names: Iterable[str]) -> None:
    """Record every tick that has come due since the last. After downtime, only the latest is run."""
    with engine.db.write() as session:
        config = engine.config(session)
        moment = now()
        named = select(LoopState).where(col(LoopState.name).in_(list(names)))
        gaps = {}
        for state in session.exec(named).all():
            gap = _catch_up(session, config, state, moment)
            if gap and not config.loop(state.name).worker and not state.paused:
                gaps[state.name] = gap
        _tell_of_gaps(session, config, gaps)


def fire(engine: Engine, name: str, actor: str, only: str = "") -> Tick:
    """A tick that a person asked for. `only` is the key of the one finding that it may change."""
    with engine.db.write() as session:
        config = engine.config(session)
        config.loop(name)
        if held := holds.reason(session, config, name):
            raise Refused(held)
        audit.record(session, "tick.asked", actor=actor, loop=name)
        tick = _not_begun(session, name, only) or _record(session, name, now(), why_skipped=None)
        tick.only = only
        tick.asked_by = sorted({*tick.asked_by, actor})
        return tick


def wake(engine: Engine, name: str) -> None:
    """A tick that a hook asked for. Nothing is written if the loop is held, or a tick waits already."""
    with engine.db.write() as session:
        if not holds.reason(session, engine.config(session), name) and not _not_begun(session, name):
            audit.record(session, "tick.asked", actor="hook", loop=name)
            _record(session, name, now(), why_skipped=None)


def again(session: Session, name: str) -> None:
    """For a job that is under way: a tick in place of one that failed."""
    state = session.get(LoopState, name)
    if state and state.tick_trouble and not pending(session, name):
        tick = Tick(loop=name, due=now())
        session.add(tick)
        audit.record(session, "tick.queued", loop=name, due=tick.due, detail="Another try.")


def _not_begun(session: Session, name: str, only: str = "") -> Tick | None:
    """A detector that has begun may have missed what it is now wanted for."""
    begun = 1 if jobs.is_under_way(session, name, "tick") else 0
    waiting = session.exec(_queued(name)).all()[begun:]
    return next((tick for tick in waiting if tick.only == only), None)


def pending(session: Session, name: str) -> Tick | None:
    """The tick that is under way, or is next."""
    return session.exec(_queued(name)).first()


def _queued(name: str) -> SelectOfScalar[Tick]:
    return select(Tick).where(Tick.state == "queued", Tick.loop == name).order_by(col(Tick.id))


def bring_back(session: Session, state: LoopState, moment: datetime) -> None:
    """Free the due times that a clock which was ahead has used up. The audit log keeps them as they were."""
    state.accounted = min(state.accounted, moment)
    ahead = select(Tick).where(Tick.loop == state.name, Tick.due > moment).order_by(col(Tick.due).desc())
    early = session.exec(ahead).all()
    if not early or early[0].due <= moment + SKEW:
        return
    for place, tick in enumerate(early, start=1):
        if tick.state == "missed":
            session.delete(tick)
        else:
            tick.due = moment - timedelta(microseconds=place)
    audit.record(session, "tick.redated", loop=state.name, ticks=len(early))


def _catch_up(session: Session, config: Config, state: LoopState, moment: datetime) -> str:
    """Says which ticks were missed, if any were."""
    loop = config.loops.get(state.name)
    if not loop or not loop.schedule:
        return ""
    bring_back(session, state, moment)
    due = _due_between(loop.schedule, config.zone(loop), state.accounted, moment)
    if not due:
        return ""
    *missed, latest = due
    gap = _record_missed(session, state, missed) if missed else ""
    state.accounted = latest
    _record(session, state.name, latest, _why_skipped(session, config, state.name, latest))
    return gap


def _due_between(text: str, zone: str, after: datetime, until: datetime) -> list[datetime]:
    """The latest due times in a span. It looks back in steps, since the span may hold millions."""
    starts = [max(after, until - step) for step in LOOK_BACK]
    for start in [*starts, after]:
        times = schedule.due_times(text, zone, start)
        due = list(takewhile(lambda moment: moment <= until, times))
        if start == after or len(due) > MISSED_ROWS:
            break
    return due[-MISSED_ROWS - 1 :]


def _record(session: Session, name: str, due: datetime, why_skipped: str | None) -> Tick:
    # A clock that is a little behind can bring a due time round again.
    if known := session.exec(select(Tick).where(Tick.loop == name, Tick.due == due)).first():
        return known
    tick = Tick(loop=name, due=due)
    if why_skipped:
        tick.state = "skipped"
        tick.detail = why_skipped
    else:
        jobs.enqueue(session, "tick", name, name)
    session.add(tick)
    audit.record(session, f"tick.{tick.state}", loop=name, due=due, detail=tick.detail)
    return tick


def _why_skipped(session: Session, config: Config, name: str, due: datetime) -> str | None:
    if held := holds.reason(session, config, name):
        return held
    last = pending(session, name)
    if last is None:
        return None
    unfinished = f"The tick of {last.due:%Y-%m-%d %H:%M:%S} UTC has not finished."
    if due - last.due > STALLED:
        notices.trouble(session, config, name, "tick", unfinished)
    return unfinished


def _record_missed(session: Session, state: LoopState, missed: list[datetime]) -> str:
    name = state.name
    since = state.accounted
    span = f"after {since:%Y-%m-%d %H:%M:%S} up to {missed[-1]:%Y-%m-%d %H:%M:%S} UTC"
    detail = f"loopd was down for every tick {span}."
    recorded = set(session.exec(select(Tick.due).where(Tick.loop == name, Tick.due > since)))
    for due in missed:
        if due not in recorded:
            session.add(Tick(loop=name, due=due, state="missed", detail=detail))
    audit.record(session, "tick.missed", loop=name, due=missed[-1], after=since, detail=detail)
    return detail


def _tell_of_gaps(session: Session, config: Config, gaps: dict[str, str]) -> None:
    """One downtime is one message in each channel."""
    by_channel = defaultdict(list)
    for name in sorted(gaps):
        by_channel[config.loop(name).channel].append(name)
    for names in by_channel.values():
        lines = [f"{name}: {gaps[name]} It catches up once now." for name in names]
        notices.send(session, config, f"{', '.join(names)} stopped ticking", "\n".join(lines), loop=names[0])
