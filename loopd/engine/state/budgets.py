"""Runs, dollars and tokens a day, for each loop and overall. Days are those of loopd's time zone."""

import math
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlmodel import Session

from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.loop import Limits
from loopd.config.settings import Budget
from loopd.store.tables import Run, Spend

OVERALL = ""


def today(config: Config) -> date:
    return now().astimezone(ZoneInfo(config.settings.timezone)).date()


def tomorrow(config: Config) -> datetime:
    day = today(config) + timedelta(days=1)
    return datetime.combine(day, time(), ZoneInfo(config.settings.timezone))


def spent(session: Session, config: Config, loop: str) -> Spend:
    day = today(config).isoformat()
    return session.get(Spend, (day, loop)) or Spend(day=day, loop=loop)


def runs_left(session: Session, config: Config, loop: str) -> int:
    if _counts_only_its_own_runs(config, loop):
        return config.loops[loop].limits.runs_per_day - spent(session, config, loop).runs
    return min(limits.runs_per_day - spend.runs for limits, spend in _binding(session, config, loop))


def _counts_only_its_own_runs(config: Config, loop: str) -> bool:
    """People's pushes must neither wait behind the agents' runs nor use them up."""
    return loop in config.loops and config.loops[loop].gates_others


def dollars_left(session: Session, config: Config, loop: str) -> float:
    return min(limits.dollars_per_day - spend.cost for limits, spend in _binding(session, config, loop))


def tokens_left(session: Session, config: Config, loop: str) -> float:
    binding = _binding(session, config, loop)
    return min((limits.tokens_per_day or math.inf) - spend.tokens for limits, spend in binding)


def dollars_left_for(config: Config, run: Run) -> float:
    """By today's `dollars_per_run`, counted from when a person last let the run go on."""
    loop = config.loops.get(run.loop)
    limits = loop.limits if loop else Limits()
    return limits.dollars_per_run - (run.dollars - run.dollars_approved)


def _binding(session: Session, config: Config, loop: str) -> Iterator[tuple[Budget | Limits, Spend]]:
    """Each set of limits that binds the loop, with what has been spent under it."""
    yield config.settings.limits, spent(session, config, OVERALL)
    if loop in config.loops:
        yield config.loops[loop].limits, spent(session, config, loop)


def charge(
    session: Session,
    config: Config,
    loop: str,
    *,
    runs: int = 0,
    tokens: int = 0,
    dollars: float = 0,
    unpriced: int = 0,
) -> None:
    for name in (loop, OVERALL):
        spend = spent(session, config, name)
        if name == loop or not _counts_only_its_own_runs(config, loop):
            spend.runs += runs
        spend.tokens += tokens
        spend.cost += dollars
        spend.unpriced += unpriced
        session.add(spend)
