"""APScheduler tells the time. What has come due is worked out from the database, so late is never lost."""

import logging
import time
from datetime import UTC, datetime
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from loopd.config import schedule
from loopd.config.folder import Config
from loopd.engine import housekeeping
from loopd.engine.context import Engine
from loopd.engine.state import clock_change, nodes, ticks
from loopd.errors import Unavailable

log = logging.getLogger("loopd")

BATCH = 50
"""Loops recorded in one transaction: few enough that a click never waits long behind them."""
JUMP = 5
"""Seconds by which the wall clock must move to count as set."""


def settle_clock(engine: Engine) -> None:
    """At a start, and when the clock goes back: what was stored may be from a clock that was ahead."""
    with engine.db.write() as session:
        config = engine.config(session)
        clock_change.settle(session, config)
        housekeeping.plan(session, config)


class Trigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own crontab trigger counts weekdays from Monday, and fires twice in autumn."""

    def __init__(self, text: str, zone: str) -> None:
        self.text = text
        self.zone = zone

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        return next(schedule.due_times(self.text, self.zone, max(now, previous or now)), None)


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        defaults = {"misfire_grace_time": None, "coalesce": True, "max_instances": 2}
        self._scheduler: Any = BackgroundScheduler(timezone=UTC, job_defaults=defaults)
        self._groups: dict[tuple[str, str], list[str]] = {}
        self._offset = time.time() - time.monotonic()
        self._behind = False
        self._config: Config | None = None
        self._scheduler.start()

    @property
    def healthy(self) -> bool:
        return bool(self._scheduler.running and self._scheduler._thread.is_alive())

    def follow(self, config: Config) -> None:
        """Take up these schedules. Starts over if the wall clock jumped, or a tick could not be recorded."""
        offset = time.time() - time.monotonic()
        if offset < self._offset - JUMP:
            settle_clock(self.engine)
            nodes.announce(self.engine)
        if self._behind or abs(offset - self._offset) > JUMP:
            self._offset = offset
            self._behind = False
            self._groups = {}
            self._config = None
            self._scheduler.remove_all_jobs()
        if config is not self._config:
            self._config = config
            self._regroup(config)

    def _regroup(self, config: Config) -> None:
        groups: dict[tuple[str, str], list[str]] = {}
        for name, loop in config.loops.items():
            if loop.schedule:
                groups.setdefault((loop.schedule, config.zone(loop)), []).append(name)
        before, self._groups = self._groups, groups
        for key in before.keys() - groups.keys():
            self._scheduler.remove_job(str(key))
        for key in groups.keys() - before.keys():
            self._scheduler.add_job(self._fire, Trigger(*key), [key], id=str(key), replace_existing=True)
        self._record([name for key, names in groups.items() for name in {*names} - {*before.get(key, ())}])

    def stop(self) -> None:
        self._scheduler.shutdown()

    def _fire(self, key: tuple[str, str]) -> None:
        self._record(self._groups.get(key, []))

    def _record(self, names: list[str]) -> None:
        try:
            for start in range(0, len(names), BATCH):
                ticks.record_due(self.engine, names[start : start + BATCH])
        except Unavailable as error:
            log.warning("A tick will be recorded late. %s", error)
            self._behind = True
