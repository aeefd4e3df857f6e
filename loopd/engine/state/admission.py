"""Starting runs for the findings that want one, as far as the limits allow."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import true
from sqlmodel import Session, col, func, or_, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.state import budgets, findings, holds, jobs, pulls, runs
from loopd.engine.state.jobs import Claim
from loopd.store.tables import Finding, Run
from loopd.store.words import LIVE

# After this many runs in a row have failed for a cause outside the change, such as a bad key,
# the other findings are spared it for a while.
FAILURES_IN_A_ROW = 3
SPARED_FOR = timedelta(hours=1)


class Room(NamedTuple):
    runs: int
    """How many may start now."""
    then: str
    """What further findings wait for."""
    more_at: datetime | None = None
    """None if more room comes when a run ends."""


def admit_job(claim: Claim) -> None:
    with claim.commit() as session:
        admit(session, claim.engine.config(session), claim.job.subject)


def admit(session: Session, config: Config, name: str, only: str = "") -> str:
    """Says what kept the other findings back, if anything did. `only` is a finding's key."""
    loop = config.loops.get(name)
    if not loop or loop.is_monitor or holds.reason(session, config, name):
        return ""
    if not findings.loops_wanting_a_run(session, [name]):
        return ""
    _wake_after_cooldown(session, name)
    troubled = runs.troubled_repos(session, name)
    is_busy = select(Run.id).where(Run.id == Finding.last_run, col(Run.state).in_(LIVE)).exists()
    ready = findings.wanting_a_run(name).where(
        col(Finding.repo).in_([repo for repo in loop.places if repo not in troubled]),
        or_(col(Finding.not_before).is_(None), col(Finding.not_before) <= now()),
        ~is_busy,
        ~pulls.IS_TAKEN_OVER,
        col(Finding.key) == only if only else true(),
    )
    # Its pull request already has a place among the open runs.
    for finding in session.exec(ready.where(pulls.HAS_ONE_OPEN)).all():
        if budgets.runs_left(session, config, name) > 0 and not _spared_until(session, name):
            runs.start(session, config, finding)
    free = room(session, config, name)
    first = session.exec(ready.order_by(col(Finding.id)).limit(free.runs + 1)).all()
    for finding in first[: free.runs]:
        runs.start(session, config, finding)
    if len(first) <= free.runs:
        return ""
    if free.more_at:
        jobs.enqueue(session, "admit", name, name, free.more_at)
    return f"Some findings wait for {free.then}."


def room(session: Session, config: Config, name: str) -> Room:
    if spared_until := _spared_until(session, name):
        return Room(0, "the cause of the last runs' failures to be fixed", spared_until)
    open_runs = session.exec(select(func.count()).where(col(Run.open), Run.loop == name)).one()
    may_be_open = max(config.loop(name).limits.open_runs - open_runs, 0)
    left_today = max(budgets.runs_left(session, config, name), 0)
    if left_today < may_be_open or left_today == 0:
        return Room(left_today, "room under limits.runs_per_day", budgets.tomorrow(config))
    return Room(may_be_open, "room under limits.open_runs")


def _spared_until(session: Session, name: str) -> datetime | None:
    newest_first = select(Run).where(Run.loop == name).order_by(col(Run.created).desc())
    latest = session.exec(newest_first.limit(FAILURES_IN_A_ROW)).all()
    failed_at = [run.ended for run in latest if run.ended and run.failed_outside]
    if len(failed_at) < FAILURES_IN_A_ROW:
        return None
    until = max(failed_at) + SPARED_FOR
    return until if until > now() else None


def _wake_after_cooldown(session: Session, name: str) -> None:
    cooling = findings.wanting_a_run(name).where(col(Finding.not_before) > now())
    first = session.exec(cooling.order_by(col(Finding.not_before)).limit(1)).first()
    if first and first.not_before:
        jobs.enqueue(session, "admit", name, name, first.not_before)
