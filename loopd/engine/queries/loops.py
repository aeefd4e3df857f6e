"""Each loop's health and figures. It takes a few queries in all, however many loops there are."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func, select

from loopd.clock import now
from loopd.config import schedule
from loopd.config.folder import Config, is_loop_file
from loopd.engine.queries import next_steps
from loopd.engine.queries.next_steps import Kind
from loopd.engine.state import budgets, unwanted
from loopd.errors import Problem
from loopd.store import facts
from loopd.store.tables import LoopState, Run, Spend, Tick
from loopd.text import plural

TICK_SLACK = timedelta(minutes=5)

# broken: its file is, or a policy or settings that it needs.
Health = Literal["ok", "paused", "failing", "broken"]


@dataclass(frozen=True)
class LoopStatus:
    name: str
    description: str
    health: Health
    detail: str
    meanwhile: str
    """For a broken loop: what runs until it is mended."""
    schedule: str | None
    next: datetime | None
    last_tick: datetime | None
    last_result: str
    open_runs: int
    open_findings: int
    next_steps: dict[Kind, int]
    """How many of those have each kind of next step."""
    runs_today: int
    tokens_today: int
    dollars_today: float


class _LastTick(NamedTuple):
    due: datetime | None = None
    state: str = ""
    detail: str = ""


def loop_statuses(session: Session, config: Config) -> list[LoopStatus]:
    all_paused = bool(facts.get(session, "paused"))
    states = {each.name: each for each in session.exec(select(LoopState))}
    open_runs = _open_runs(session)
    counts = next_steps.counts(session, config)
    overdue = _overdue_ticks(session, config)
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
        kinds = counts[name]
        trouble = state.tick_trouble or overdue.get(name) or _failing_finding(session, config, name, kinds)
        fault = broken.get(name) or next(iter(config.blockers), None)
        status = LoopStatus(
            name=name,
            description=loop.description,
            health=_health(bool(fault), all_paused or state.paused, bool(trouble)),
            detail=str(fault or "")
            or _why_paused(config, state)
            or trouble
            or _given_up(name, kinds)
            or _note_of(last_tick, kinds),
            meanwhile=_meanwhile(config, name, fault, all_paused or state.paused),
            schedule=loop.schedule,
            next=next_due(loop.schedule, config.zone(loop)) if loop.schedule else None,
            last_tick=last_tick.due,
            last_result=last_tick.state,
            open_runs=open_runs.get(name, 0),
            open_findings=kinds.total(),
            next_steps=dict(kinds),
            runs_today=spend.runs if spend else 0,
            tokens_today=spend.tokens if spend else 0,
            dollars_today=spend.cost if spend else 0,
        )
        statuses.append(status)
    for name in broken.keys() - config.loops.keys():
        statuses.append(_never_valid(name, broken[name]))
    return sorted(statuses, key=lambda each: each.name)


def _never_valid(name: str, fault: Problem) -> LoopStatus:
    return LoopStatus(
        name=name,
        description="",
        health="broken",
        detail=str(fault),
        meanwhile="It has no good version, so it does not run.",
        schedule=None,
        next=None,
        last_tick=None,
        last_result="",
        open_runs=0,
        open_findings=0,
        next_steps={},
        runs_today=0,
        tokens_today=0,
        dollars_today=0,
    )


def _meanwhile(config: Config, name: str, fault: Problem | None, is_paused: bool) -> str:
    if fault is None:
        return ""
    if config.blockers:
        return "It does not run until the policy and settings are fixed."
    if is_paused:
        return "It is paused as well."
    own = min(file for file in config.files if is_loop_file(file) and Path(file).stem == name)
    return "Its last good version runs." if fault.file == own else f"{own} runs."


def _why_paused(config: Config, state: LoopState) -> str:
    return state.paused_why and f"{state.paused_why} {unwanted.advice(config, state.name)}"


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


def _failing_finding(session: Session, config: Config, name: str, kinds: Counter[Kind]) -> str:
    failing = [kind for kind in next_steps.FAILING if kinds[kind]]
    if not failing:
        return ""
    worst = next_steps.first_of_kind(session, config, name, failing[0]).sentence
    others = sum(kinds[kind] for kind in failing) - 1
    if others:
        return f"{worst} `loopd findings {name}` shows {others:,} more."
    return worst


def _note_of(last_tick: _LastTick, kinds: Counter[Kind]) -> str:
    """A tick that is done notes only why findings had to wait, and they may since have had their runs."""
    if last_tick.state == "done" and not kinds["queued"]:
        return ""
    return last_tick.detail


def _given_up(name: str, kinds: Counter[Kind]) -> str:
    count = sum(kinds[kind] for kind in next_steps.GIVEN_UP)
    return f"Left to a person: {plural(count, 'finding')}. See `loopd findings {name}`." if count else ""


def _overdue_ticks(session: Session, config: Config) -> dict[str, str]:
    """The loops whose tick has taken longer than its detector may."""
    overdue = {}
    for name, due in session.exec(select(Tick.loop, Tick.due).where(Tick.state == "queued")):
        if loop := config.loops.get(name):
            allowed = timedelta(seconds=loop.limits.timeout) * len(loop.places) + TICK_SLACK
            if now() - due > allowed:
                overdue[name] = f"The tick of {due:%Y-%m-%d %H:%M:%S} UTC has not finished."
    return overdue


def _spends_today(session: Session, config: Config) -> dict[str, Spend]:
    today = select(Spend).where(Spend.day == budgets.today(config).isoformat())
    return {each.loop: each for each in session.exec(today)}


def _last_ticks(session: Session) -> dict[str, _LastTick]:
    each = aliased(Tick)
    latest = select(each.id).where(each.loop == LoopState.name).order_by(col(each.due).desc()).limit(1)
    ids = select(latest.correlate(LoopState).scalar_subquery()).select_from(LoopState)
    rows = select(Tick.loop, Tick.due, col(Tick.state), Tick.detail).where(col(Tick.id).in_(ids))
    return {loop: _LastTick(due, state, detail) for loop, due, state, detail in session.exec(rows)}


def _broken_files(config: Config) -> dict[str, Problem]:
    """The first thing that is wrong with each loop's file, by the loop's name."""
    problems = [each for each in config.problems if is_loop_file(each.file)]
    return {Path(each.file).stem: each for each in reversed(problems)}
