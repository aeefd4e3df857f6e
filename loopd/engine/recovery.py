"""What follows when a job does not finish: it is put back, waits, backs off, or fails."""

import logging
from datetime import datetime, timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.policy import built_in
from loopd.engine.detect import tick
from loopd.engine.state import jobs, notices, runs
from loopd.engine.state.jobs import Claim, Interrupted, Wait
from loopd.errors import LoopdError, Unavailable
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store.tables import Job, Run
from loopd.text import one_line, scrub

log = logging.getLogger("loopd")

QUIET_FAILURES = 3
"""How often a job may fail in a row before people hear of it, or loopd gives up on its own fault."""
MAX_BACKOFF = 300


def recover(claim: Claim, error: Exception) -> None:
    if isinstance(error, Interrupted):
        _put_back(claim)
    elif isinstance(error, Wait):
        _wait(claim, error)
    else:
        _handle_failure(claim, error)


def _put_back(claim: Claim) -> None:
    job = claim.job
    with claim.transaction() as session:
        if run := _run_of(session, job):
            runs.schedule(session, run, run.stage)
        jobs.enqueue(session, job.kind, job.subject)
        claim.finish(session, job.failures)


def _wait(claim: Claim, wait: Wait) -> None:
    job = claim.job
    with claim.transaction() as session:
        if run := _run_of(session, job):
            runs.wait(session, run, run.stage, wait.reason, str(wait), wait.until)
        else:
            jobs.enqueue(session, job.kind, job.subject, at=wait.until)
        claim.finish(session, job.failures)


def _handle_failure(claim: Claim, error: Exception) -> None:
    job = claim.job
    is_bug = not isinstance(error, LoopdError | OSError)
    cause = scrub(f"loopd has a fault: {error!r}" if is_bug else str(error))
    logged = one_line(mask_secrets(cause, built_in()))
    log.warning("%s %s: %s", job.kind, job.subject, logged, exc_info=error if is_bug else None)
    may_pass = isinstance(error, Unavailable | OSError) or (is_bug and job.failures < QUIET_FAILURES)

    with claim.transaction() as session:
        config = claim.engine.config(session)
        cause = mask_secrets(cause, config.policy)
        run = _run_of(session, job)
        if job.kind == "tick":
            tick.fail(session, config, job.subject, cause)
        elif run is None:
            jobs.enqueue(session, job.kind, job.subject, at=_next_try(job, error))
        elif may_pass:
            _back_off(session, config, job, run, cause, _next_try(job, error))
        else:
            runs.end(session, config, run, "failed", cause)
        claim.finish(session, job.failures + 1)


def _back_off(session: Session, config: Config, job: Job, run: Run, cause: str, until: datetime) -> None:
    runs.wait(session, run, run.stage, "trouble", f"{cause}\nloopd will try again.", until)
    if job.failures >= QUIET_FAILURES:
        notices.trouble(session, config, run.loop, "run", f"Run {run.id} is stuck. {cause}", run.id)


def _next_try(job: Job, error: Exception) -> datetime:
    seconds: float = min(2 ** min(job.failures, 10), MAX_BACKOFF)
    if isinstance(error, Unavailable):
        seconds = max(seconds, error.retry_after)
    return now() + timedelta(seconds=seconds)


def _run_of(session: Session, job: Job) -> Run | None:
    return session.get(Run, job.subject) if job.kind in runs.JOBS else None
