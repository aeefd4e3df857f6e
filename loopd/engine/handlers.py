"""The one function that does a claimed job, and what follows when a job goes wrong."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from loopd.clock import now
from loopd.config.policy import built_in
from loopd.engine import attempt, housekeeping
from loopd.engine.apply import destinations as apply
from loopd.engine.apply import pull_request
from loopd.engine.detect import tick as detect
from loopd.engine.gate import approvals
from loopd.engine.state import jobs, notices, runs
from loopd.engine.state.jobs import Claim, Interrupted, Wait
from loopd.errors import LoopdError, Unavailable
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store.tables import Run
from loopd.text import one_line, scrub

log = logging.getLogger("loopd")

MAX_CRASHES = 25
MAX_BUGS = 3
MAX_BACKOFF = 300


class Handler(NamedTuple):
    do: Callable[[Claim], None]
    lane: str
    """Each lane has its own threads, so that busy agents never delay a landing or a message."""


def _admit(claim: Claim) -> None:
    with claim.commit() as session:
        runs.admit(session, claim.engine.config(session), claim.job.subject)


HANDLERS = {
    "tick": Handler(detect.tick, "detect"),
    "attempt": Handler(attempt.attempt, "work"),
    "apply": Handler(apply.apply, "apply"),
    "watch": Handler(pull_request.watch, "apply"),
    "admit": Handler(_admit, "clerk"),
    "timer": Handler(approvals.timer, "clerk"),
    "housekeeping": Handler(housekeeping.daily, "clerk"),
}


def perform(claim: Claim, handler: Handler) -> None:
    """Raises only if the database will not take the news of a failure; the lease then runs out."""
    try:
        try:
            if claim.job.crashes > MAX_CRASHES and claim.job.kind in ("tick", "attempt"):
                raise LoopdError(f"loopd died {claim.job.crashes} times while doing this.")
            handler.do(claim)
        except Exception as error:
            _recover(claim, error)
    except Interrupted:
        log.info("%s %s was taken away", claim.job.kind, claim.job.subject)


def _recover(claim: Claim, error: Exception) -> None:
    is_bug = not isinstance(error, LoopdError | OSError | Wait | Interrupted)
    cause = scrub(f"loopd has a fault: {error!r}" if is_bug else str(error))
    if not isinstance(error, Wait | Interrupted):
        said, trace = one_line(mask_secrets(cause, built_in())), error if is_bug else None
        log.warning("%s %s: %s", claim.job.kind, claim.job.subject, said, exc_info=trace)
    with claim.transaction() as session:
        job, config = claim.job, claim.engine.config(session)
        cause = mask_secrets(cause, config.policy)
        run = session.get(Run, job.subject) if job.kind in runs.JOBS else None
        passing = isinstance(error, Unavailable | OSError) or (is_bug and job.failures < MAX_BUGS)
        asked = error.retry_after if isinstance(error, Unavailable) else 0
        retry = now() + timedelta(seconds=max(min(2 ** min(job.failures, 10), MAX_BACKOFF), asked))
        if isinstance(error, Interrupted):
            jobs.enqueue(session, job.kind, job.subject)
            if run:
                runs.move(session, run, "queued")
        elif job.kind == "tick":
            detect.fail(session, config, job.subject, cause)
        elif run is None:
            jobs.enqueue(session, job.kind, job.subject, at=error.until if isinstance(error, Wait) else retry)
        elif isinstance(error, Wait):
            runs.wait(session, run, cause, error.until)
        elif passing:
            runs.wait(session, run, f"{cause}\n{runs.RETRYING}", retry)
            if job.failures >= MAX_BUGS:
                notices.trouble(session, config, run.loop, "run", f"Run {run.id} is stuck. {cause}", run.id)
        else:
            runs.end(session, config, run, "failed", cause)
        claim.finish(session, job.failures + (not isinstance(error, Wait | Interrupted)))
