"""Where a run may go from where it is. Every change of a run's state or stage goes through here.

A live run is at a stage, and there it is queued (its job is due), running, or waiting (see `WaitReason`).
"""

from typing import NamedTuple

from sqlmodel import Session

from loopd.clock import now
from loopd.store import audit
from loopd.store.tables import Run
from loopd.store.words import ENDED, Ending, JobKind, LiveState, Stage, WaitReason
from loopd.text import clip, scrub

MAX_DETAIL = 4000


class Exits(NamedTuple):
    job: JobKind | None = None
    """The job that takes the run on from here."""
    stages: tuple[Stage, ...] = ()
    endings: tuple[Ending, ...] = ()


# A run may wait for a person, and so be rejected or expire, at any stage that spends money.
_UNLANDED: tuple[Ending, ...] = ("rejected", "expired", "failed", "cancelled")

TRANSITIONS: dict[Stage | Ending, Exits] = {
    "work": Exits(
        job="attempt",
        stages=("verify", "recheck", "gate", "apply"),
        endings=("unchanged", *_UNLANDED),
    ),
    "replay": Exits(
        job="attempt",
        stages=("verify", "work"),
        endings=("unchanged", *_UNLANDED),
    ),
    "verify": Exits(
        job="attempt",
        stages=("work", "replay", "recheck", "gate", "apply"),
        endings=_UNLANDED,
    ),
    "recheck": Exits(
        job="attempt",
        stages=("work", "replay", "verify", "gate", "apply"),
        endings=_UNLANDED,
    ),
    "gate": Exits(
        job="apply",
        stages=("work", "replay", "recheck", "apply"),
        endings=("applied", *_UNLANDED),
    ),
    "apply": Exits(
        job="apply",
        stages=("replay", "recheck", "gate"),
        endings=("applied", "failed", "cancelled"),
    ),
    # Its pull request may get objections, come to conflict, or be due for its merge.
    "applied": Exits(stages=("work", "replay", "apply")),
    "unchanged": Exits(),
    "rejected": Exits(),
    "cancelled": Exits(),
    # A retry goes on from the work that it holds.
    "expired": Exits(stages=("work", "replay", "verify", "recheck")),
    "failed": Exits(stages=("work", "replay", "verify", "recheck", "gate", "apply")),
}

# Once a run has a pull request, what becomes of that ends the run, wherever it is.
BY_PULL_REQUEST: tuple[Ending, ...] = ("applied", "rejected", "cancelled")
# While that is open, a person's request there starts another round, however the last one ended.
BY_REQUEST: tuple[Stage, ...] = ("work",)


class NotAllowed(Exception):
    """A fault in loopd: the table has no such transition."""


def position(run: Run) -> Stage | Ending:
    return run.state if run.state in ENDED else run.stage


def move(
    session: Session,
    run: Run,
    state: LiveState,
    stage: Stage,
    detail: str = "",
    waits_for: WaitReason | None = None,
) -> None:
    here = position(run)
    allowed = TRANSITIONS[here].stages
    if run.state in ENDED and run.pull_request == "open":
        allowed += BY_REQUEST
    if stage != here and stage not in allowed:
        raise NotAllowed(f"Run {run.id} cannot go from {here} to {stage}.")
    detail = clip(scrub(detail), MAX_DETAIL)
    is_new = (state, stage, detail) != (run.state, run.stage, run.detail)
    run.state = state
    run.stage = stage
    run.detail = detail
    run.waits_for = waits_for
    run.ended = None
    run.open = True
    if is_new:
        why = {"waits_for": waits_for} if waits_for else {}
        audit.record(session, f"run.{state}", loop=run.loop, run=run.id, stage=stage, detail=detail, **why)


def end(session: Session, run: Run, ending: Ending, detail: str, actor: str) -> None:
    here = position(run)
    allowed = TRANSITIONS[here].endings + (BY_PULL_REQUEST if run.pull_request else ())
    if ending not in allowed:
        raise NotAllowed(f"Run {run.id} cannot go from {here} to {ending}.")
    run.state = ending
    run.detail = clip(scrub(detail), MAX_DETAIL)
    run.waits_for = None
    run.ended = now()
    run.open = run.pull_request == "open"
    audit.record(
        session, f"run.{ending}", actor=actor, loop=run.loop, run=run.id, detail=run.detail, result=run.result
    )
