"""The time that a report covers, in the team's own days."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from loopd.errors import LoopdError

MAX_YEARS = 10
DAY = timedelta(days=1)


class DayPart(NamedTuple):
    day: date
    start: datetime
    end: datetime


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime
    """The first moment that is left out."""
    zone: ZoneInfo

    def __post_init__(self) -> None:
        if self.start >= self.end:
            raise LoopdError("That period is empty, or is before the log or still to come. Check the dates.")
        if self.end - self.start > MAX_YEARS * 366 * DAY:
            raise LoopdError(f"A report covers at most {MAX_YEARS} years. Give a later --since.")

    def __contains__(self, moment: datetime) -> bool:
        return self.start <= moment < self.end

    @property
    def days(self) -> list[date]:
        return [part.day for part in self.split(self.start, self.end)]

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def split(self, start: datetime, end: datetime) -> Iterator[DayPart]:
        """The part of a span that is in the period, day by day."""
        start = max(start, self.start)
        end = min(end, self.end)
        while start < end:
            day = self.day_of(start)
            midnight = datetime.combine(day + DAY, time(), self.zone).astimezone(UTC)
            yield DayPart(day, start, min(midnight, end))
            start = midnight


def end_in_utc(last_day: date | str) -> datetime:
    """When an exception or a dismissal runs out."""
    day = min(date.fromisoformat(str(last_day)), date.max - 2 * DAY)
    return datetime.combine(day + DAY, time(), UTC)
