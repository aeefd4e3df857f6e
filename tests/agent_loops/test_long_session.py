"""A session of real size, under the default limits, on a bad day."""

from threading import Event

import pytest

from loopd.agents.scripted import realistic, with_burst
from tests.agent_loops.support import steps, worker
from tests.support.agents import Fail, Say, Shell, agent_env
from tests.support.team import eventually

TURNS = 100
RESTART_AT = 70


def at_opus_prices(usage):
    """Anthropic's list, in dollars a million tokens."""
    return (usage.cache_read * 0.5 + usage.cache_write * 6.25 + usage.output * 25) / 1e6


def turns(first):
    def script(request):
        turn = first + request.results
        if turn == TURNS:
            return Say("Done.")
        return Shell(f"echo {turn} >> turns.txt")

    return script


def test_a_hundred_turns_land_through_an_overload_and_a_restart_at_the_right_price(team, shop, model):
    answered = []
    is_part_way = Event()
    has_stopped = Event()

    def usage(request):
        answered.append(realistic(request))
        return answered[-1]

    def until_the_restart(request):
        if request.results < RESTART_AT:
            return turns(0)(request)
        is_part_way.set()
        has_stopped.wait(60)
        return Fail(500)

    model.usage = usage
    model.script = with_burst(until_the_restart, at=50, seconds=3)
    team.loop(schedule="every 1s", detect="echo count", worker=worker(model="claude-opus-4-6"))
    with team.daemon(agent_env()):
        assert is_part_way.wait(300)
    has_stopped.set()
    assert len(model.requests) > RESTART_AT + 1

    model.script = turns(RESTART_AT)
    with team.daemon(agent_env()):
        eventually(lambda: team.runs()[0].ended, 300)

    (run,) = team.runs()
    assert (run.state, run.attempts) == ("applied", 1)
    assert [outcome for _, _, outcome in steps(team)] == ["stopped", "done"]
    assert shop.git("show", f"{run.result}:turns.txt").split() == [str(each) for each in range(TURNS)]
    price = pytest.approx(sum(map(at_opus_prices, answered)), abs=0.001)
    assert run.dollars == price
    assert team.json("status")["spend"]["cost"] == price
