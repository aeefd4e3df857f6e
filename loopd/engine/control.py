"""What people tell the engine to do, short of deciding an approval."""

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.state import holds, jobs, notices, retries, runs
from loopd.errors import Refused
from loopd.store import audit, facts
from loopd.store.tables import Finding, LoopState, Run
from loopd.store.words import LIVE


def set_paused(engine: Engine, loop: str | None, paused: bool, actor: str) -> str:
    """Pause or resume one loop, or all. A stage that is under way finishes; nothing new starts or lands."""
    verb = "paused" if paused else "resumed"
    what = loop or "all loops"
    with engine.db.write() as session:
        config = engine.config(session)
        if loop:
            config.loop(loop)
            _set_loop_paused(session.get_one(LoopState, loop), paused)
            session.flush()
        else:
            facts.put(session, "paused", paused)
        audit.record(session, f"loop.{verb}", actor=actor, loop=loop or "")
        notices.send(session, config, f"{actor} {verb} {what}", loop=loop or "")
        jobs.release_held(session)
        if not paused:
            runs.admit_waiting(session, [loop] if loop else config.loops)
        caveat = "" if paused else _still_held(session, config, loop)
    return f"{verb.capitalize()} {what}. {caveat}".strip()


def _set_loop_paused(state: LoopState, paused: bool) -> None:
    state.paused = paused
    state.paused_why = ""
    if not paused:
        state.resumed = now()


def _still_held(session: Session, config: Config, loop: str | None) -> str:
    if loop:
        return holds.reason(session, config, loop) or ""
    names = session.exec(select(LoopState.name).where(col(LoopState.paused))).all()
    return f"Still paused by name: {', '.join(names)}." if names else ""


def cancel(engine: Engine, run_id: str, actor: str) -> Run:
    with engine.db.write() as session:
        run = runs.find(session, run_id)
        if run.state not in LIVE:
            raise Refused(f"Run {run.id} has already ended: {run.state}.")
        stop_run(session, engine.config(session), run, f"Cancelled by {actor}.", actor)
    return run


def stop_run(session: Session, config: Config, run: Run, detail: str, actor: str) -> None:
    if run.intent:
        if jobs.is_under_way(session, run.id, "apply"):
            raise Refused(f"Run {run.id} is being applied at this moment. Wait for it to end.")
        detail += " Its effect had begun, and may have happened."
    runs.cancel(session, config, run, detail, actor)


def retry(engine: Engine, run_id: str, actor: str) -> Run | None:
    """Another try for an ended run's finding, under today's loop. None if the finding has closed."""
    with engine.db.write() as session:
        config = engine.config(session)
        run = runs.find(session, run_id)
        finding = session.get_one(Finding, run.finding_id)
        if live := runs.live_run(session, finding):
            raise Refused(f"Run {live.id} is still at work on this finding. Cancel it first.")
        if held := holds.reason(session, config, run.loop):
            raise Refused(held)
        if config.loop(run.loop).is_monitor:
            raise Refused(f"{run.loop} no longer has a worker.")
        return retries.retry(session, config, run, actor)
