"""What people tell the engine to do, short of deciding an approval."""

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.engine.context import Engine
from loopd.engine.state import holds, jobs, notices, runs
from loopd.errors import LoopdError, Refused
from loopd.store import audit, facts
from loopd.store.tables import LIVE, Approval, Finding, Job, LoopState, Run
from loopd.text import one_line


def find_run(session: Session, given: str) -> Run:
    """A run, by its own id or by one of its approvals'."""
    given = one_line(given, 40)
    approval = session.get(Approval, given)
    if run := session.get(Run, approval.run_id if approval else given):
        return run
    raise LoopdError(f"There is no run {given}. `loopd runs` lists them.")


def set_paused(engine: Engine, loop: str | None, paused: bool, actor: str) -> str:
    """Pause or resume one loop, or all. A stage that is under way finishes; nothing new starts or lands."""
    with engine.db.write() as session:
        config, word = engine.config(session), "paused" if paused else "resumed"
        if loop:
            config.loop(loop)
            session.get_one(LoopState, loop).paused = paused
            session.flush()
        else:
            facts.put(session, "paused", paused)
        audit.record(session, f"loop.{word}", actor=actor, loop=loop or "")
        notices.send(session, config, f"{actor} {word} {loop or 'all loops'}", loop=loop or "")
        jobs.release_held(session)
        message = f"{word.capitalize()} {loop or 'all loops'}."
        if paused:
            return message
        if loop:
            return f"{message} {holds.reason(session, config, loop) or ''}".strip()
        still = session.exec(select(LoopState.name).where(col(LoopState.paused))).all()
        return f"{message} Still paused by name: {', '.join(still)}." if still else message


def cancel(engine: Engine, run_id: str, actor: str) -> Run:
    with engine.db.write() as session:
        run = find_run(session, run_id)
        if run.state not in LIVE:
            raise Refused(f"Run {run.id} has already ended: {run.state}.")
        job = session.exec(select(Job).where(Job.subject == run.id, col(Job.lease).is_not(None))).first()
        if run.intent and job and not jobs.is_abandoned(job.holder, job.lease_until):
            raise Refused(f"Run {run.id} is being applied at this moment. Wait for it to end.")
        doubt = " Its effect had begun, and may have happened." if run.intent else ""
        runs.cancel(session, engine.config(session), run, f"Cancelled by {actor}.{doubt}", actor)
    return run


def retry(engine: Engine, run_id: str, actor: str) -> Run | None:
    """A new run for an ended run's finding, under today's loop. None if the finding has closed."""
    with engine.db.write() as session:
        config, run = engine.config(session), find_run(session, run_id)
        finding = session.get_one(Finding, run.finding_id)
        if live := runs.live_run(session, finding):
            raise Refused(f"Run {live.id} is still at work on this finding. Cancel it first.")
        if held := holds.reason(session, config, run.loop):
            raise Refused(held)
        loop = config.loop(run.loop)
        if not loop.worker:
            raise Refused(f"{run.loop} no longer has a worker.")
        finding.quiet = False
        runs.record(session, run, "run.retried", actor=actor)
        if finding.state == "closed" and loop.detect:
            return None
        finding.state, finding.closed, finding.opened = "open", None, now()
        return runs.start(session, config, finding, actor)
