"""Each loop's health and figures. It takes a few queries in all, however many loops there are."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func, select

from loopd.clock import now
from loopd.config import schedule
from loopd.config.folder import Config
from loopd.engine.state import budgets
from loopd.store import facts
from loopd.store.tables import Finding, LoopState, Run, Spend, Tick

# broken: its file is.
Health = Literal["ok", "paused", "failing", "broken"]


@dataclass(frozen=True)
class LoopStatus:
    name: str
    description: str
    health: Health
    detail: str
    schedule: str | None
    next: datetime | None
    last_tick: datetime | None
    last_result: str
    open_runs: int
    open_findings: int
    runs_today: int
    tokens_today: int


class _LastTick(NamedTuple):
    due: datetime | None = None
    state: str = ""
    detail: str = ""


def loop_statuses(session: Session, config: Config) -> list[LoopStatus]:
    all_paused = bool(facts.get(session, "paused"))
    states = {each.name: each for each in session.exec(select(LoopState))}
    open_runs = _open_runs(session)
    open_findings = _open_findings(session)
    spends = _spends_today(session, config)
    last_ticks = _last_ticks(session)
    broken = _broken_files(config)

    @cache
    def next_due(text: str, zone: str) -> datetime | None:
        return next(schedule.due_times(text, zone, now()), None)

    statuses = []
    for name, loop in sorted(config.loops.items()):
        state = states.get(name) or LoopState(name=name)
        spend = spends.get(name)
        last_tick = last_ticks.get(name, _LastTick())
        trouble = state.tick_trouble or state.run_trouble
        status = LoopStatus(
            name=name,
            description=loop.description,
            health=_health(name in broken, all_paused or state.paused, bool(trouble)),
            detail=broken.get(name) or trouble or last_tick.detail,
            schedule=loop.schedule,
            next=next_due(loop.schedule, config.zone(loop)) if loop.schedule else None,
            last_tick=last_tick.due,
            last_result=last_tick.state,
            open_runs=open_runs.get(name, 0),
            open_findings=open_findings.get(name, 0),
            runs_today=spend.runs if spend else 0,
            tokens_today=spend.tokens if spend else 0,
        )
        statuses.append(status)
    return statuses


def _health(is_broken: bool, is_paused: bool, is_failing: bool) -> Health:
    if is_broken:
        return "broken"
    if is_paused:
        return "paused"
    if is_failing:
        return "failing"
    return "ok"


def _open_runs(session: Session) -> dict[str, int]:
    counts = select(Run.loop, func.count()).where(col(Run.open))
    return dict(session.exec(counts.group_by(Run.loop)).all())


def _open_findings(session: Session) -> dict[str, int]:
    counts = select(Finding.loop, func.count()).where(Finding.state == "open")
    return dict(session.exec(counts.group_by(Finding.loop)).all())


def _spends_today(session: Session, config: Config) -> dict[str, Spend]:
    today = select(Spend).where(Spend.day == budgets.today(config).isoformat())
    return {each.loop: each for each in session.exec(today)}


def _last_ticks(session: Session) -> dict[str, _LastTick]:
    each = aliased(Tick)
    latest = select(each.id).where(each.loop == LoopState.name).order_by(col(each.due).desc()).limit(1)
    ids = select(latest.correlate(LoopState).scalar_subquery()).select_from(LoopState)
    rows = select(Tick.loop, Tick.due, col(Tick.state), Tick.detail).where(col(Tick.id).in_(ids))
    return {loop: _LastTick(due, state, detail) for loop, due, state, detail in session.exec(rows)}


def _broken_files(config: Config) -> dict[str, str]:
    """What is wrong with each loop's file, by the loop's name."""
    problems = [each for each in config.problems if not each.file.startswith("policies/")]
    return {Path(each.file).stem: str(each) for each in problems}
