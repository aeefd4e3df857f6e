"""An outage is told once, however many loops meet it, and costs none of them its tick."""

import pytest

from loopd.engine import control
from loopd.errors import Unavailable, service_at
from loopd.git.remote import Remote
from loopd.store.tables import Notice, Tick


@pytest.fixture
def down(team, monkeypatch):
    """Set its `service` to have every fetch fail."""
    real = Remote.fetch

    def fetch(remote, branch):
        if fetch.service:
            raise Unavailable("It answered 503.", service=fetch.service)
        return real(remote, branch)

    fetch.service = "git.example.com"
    monkeypatch.setattr(Remote, "fetch", fetch)
    team.settings(slack={"channel": "C1"}, approvers={"default": {"who": ["U1"]}})
    for name in ("first", "second"):
        team.loop(name, detect="true")
    return fetch


def told(team):
    return [each.title for each in team.rows(Notice) if "ticks" in each.title]


def test_the_first_loop_speaks_for_the_others_in_its_channel(team, down):
    team.loop("elsewhere", detect="true", channel="C2")
    for name in ("first", "second", "elsewhere", "first", "second"):
        team.tick(name)
    down.service = ""
    for name in ("second", "first"):
        team.tick(name)
    assert told(team) == [
        "first: its ticks are failing",
        "elsewhere: its ticks are failing",
        "first: its ticks work again",
    ]


@pytest.mark.parametrize("first", ["recovers", "is paused", "needs another service"])
def test_a_loop_that_nobody_speaks_for_any_more_speaks_for_itself(team, down, clock, first):
    team.tick("first")
    team.tick("second")
    if first == "recovers":
        down.service = ""
        team.tick("first")
        down.service = "git.example.com"
    elif first == "is paused":
        control.set_paused(team.engine, "first", True, "test")
        clock.advance(hours=2)
    else:
        down.service = "git.example.org"
    team.tick("second")
    assert told(team)[-1] == "second: its ticks are failing"


def test_a_weekly_tick_that_meets_an_outage_is_tried_again_until_it_gets_through(team, down, clock):
    team.loop(schedule="@weekly", detect="true")
    team.tick()
    for service in ("git.example.com", "", ""):
        down.service = service
        clock.advance(minutes=6)
        team.work()
    assert [each.state for each in team.rows(Tick)] == ["failed", "failed", "done"]


def test_a_forges_git_and_its_api_are_one_service():
    urls = [
        "https://api.github.com",
        "https://x@GitHub.com:443/a/b.git",
        "git@github.com:a/b.git",
        "/srv/a:b",
    ]
    assert list(map(service_at, urls)) == ["github.com"] * 3 + [""]
