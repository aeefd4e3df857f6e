from datetime import timedelta

from loopd.clock import now
from loopd.engine import control
from loopd.engine.state import ticks
from loopd.store.tables import LoopState, Notice, Tick


def last_seen(team, ago):
    team.work()
    with team.engine.db.write() as session:
        session.get(LoopState, "job").accounted = now() - ago


def test_after_downtime_every_tick_is_recorded_and_one_is_run(team):
    team.loop(schedule="@hourly", detect="echo a >> ran")
    last_seen(team, timedelta(hours=5))
    for _ in range(2):
        ticks.record_due(team.engine, ["job"])
        team.work()
    assert [tick.state for tick in team.rows(Tick)] == ["missed"] * 4 + ["done"]
    assert (team.root / "ran").read_text() == "a\n"


def test_one_downtime_is_one_message_for_all_monitors(team, clock):
    team.settings(slack={"channel": "C1"}, approvers={"default": {"who": ["U1"]}})
    for name in ("scan", "watch"):
        team.loop(name, schedule="@hourly", detect="true")
    team.work()
    clock.advance(hours=3)
    ticks.record_due(team.engine, ["scan", "watch"])
    assert [each.title for each in team.rows(Notice)] == ["scan, watch stopped ticking"]


def test_a_year_of_missed_seconds_is_a_bounded_record(team):
    team.loop(schedule="every 1s", detect="true")
    last_seen(team, timedelta(days=365))
    ticks.record_due(team.engine, ["job"])
    assert len(team.rows(Tick)) == ticks.MISSED_ROWS + 1
    assert f"after {now() - timedelta(days=365):%Y-%m}" in team.rows(Tick)[0].detail


def test_a_tick_of_a_paused_or_busy_loop_is_recorded_as_skipped(team):
    team.loop(schedule="@hourly", detect="true")
    last_seen(team, timedelta(hours=1))
    ticks.fire(team.engine, "job", "test")
    ticks.record_due(team.engine, ["job"])
    control.set_paused(team.engine, "job", True, "test")
    team.work()
    assert [(tick.state, "paused" in tick.detail) for tick in team.rows(Tick)] == [
        ("skipped", True),
        ("skipped", False),
    ]


def test_a_clock_that_was_set_back_does_not_silence_the_loop(team):
    team.loop(schedule="@hourly", detect="true")
    last_seen(team, -timedelta(days=400))
    ticks.record_due(team.engine, ["job"])
    assert team.rows(LoopState)[0].accounted <= now()


def test_a_changed_schedule_has_missed_nothing(team):
    team.loop(schedule="@yearly", detect="true")
    last_seen(team, timedelta(hours=5))
    team.loop(schedule="@hourly", detect="true")
    team.work()
    ticks.record_due(team.engine, ["job"])
    assert not team.rows(Tick)


def test_a_clock_that_was_an_hour_ahead_uses_up_no_due_time(team, clock):
    team.loop(schedule="every 10m", detect="echo a >> ran")
    team.work()
    for minutes in (60, -60, 10, 10):
        clock.advance(minutes=minutes)
        ticks.record_due(team.engine, ["job"])
        team.work()
    assert (team.root / "ran").read_text() == "a\n" * 3
    assert [(tick.state, tick.due <= now()) for tick in team.rows(Tick)] == [("done", True)] * 3


def test_a_node_that_is_a_little_behind_repeats_no_tick(team, clock):
    clock.move_to(now().replace(minute=59, second=58))
    team.loop(schedule="@hourly", detect="true")
    team.work()
    for seconds in (4, -4, 4):
        clock.advance(seconds=seconds)
        ticks.record_due(team.engine, ["job"])
        team.work()
    assert len(team.rows(Tick)) == 1
