"""A start after the clock was ahead."""

from datetime import timedelta

from loopd import holder
from loopd.clock import now
from loopd.daemon.scheduler import settle_clock
from loopd.engine.state import jobs, nodes
from loopd.store.tables import Finding, Job, Tick
from tests.support.team import PAYMENTS


def test_nothing_waits_for_a_time_that_the_wrong_clock_chose(team, clock):
    clock.advance(days=30)
    team.settings(approval_expiry="2d", remind_every="1h")
    team.loop(worker=PAYMENTS)
    team.tick()
    with team.engine.db.write() as session:
        jobs.enqueue(session, "outbox", "slack", at=now() + timedelta(seconds=20))
        finding = session.merge(team.rows(Finding)[0])
        finding.closed = now()
        finding.not_before = now() + timedelta(minutes=5)
    settle_clock(team.engine)

    clock.advance(days=-30)
    settle_clock(team.engine)
    waits = {job.kind: job.not_before - now() for job in team.rows(Job)}
    assert waits["outbox"] <= timedelta()
    assert timedelta() < waits["timer"] <= timedelta(hours=1)
    assert timedelta() < waits["housekeeping"] <= timedelta(days=1)
    assert timedelta(days=1) < team.pending()[0].expires - now() <= timedelta(days=2)
    assert timedelta(minutes=4) < team.rows(Finding)[0].not_before - now() <= timedelta(minutes=6)
    assert team.rows(Tick)[0].due <= now()


def test_a_node_that_died_under_the_wrong_clock_holds_nothing(team, clock, monkeypatch):
    monkeypatch.setattr(holder, "me", lambda: "another:1:1:machine")
    clock.advance(hours=1)
    nodes.announce(team.engine)
    lease_until = now() + jobs.LEASE
    assert nodes.alive(team.engine)
    assert not jobs.is_abandoned(holder.me(), lease_until)
    clock.advance(hours=-1)
    assert not nodes.alive(team.engine)
    assert jobs.is_abandoned(holder.me(), lease_until)
