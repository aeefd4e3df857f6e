"""When a schedule is due, with crontab's own meaning."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from loopd import clock
from loopd.config.schema import seconds

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORMS = 'Write five crontab fields ("0 17 * * mon-fri"), "@daily" or "every 15m".'


def _interval(schedule: str) -> float | None:
    return seconds(schedule.removeprefix("every ")) if schedule.startswith("every ") else None


def checked(text: str) -> str:
    schedule = " ".join(text.lower().split())
    if (interval := _interval(schedule)) is not None:
        if interval < 1 or interval % 1:
            raise ValueError("An interval is a whole number of seconds, from 1s up.")
        return schedule
    fields = _MACROS.get(schedule, schedule).split()
    if len(fields) != 5:
        raise ValueError(f"'{text[:40]}' is not a schedule. {_FORMS}")
    try:
        next(CronSim(" ".join(fields), clock.now()))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{str(error) or 'It never comes due'}. {_FORMS}") from None
    for field, size in zip(fields, (60, 24, 31, 12, 7), strict=True):
        if (step := field.partition("/")[2]).isdigit() and int(step) > size:
            raise ValueError(
                f'In crontab, {field} does not mean every {step}. Write "every 90m" or the like.'
            )
    return schedule


def due_times(schedule: str, zone: str, after: datetime) -> Iterator[datetime]:
    """Due times later than `after`, in UTC. Intervals count from 1970, so restarts and nodes all agree."""
    if interval := _interval(schedule):
        count = after.timestamp() // interval
        while True:
            count += 1
            yield datetime.fromtimestamp(count * interval, UTC)
    for local in CronSim(_MACROS.get(schedule, schedule), after.astimezone(ZoneInfo(zone))):
        # Started in the hour that autumn repeats, cronsim can answer with the past.
        if (due := local.astimezone(UTC)) > after:
            yield due


def explain(schedule: str, zone: str) -> str:
    if _interval(schedule):
        return schedule
    return f"{CronSim(_MACROS.get(schedule, schedule), clock.now()).explain()} ({zone})"
