"""Runs and tokens a day, for each loop and overall. A day starts at midnight in loopd's time zone."""

from datetime import datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from sqlmodel import Session

from loopd.clock import now
from loopd.config.folder import Config
from loopd.store.tables import Spend

OVERALL = ""


def today(config: Config) -> str:
    return now().astimezone(ZoneInfo(config.settings.timezone)).date().isoformat()


def tomorrow(config: Config) -> datetime:
    zone = ZoneInfo(config.settings.timezone)
    return datetime.combine(now().astimezone(zone).date() + timedelta(days=1), time(), zone)


def spent(session: Session, config: Config, loop: str) -> Spend:
    return session.get(Spend, (today(config), loop)) or Spend(day=today(config), loop=loop)


def left(session: Session, config: Config, loop: str, what: Literal["runs", "tokens"]) -> int:
    limits = {OVERALL: config.settings.limits} | (
        {loop: config.loops[loop].limits} if loop in config.loops else {}
    )
    remains = (
        int(getattr(limit, f"{what}_per_day") - getattr(spent(session, config, name), what))
        for name, limit in limits.items()
    )
    return min(remains)


def charge(
    session: Session, config: Config, loop: str, *, runs: int = 0, tokens: int = 0, cost: float | None = 0
) -> None:
    for name in (loop, OVERALL):
        spend = spent(session, config, name)
        spend.runs += runs
        spend.tokens += tokens
        spend.cost += cost or 0
        spend.unpriced += cost is None
        session.add(spend)
