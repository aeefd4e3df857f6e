"""The calendars' gaps as a short list: days that follow each other, and lack the same things, are one row."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

from loopd.audit.report.coverage import Cause, Control, Day, Mark, Place, Trouble
from loopd.audit.report.period import DAY


@dataclass
class Gap:
    first: date
    last: date
    trouble: Trouble
    """As on its first day."""
    where: dict[tuple[Control, ...], list[Place]]
    """Places that lack the same controls are together. Where that is all of theirs, none is named."""


def listed(calendars: dict[Control, dict[Place, dict[date, Day]]], mark: Mark) -> list[Gap]:
    lacking: dict[tuple[date, Cause], dict[Place, list[Control]]] = defaultdict(lambda: defaultdict(list))
    troubles: dict[tuple[date, Cause], Trouble] = {}
    for control, places in calendars.items():
        for place, days in places.items():
            for day, result in days.items():
                if result.mark == mark and result.trouble:
                    lacking[day, result.trouble.cause][place].append(control)
                    troubles.setdefault((day, result.trouble.cause), result.trouble)

    totals = Counter(place for places in calendars.values() for place in places)
    gaps = []
    latest: dict[Cause, Gap] = {}
    for day, cause in sorted(lacking):
        where: dict[tuple[Control, ...], list[Place]] = {}
        for place, controls in sorted(lacking[day, cause].items()):
            named = () if len(controls) == totals[place] else tuple(controls)
            where.setdefault(named, []).append(place)
        previous = latest.get(cause)
        if previous and previous.last + DAY == day and previous.where == where:
            previous.last = day
        else:
            latest[cause] = Gap(day, day, troubles[day, cause], where)
            gaps.append(latest[cause])
    return gaps


def days_in(gaps: list[Gap]) -> list[date]:
    days = set()
    for gap in gaps:
        days |= {gap.first + DAY * number for number in range((gap.last - gap.first).days + 1)}
    return sorted(days)
