"""What happens next to each open finding. Health, the lists, the metrics and the pages all ask here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import Select, and_, case
from sqlmodel import Session, col, func, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.state import admission, holds, jobs, pulls, runs
from loopd.store.tables import Approval, Finding, Job, Proposal, Run
from loopd.store.words import LIVE
from loopd.text import one_line

Kind = Literal[
    # loopd will act.
    "queued",
    "working",
    "trouble",
    # A person has been asked or told.
    "monitored",
    "unrotated",
    "held",
    "asked",
    "applied",
    "taken-over",
    "unchanged",
    "failed",
    # A person said no, or let the time run out.
    "rejected",
    "cancelled",
    "expired",
    # None of these: a fault in loopd.
    "stranded",
]
FAILING: tuple[Kind, ...] = ("stranded", "failed", "trouble")
GIVEN_UP: tuple[Kind, ...] = ("unchanged", "expired")

_IS_LIVE = col(Run.state).in_(LIVE)
_KIND = case(
    (_IS_LIVE & col(Approval.id).is_not(None), "asked"),
    (_IS_LIVE & col(Job.id).is_(None), "stranded"),
    (_IS_LIVE & (col(Run.waits_for) == "hold"), "held"),
    (_IS_LIVE & (col(Job.failures) > jobs.QUIET_FAILURES), "trouble"),
    (_IS_LIVE, "working"),
    (col(Finding.is_gone), "unrotated"),
    (pulls.IS_TAKEN_OVER, "taken-over"),
    (col(Finding.quiet), "rejected"),
    (col(Finding.wanted), "queued"),
    else_=func.coalesce(Run.state, "stranded"),
).label("kind")
_BATCH = 500
_ROTATE = "It stays open until someone rotates it, and says so with `loopd dismiss ID --as rotated`."
_ALWAYS_THE_SAME: dict[Kind, str] = {
    "monitored": "It is in the loop's digest, and stays open until a fix or `loopd dismiss ID`.",
    "unrotated": f"It is gone from the files, but history holds it. {_ROTATE}",
    "taken-over": "A person has taken over its pull request, so it waits until that is merged or closed.",
}


class NextStep(NamedTuple):
    kind: Kind
    sentence: str


def _of_open_findings(*columns: Any) -> Select[Any]:
    is_its_job = and_(col(Job.subject) == Run.id, col(Job.kind).in_(runs.JOBS))
    is_its_approval = and_(col(Approval.run_id) == Run.id, col(Approval.state) == "pending")
    query: Select[Any] = Select(*columns)
    return (
        query.select_from(Finding)
        .outerjoin(Run, col(Run.id) == Finding.last_run)
        .outerjoin(Job, is_its_job)
        .outerjoin(Approval, is_its_approval)
        .where(col(Finding.state) == "open")
    )


def counts(session: Session, config: Config) -> dict[str, Counter[Kind]]:
    """How many open findings each loop has of each kind."""
    each = _of_open_findings(Finding.loop, _KIND).subquery()
    rows = session.exec(select(each.c.loop, each.c.kind, func.count()).group_by(each.c.loop, each.c.kind))
    found: dict[str, Counter[Kind]] = defaultdict(Counter)
    for loop, kind, count in rows:
        found[loop][_under_todays_loop(config, loop, kind)] += count
    return found


def first_of_kind(session: Session, config: Config, loop: str, kind: Kind) -> NextStep:
    of_kind = _of_open_findings(Finding.id).where(col(Finding.loop) == loop, _KIND.element == kind)
    finding_id = session.connection().execute(of_kind.order_by(col(Finding.id)).limit(1)).scalar()
    # It may have moved on since it was counted.
    return _by_id(session, config, [finding_id]).get(finding_id or 0, NextStep(kind, ""))


def of_findings(session: Session, config: Config, findings: Sequence[Finding]) -> dict[int, NextStep]:
    """By their ids. A closed finding has none."""
    ids = [each.id for each in findings if each.state == "open"]
    found: dict[int, NextStep] = {}
    for start in range(0, len(ids), _BATCH):
        found |= _by_id(session, config, ids[start : start + _BATCH])
    return found


def _by_id(session: Session, config: Config, ids: Sequence[int | None]) -> dict[int, NextStep]:
    query = _of_open_findings(
        Finding.id,
        Finding.loop,
        Finding.not_before,
        Finding.is_secret,
        _KIND,
        col(Run.id).label("run"),
        Run.stage,
        Run.detail,
        Run.result,
        Run.open,
        col(Job.not_before).label("due"),
        col(Approval.id).label("approval"),
        Proposal.summary,
    ).outerjoin(Proposal, col(Proposal.id) == Run.proposal_id)

    @cache
    def why_no_run(loop: str) -> str:
        return holds.reason(session, config, loop) or _waiting_for_room(session, config, loop)

    found = {}
    for row in session.connection().execute(query.where(col(Finding.id).in_(ids))):
        kind = _under_todays_loop(config, row.loop, row.kind)
        if kind == "monitored" and row.is_secret:
            sentence = f"It is in the loop's digest. {_ROTATE}"
        elif kind == "monitored" and _looks_for_unapproved(config, row.loop):
            sentence = "It has already landed, so it stays open until an approver runs `loopd dismiss ID`."
        elif kind != "queued":
            sentence = _sentence(kind, row)
        elif row.not_before and row.not_before > now():
            sentence = f"It gets a run at {_time(row.not_before)}, after limits.cooldown."
        else:
            sentence = why_no_run(row.loop)
        found[row.id] = NextStep(kind, sentence)
    return found


def _under_todays_loop(config: Config, loop: str, kind: Kind) -> Kind:
    is_monitor = loop in config.loops and config.loops[loop].is_monitor
    holds_anyway = kind in ("asked", "held", "trouble", "working", "unrotated")
    return "monitored" if is_monitor and not holds_anyway else kind


def _looks_for_unapproved(config: Config, loop: str) -> bool:
    detect = config.loops[loop].detect
    return bool(detect and detect.unapproved)


def _waiting_for_room(session: Session, config: Config, loop: str) -> str:
    if runs.troubled_repos(session, loop):
        return "It gets a run once the loop's other runs are past what they wait for."
    room = admission.room(session, config, loop)
    if room.runs:
        return "It is about to get a run."
    if room.more_at:
        return f"It waits for {room.then}, until {_time(room.more_at)}."
    return f"It waits for {room.then}: it gets a run when another ends."


def _sentence(kind: Kind, row: Any) -> str:
    detail = one_line(row.detail or "", 400)
    retry = f"`loopd retry {row.run}` tries again."
    if kind in _ALWAYS_THE_SAME:
        return _ALWAYS_THE_SAME[kind]
    match kind:
        case "asked":
            return f"A person has been asked: `loopd show {row.approval}`. {detail}"
        case "held":
            return f"Run {row.run} is held. {detail}"
        case "working" | "trouble" if row.due and row.due > now():
            return f"Run {row.run} goes on at {_time(row.due)}. {detail}"
        case "working" | "trouble":
            return f"Run {row.run} is at the stage {row.stage}."
        case "applied" if row.open:
            return f"Its pull request waits for review, or to be merged: {row.result} {detail}".strip()
        case "applied":
            then = _ROTATE if row.is_secret else "It closes when the detector no longer reports it."
            return f"It landed as {row.result}. {then}"
        case "unchanged":
            last_words = f" It said: {one_line(row.summary, 400)}" if row.summary else ""
            return f"{detail}{last_words} {retry}"
        case "failed":
            return f"Run {row.run} failed. {detail} Edit the loop, or `loopd retry {row.run}`, to try again."
        case "rejected":
            return f"{detail} loopd leaves this finding alone while it stays the same. {retry}"
        case "cancelled" | "expired":
            return f"{detail} {retry}"
    return f"Nothing will happen to it, which is a fault in loopd. Cancel run {row.run}, and retry it."


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
