"""Each control, day by day. Only a tick that reached an answer counts; the schedule says what was owed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from loopd.audit.duties import Duty, Kind
from loopd.audit.report.log import Log, Logged
from loopd.audit.report.period import DayPart, Period
from loopd.audit.report.versions import Excepted, Version, Versions
from loopd.config import schedule

TICKS = ["tick.done", "tick.inconclusive", "tick.failed", "tick.skipped", "tick.missed"]
LATE = timedelta(hours=6)
"""A tick that ends later than this counts for the day on which it ran, and not the one that it was due."""
_INSTANT = timedelta(microseconds=1)

Mark = Literal["clean", "findings", "interrupted", "gap", "not-due"]
Cause = Literal[
    "down",
    "late",
    "missed",
    "skipped",
    "failed",
    "inconclusive",
    "not-yet",
    "removed",
    "unscheduled",
    "unknown",
]


class Control(NamedTuple):
    kind: Kind
    name: str
    """For a scan, a control that its entries name, or an entry that names none. For a monitor, its loop."""


class Place(NamedTuple):
    repo: str
    branch: str


class Trouble(NamedTuple):
    cause: Cause
    detail: str = ""
    seq: int | None = None


class Day(NamedTuple):
    mark: Mark
    trouble: Trouble | None = None


@dataclass
class _Tally:
    """What one day holds for one control in one place. The sets are of rules."""

    due: set[str] = field(default_factory=set)
    examined: set[str] = field(default_factory=set)
    idle: set[str] = field(default_factory=set)
    """Built-in rules that had no file to read."""
    troubles: dict[str, Trouble] = field(default_factory=dict)
    has_findings: bool = False
    scheduled_in: set[int] = field(default_factory=set)
    """The versions of the settings that had it on a schedule."""
    is_unscheduled: bool = False


class Coverage:
    def __init__(self, log: Log, versions: Versions, period: Period) -> None:
        self.log = log
        self.versions = versions
        self.period = period
        self.rules: dict[Control, set[str]] = defaultdict(set)
        self.duties: dict[str, Duty] = {}
        """The last of each loop that had one."""
        self.exceptions: dict[str, Excepted] = {}
        """Those that scans applied while no versions were kept."""
        self.set_up: dict[tuple[Control, Place], datetime] = {}
        self._tallies: dict[tuple[Control, Place], dict[date, _Tally]] = defaultdict(dict)
        self._versions_on: Counter[date] = Counter()
        self._unknown: set[date] = set()
        self._guessed: dict[str, Duty] = {}
        for version, end in versions.spans(period.end):
            self._expect(version, end)

    def take(self, tick: Logged) -> None:
        known = self.versions.at(tick.seq).duties
        duty = self._guess(tick) if known is None else known.get(tick.loop)
        if duty is None:
            return
        due = datetime.fromisoformat(tick.data["due"])
        if tick.event == "tick.missed":
            after = datetime.fromisoformat(tick.data["after"])
            for part in self.period.split(after + _INSTANT, due + _INSTANT):
                if not duty.schedule or _is_due(duty.schedule, duty.zone, part):
                    self._trouble(tick, duty, duty.repos, part.day, Trouble("down", "", tick.seq))
            return
        is_late = tick.at - due > LATE
        is_queued = tick.event == "tick.queued"
        if is_late and due in self.period:
            # A daemon that is up queues a tick at once.
            trouble = Trouble("down" if is_queued else "late", "", tick.seq)
            self._trouble(tick, duty, duty.repos, self.period.day_of(due), trouble)
        moment = tick.at if is_late else due
        if is_queued or moment not in self.period:
            return
        day = self.period.day_of(moment)
        for seen in tick.data.get("evidence") or []:
            self._take_evidence(tick, duty, day, seen)
        if not tick.data.get("evidence"):
            cause: Cause = "skipped" if tick.event == "tick.skipped" else "failed"
            self._trouble(tick, duty, duty.repos, day, Trouble(cause, tick.data["detail"], tick.seq))

    def calendars(self) -> dict[Control, dict[Place, dict[date, Day]]]:
        days = self.period.days
        calendars: dict[Control, dict[Place, dict[date, Day]]] = defaultdict(dict)
        for control, place in sorted(self._tallies, key=_order):
            calendars[control][place] = {day: self._judge(control, place, day) for day in days}
        return dict(calendars)

    def ended_before(self) -> list[tuple[Control, Place]]:
        """What was once watched, and at no time in the period."""
        return sorted(self.set_up.keys() - self._tallies.keys(), key=_order)

    def _expect(self, version: Version, end: datetime) -> None:
        parts = list(self.period.split(version.entry.at, end))
        self._versions_on.update(part.day for part in parts)
        if version.duties is None:
            self._unknown.update(part.day for part in parts)
        for loop, duty in (version.duties or {}).items():
            self.duties[loop] = duty
            for control, place, rule in _watched(loop, duty, duty.repos):
                self.set_up.setdefault((control, place), version.entry.at)
                for part in parts:
                    tally = self._tally(control, place, rule, part.day)
                    if not duty.schedule:
                        tally.is_unscheduled = True
                        continue
                    tally.scheduled_in.add(version.entry.seq)
                    if _is_due(duty.schedule, duty.zone, part):
                        tally.due.add(rule)

    def _guess(self, tick: Logged) -> Duty | None:
        """For a time with no versions: what the loop's own ticks have shown of it."""
        evidence = tick.data.get("evidence") or []
        repos = [seen["repo"] for seen in evidence]
        rules: dict[str, list[str]] = {}
        for seen in evidence:
            rules |= {rule: found["controls"] for rule, found in seen.get("rules", {}).items()}
            for each in seen.get("exceptions", []):
                self.exceptions.setdefault(repr(each), Excepted.of(each, tick))
        if rules:
            self._guessed[tick.loop] = Duty("scan", repos, rules=rules)
        elif repos and tick.loop not in self.log.loops_with_runs:
            self._guessed.setdefault(tick.loop, Duty("monitor", repos))
        if duty := self._guessed.get(tick.loop):
            self.duties.setdefault(tick.loop, duty)
            for control, place, _ in _watched(tick.loop, duty, duty.repos):
                self.set_up[control, place] = min(self.set_up.get((control, place), tick.at), tick.at)
        return duty

    def _take_evidence(self, tick: Logged, duty: Duty, day: date, seen: dict[str, Any]) -> None:
        if seen["result"] == "failed":
            self._trouble(tick, duty, [seen["repo"]], day, Trouble("failed", seen["detail"], tick.seq))
            return
        # Open pull requests are a gate's findings, and nothing is wrong with those.
        whole = {"inconclusive": seen["detail"], "violations": duty.kind != "gate" and seen["findings"]}
        for control, place, rule in _watched(tick.loop, duty, [seen["repo"]]):
            found = seen.get("rules", {}).get(rule) if duty.kind == "scan" else whole
            if found is None:
                continue
            tally = self._tally(control, place, rule, day)
            tally.has_findings |= bool(found["violations"])
            if not found["inconclusive"]:
                tally.examined.add(rule)
            elif found.get("idle") or not seen["detail"]:
                tally.idle.add(rule)
            else:
                tally.troubles[rule] = Trouble("inconclusive", f"{rule}: {found['inconclusive']}", tick.seq)

    def _trouble(self, tick: Logged, duty: Duty, repos: list[str], day: date, trouble: Trouble) -> None:
        for control, place, rule in _watched(tick.loop, duty, repos):
            self._tally(control, place, rule, day).troubles.setdefault(rule, trouble)

    def _tally(self, control: Control, place: Place, rule: str, day: date) -> _Tally:
        self.rules[control].add(rule)
        days = self._tallies[control, place]
        if day not in days:
            days[day] = _Tally()
        return days[day]

    def _judge(self, control: Control, place: Place, day: date) -> Day:
        tally = self._tallies[control, place].get(day) or _Tally()
        if lacking := (tally.due | tally.troubles.keys()) - tally.examined - tally.idle:
            return Day("gap", tally.troubles.get(min(lacking), Trouble("missed")))
        if tally.examined and tally.troubles:
            return Day("interrupted", tally.troubles[min(tally.troubles)])
        if tally.examined:
            return Day("findings" if tally.has_findings else "clean")
        if tally.idle:
            return Day("gap", Trouble("inconclusive", "Its rules had no file to examine."))
        if day in self._unknown:
            return Day("gap", Trouble("unknown"))
        if tally.is_unscheduled:
            return Day("gap", Trouble("unscheduled"))
        set_up = self.set_up.get((control, place), self.period.end)
        if set_up > self.period.start and day <= self.period.day_of(set_up):
            return Day("gap", Trouble("not-yet"))
        if len(tally.scheduled_in) < self._versions_on[day]:
            return Day("gap", Trouble("removed"))
        return Day("not-due")


def _watched(loop: str, duty: Duty, repos: list[str]) -> Iterator[tuple[Control, Place, str]]:
    """With the rule that does it. A loop that is no scan is its own one rule."""
    for repo in repos:
        place = Place(repo, duty.branch)
        if duty.kind != "scan":
            yield Control(duty.kind, loop if duty.kind == "monitor" else ""), place, loop
        for rule, controls in duty.rules.items():
            for name in controls or [rule]:
                yield Control("scan", name), place, rule


def _order(track: tuple[Control, Place]) -> tuple[bool, Control, Place]:
    control, place = track
    return control.kind != "scan", control, place


@lru_cache(maxsize=8192)
def _is_due(text: str, zone: str, part: DayPart) -> bool:
    times = schedule.due_times(text, zone, part.start - timedelta(seconds=1))
    return next((due for due in times if due >= part.start), part.end) < part.end
