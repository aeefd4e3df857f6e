"""`loopd doctor --live`, with a real CLI and the scripted model in the vendor's place."""

import pytest

from loopd.config import folder
from loopd.doctor.live import call_models
from tests.support.agents import KEY, Fail, agent_env

AGENT = {"agent": "claude-code", "prompt": "Tidy the shop."}


def test_only_live_calls_the_models_and_each_once(team, model):
    team.settings(classifier={"agent": "claude-code", "model": "claude-haiku-4-5"})
    team.loop("one", worker=AGENT)
    team.loop("two", worker=AGENT)
    assert team.json("doctor", env=agent_env())["live"] == []
    assert not model.requests
    report = team.json("doctor", "--live", env=agent_env())
    assert report["problems"] == []
    worker, classifier = report["live"]
    assert worker["dollars"] > 0
    assert "claude-haiku-4-5 answered" in classifier["message"]
    assert [each.key for each in model.requests] == [KEY, KEY]


@pytest.mark.parametrize(
    ("failure", "fix"),
    [
        (Fail(401, "invalid x-api-key"), "Check ANTHROPIC_API_KEY"),
        (Fail(404, "model: claude-typo"), "Name a model that this key may use"),
        (Fail(400, "Your credit balance is too low."), "Add credit"),
    ],
)
def test_a_vendors_refusal_comes_with_its_fix(team, model, failure, fix):
    model.script = lambda request: failure
    team.loop(worker=AGENT)
    (call,) = call_models(folder.load(team.root), [])
    assert not call.passed
    assert fix in call.message
