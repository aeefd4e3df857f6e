from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.config.schedule import checked, due_times

NEW_YORK = "America/New_York"


def times(schedule, after, zone="UTC", form="%a %d %H:%M"):
    due = due_times(checked(schedule), zone, datetime.fromisoformat(after))
    return [each.astimezone(ZoneInfo(zone)).strftime(form) for each in islice(due, 3)]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 9 * * 1-5", ["Mon 04 09:00", "Tue 05 09:00", "Wed 06 09:00"]),
        ("0 9 * * 0", ["Sun 03 09:00", "Sun 10 09:00", "Sun 17 09:00"]),
        ("0 9 * * 7", ["Sun 03 09:00", "Sun 10 09:00", "Sun 17 09:00"]),
        ("0 9 13 * FRI", ["Fri 08 09:00", "Wed 13 09:00", "Fri 15 09:00"]),
        ("@daily", ["Sun 03 00:00", "Mon 04 00:00", "Tue 05 00:00"]),
        ("Every 15 minutes", ["Sat 02 00:15", "Sat 02 00:30", "Sat 02 00:45"]),
    ],
)
def test_schedules_mean_what_crontab_means(schedule, expected):
    assert times(schedule, "2027-01-02T00:00Z") == expected


def test_a_daily_time_fires_once_across_each_change_of_the_clocks():
    assert times("30 2 * * *", "2027-03-13T12:00Z", NEW_YORK)[:2] == ["Sun 14 03:00", "Mon 15 02:30"]
    assert times("30 1 * * *", "2027-11-06T12:00Z", NEW_YORK)[:2] == ["Sun 07 01:30", "Mon 08 01:30"]


@given(st.sampled_from(["30 1 * * *", "*/20 * * * *", "0 0 * * *", "every 7m"]), st.integers(0, 300))
def test_asking_again_from_any_due_time_gives_the_same_later_times(schedule, minutes):
    after = datetime(2027, 11, 7, 4, tzinfo=UTC) + timedelta(minutes=minutes)
    due = [after, *islice(due_times(schedule, NEW_YORK, after), 5)]
    assert all(a < b == next(due_times(schedule, NEW_YORK, a)) for a, b in pairwise(due))
