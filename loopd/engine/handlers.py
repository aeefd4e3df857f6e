"""The table of job kinds, and the one function that does a claimed job."""

import logging
from collections.abc import Callable
from typing import Literal, NamedTuple

from loopd.engine import housekeeping, issue_comments, recovery
from loopd.engine.apply import destinations, status
from loopd.engine.apply.pull_requests import follow, watch
from loopd.engine.attempt import attempt
from loopd.engine.detect import tick, triage
from loopd.engine.gate import asking
from loopd.engine.state import admission
from loopd.engine.state.jobs import Claim, Interrupted
from loopd.errors import LoopdError
from loopd.store.words import JobKind

log = logging.getLogger("loopd")

MAX_CRASHES = 25

Lane = Literal["detect", "work", "apply", "forge", "clerk"]


class Handler(NamedTuple):
    do: Callable[[Claim], None]
    lane: Lane
    """Each lane has its own threads, so that busy agents never delay a landing or a message."""


# The daemon adds `outbox` and `recount`, which need Slack.
HANDLERS: dict[JobKind, Handler] = {
    "tick": Handler(tick.tick_job, "detect"),
    "attempt": Handler(attempt, "work"),
    "apply": Handler(destinations.apply, "apply"),
    "watch": Handler(watch.watch_job, "forge"),
    "follow": Handler(follow.follow_job, "forge"),
    "status": Handler(status.status_job, "forge"),
    "comment": Handler(issue_comments.comment_job, "forge"),
    "admit": Handler(admission.admit_job, "clerk"),
    "timer": Handler(asking.timer_job, "clerk"),
    "expiry": Handler(triage.expiry_job, "clerk"),
    "housekeeping": Handler(housekeeping.daily_job, "clerk"),
}


def perform(claim: Claim, handler: Handler) -> None:
    """Raises only if the database will not take the news of a failure; the lease then runs out."""
    job = claim.job
    try:
        try:
            if job.crashes > MAX_CRASHES and job.kind in ("tick", "attempt"):
                raise LoopdError(f"loopd died {job.crashes} times while doing this.")
            handler.do(claim)
        except Exception as error:
            recovery.recover(claim, error)
        else:
            recovery.note_success(claim)
    except Interrupted:
        log.info("%s %s was taken away", job.kind, job.subject)
