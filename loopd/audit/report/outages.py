"""The times at which the gate was not running: it was paused or broken, or loopd was down."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from loopd.audit.duties import Duty
from loopd.audit.report.log import Logged
from loopd.audit.report.period import Period
from loopd.audit.report.versions import Versions
from loopd.config import schedule

Cause = Literal["paused", "down", "silent", "skipped", "failed"]
_GRACE = timedelta(minutes=15)
"""A tick that is overdue by less than this may still be under way."""


@dataclass
class Outage:
    start: datetime
    end: datetime
    cause: Cause
    loop: str
    """Empty if everything was paused."""
    repos: list[str]
    detail: str = ""
    """For a pause, who asked for it."""
    seq: int | None = None

    @property
    def length(self) -> timedelta:
        return self.end - self.start


class Outages:
    def __init__(self, versions: Versions, period: Period) -> None:
        self.versions = versions
        self.period = period
        self._pauses = _pauses(versions, period.end)
        self._others: list[Outage] = []
        self._latest: dict[str, Outage] = {}
        self._last_tick: dict[str, datetime] = {}

    def take(self, tick: Logged) -> None:
        duty = _gate(self.versions, tick)
        if duty is None:
            return
        self._last_tick[tick.loop] = tick.at
        if tick.event == "tick.missed":
            start = _next_due(duty, datetime.fromisoformat(tick.data["after"]))
            self._add(Outage(start, tick.at, "down", tick.loop, duty.repos, seq=tick.seq))
        elif tick.event == "tick.failed":
            failed = [seen["repo"] for seen in tick.data.get("evidence") or [] if seen["result"] == "failed"]
            self._add_until_next(tick, duty, "failed", failed or duty.repos)
        elif tick.event == "tick.skipped" and not self._is_paused(tick):
            self._add_until_next(tick, duty, "skipped", duty.repos)

    def within(self) -> list[Outage]:
        chosen = []
        for each in [*self._pauses, *self._others, *self._silences()]:
            if each.start < self.period.end and each.end >= self.period.start:
                each.start = max(each.start, self.period.start)
                each.end = min(each.end, self.period.end)
                chosen.append(each)
        return sorted(chosen, key=lambda each: each.start)

    def _is_paused(self, tick: Logged) -> bool:
        return any(
            each.loop in ("", tick.loop) and each.start <= tick.at <= each.end for each in self._pauses
        )

    def _add_until_next(self, tick: Logged, duty: Duty, cause: Cause, repos: list[str]) -> None:
        start = datetime.fromisoformat(tick.data["due"])
        end = _next_due(duty, tick.at)
        self._add(Outage(start, end, cause, tick.loop, repos, tick.data["detail"], tick.seq))

    def _add(self, outage: Outage) -> None:
        last = self._latest.get(outage.loop)
        if last and (last.cause, last.repos) == (outage.cause, outage.repos) and last.end >= outage.start:
            last.end = outage.end
        else:
            self._latest[outage.loop] = outage
            self._others.append(outage)

    def _silences(self) -> list[Outage]:
        """A daemon that never came back has not said what it missed."""
        silences = []
        for version in self.versions.until(self.period.end)[-1:]:
            for loop, duty in (version.duties or {}).items():
                if duty.kind != "gate" or not duty.schedule:
                    continue
                heard = max(self._last_tick.get(loop, self.period.start), self._scheduled_since(loop, duty))
                due = _next_due(duty, heard)
                if self.period.end - due > _GRACE:
                    silences.append(Outage(due, self.period.end, "silent", loop, duty.repos))
        return silences

    def _scheduled_since(self, loop: str, duty: Duty) -> datetime:
        since = self.period.end
        for version in reversed(self.versions.until(self.period.end)):
            then = (version.duties or {}).get(loop)
            if then is None or then.schedule != duty.schedule:
                break
            since = version.entry.at
        return since


def _pauses(versions: Versions, end: datetime) -> list[Outage]:
    """Of everything, or of a loop that gates pull requests."""
    pauses = []
    standing: dict[str, Outage] = {}
    for entry in (change.entry for change in versions.changes):
        duty = _gate(versions, entry)
        if entry.event == "loop.resumed" and entry.loop in standing:
            standing.pop(entry.loop).end = entry.at
        elif entry.event == "loop.paused" and entry.loop not in standing and (duty or not entry.loop):
            repos = duty.repos if duty else []
            standing[entry.loop] = Outage(entry.at, end, "paused", entry.loop, repos, entry.actor, entry.seq)
            pauses.append(standing[entry.loop])
    return pauses


def _gate(versions: Versions, entry: Logged) -> Duty | None:
    duty = (versions.at(entry.seq).duties or {}).get(entry.loop)
    return duty if duty and duty.kind == "gate" else None


def _next_due(duty: Duty, after: datetime) -> datetime:
    if not duty.schedule:
        return after
    return next(schedule.due_times(duty.schedule, duty.zone, after), after)
