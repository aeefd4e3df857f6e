"""What follows when a job does not finish: it is put back, waits, backs off, or fails."""

import logging
from datetime import datetime, timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.policy import built_in
from loopd.engine.detect import tick
from loopd.engine.state import findings, jobs, notices, pulls, retries, runs
from loopd.engine.state.jobs import QUIET_FAILURES, Claim, Interrupted, Setback, Wait
from loopd.errors import LoopdError, Unavailable
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store import facts
from loopd.store.tables import Job, Run
from loopd.text import one_line, scrub

log = logging.getLogger("loopd")

MAX_BACKOFF = 300
LONG_WAIT = timedelta(hours=1)
_POLLING = ("watch", "follow")


def recover(claim: Claim, error: Exception) -> None:
    if isinstance(error, Interrupted):
        _put_back(claim)
    elif isinstance(error, Wait):
        _wait(claim, error)
    else:
        _handle_failure(claim, error)


def note_success(claim: Claim) -> None:
    """The loop's other findings may have been waiting for this run to get through."""
    job = claim.job
    if job.kind in _POLLING and job.failures > QUIET_FAILURES:
        with claim.engine.db.write() as session:
            pulls.end_outage(session, claim.engine.config(session), job.loop)
    if job.kind not in runs.JOBS:
        return
    with claim.engine.db.read() as session:
        others_wait = findings.loops_wanting_a_run(session, [job.loop])
    if job.failures or others_wait:
        with claim.engine.db.write() as session:
            runs.look_past_trouble(session, claim.engine.config(session), job.loop)


def _put_back(claim: Claim) -> None:
    job = claim.job
    with claim.transaction() as session:
        if run := _run_of(session, job):
            runs.schedule(session, run, run.stage)
        jobs.enqueue(session, job.kind, job.subject)
        claim.finish(session, job.failures)


def _wait(claim: Claim, wait: Wait) -> None:
    job = claim.job
    failures = job.failures
    if isinstance(wait, Setback):
        failures += 1
    with claim.transaction() as session:
        config = claim.engine.config(session)
        run = _run_of(session, job)
        cause = mask_secrets(str(wait), config.policy)
        if job.kind == "tick":
            tick.fail(session, config, job.subject, cause, wait)
        elif run is None:
            jobs.enqueue(session, job.kind, job.subject, at=wait.until)
        elif wait.reason == "budget" or not _takes_up_edit(session, config, job, run):
            runs.wait(session, run, run.stage, wait.reason, cause, wait.until)
            _tell_of_long_wait(session, config, run, wait.until)
            _tell_if_stuck(session, config, run, cause, failures, wait.service)
        claim.finish(session, failures)


def _tell_of_long_wait(session: Session, config: Config, run: Run, until: datetime) -> None:
    """Once for the loop, however many of its runs wait."""
    fact = f"long-wait:{run.loop}"
    told_until = datetime.fromisoformat(facts.get(session, fact, jobs.AT_ONCE.isoformat()))
    if until - now() > LONG_WAIT and told_until <= now():
        facts.put(session, fact, until.isoformat())
        title = f"{run.loop} waits until {until:%Y-%m-%d %H:%M %Z}"
        notices.send(session, config, title, f"{run.detail} Its work is kept.", loop=run.loop, run=run.id)


def _handle_failure(claim: Claim, error: Exception) -> None:
    job = claim.job
    is_bug = not isinstance(error, LoopdError | OSError)
    cause = scrub(f"loopd has a fault: {error!r}" if is_bug else str(error))
    may_pass = isinstance(error, Unavailable | OSError) or (is_bug and job.failures < QUIET_FAILURES)
    is_logged = False
    try:
        is_logged = _settle_failure(claim, error, cause, may_pass)
    finally:
        # No audit entry holds a bug's traceback.
        if is_bug or not is_logged:
            line = one_line(mask_secrets(cause, built_in()))
            log.warning("%s %s: %s", job.kind, job.subject, line, exc_info=error if is_bug else None)


def _settle_failure(claim: Claim, error: Exception, cause: str, may_pass: bool) -> bool:
    """Gives whether the log has the cause by now, as it has every audit entry."""
    job = claim.job
    service = error.service if isinstance(error, Unavailable) else ""
    is_logged = True
    with claim.transaction() as session:
        config = claim.engine.config(session)
        cause = mask_secrets(cause, config.policy)
        run = _run_of(session, job)
        if job.kind == "tick":
            tick.fail(session, config, job.subject, cause, error)
        elif run is None:
            jobs.enqueue(session, job.kind, job.subject, at=_next_try(job, error))
            # The outbox tells of Slack's outages itself.
            is_logged = job.kind == "outbox" and isinstance(error, Unavailable)
            if job.kind in _POLLING and (job.failures >= QUIET_FAILURES or not may_pass):
                _tell_of_polling(session, config, job.loop, cause, service)
        elif _takes_up_edit(session, config, job, run):
            log.info("Run %s goes on under its edited loop", run.id)
            is_logged = False
        elif may_pass:
            detail = f"{cause}\nloopd will try again."
            runs.wait(session, run, run.stage, "trouble", detail, _next_try(job, error))
            _tell_if_stuck(session, config, run, cause, job.failures + 1, service)
        else:
            run.failed_outside = True
            runs.end(session, config, run, "failed", cause)
        claim.finish(session, job.failures + 1)
    return is_logged


def _takes_up_edit(session: Session, config: Config, job: Job, run: Run) -> bool:
    """The edit may be the cure, such as a mended `setup` or a new fallback."""
    return job.kind == "attempt" and retries.take_up_edit(session, config, run)


def _tell_of_polling(session: Session, config: Config, loop: str, cause: str, service: str) -> None:
    if service:
        pulls.tell_of_outage(session, config, loop, cause, service)
    else:
        pulls.tell_of_trouble(session, config, loop, cause)


def _tell_if_stuck(
    session: Session, config: Config, run: Run, cause: str, failures: int, service: str
) -> None:
    if failures > QUIET_FAILURES:
        notices.trouble(session, config, run.loop, "run", f"Run {run.id} is stuck. {cause}", run.id, service)


def _next_try(job: Job, error: Exception) -> datetime:
    seconds: float = min(2 ** min(job.failures, 10), MAX_BACKOFF)
    if isinstance(error, Unavailable):
        seconds = max(seconds, error.retry_after)
    return now() + timedelta(seconds=seconds)


def _run_of(session: Session, job: Job) -> Run | None:
    return session.get(Run, job.subject) if job.kind in runs.JOBS else None
