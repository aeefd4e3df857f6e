from dataclasses import replace

import pytest

from loopd.agents.adapters import ADAPTERS
from loopd.agents.scripted import ScriptedModel, in_turn
from loopd.config.settings import Settings
from loopd.errors import LoopdError
from loopd.steps.upstream import upstream_for
from tests.support.agents import KEY

GATEWAY = "https://gateway.test"


@pytest.fixture
def upstream(task):
    def find(agent="claude-code", **upstreams):
        return upstream_for(replace(task("true"), settings=Settings(upstreams=upstreams)), ADAPTERS[agent])

    return find


@pytest.mark.parametrize(
    ("agent", "variable"),
    [
        ("claude-code", "ANTHROPIC_BASE_URL"),
        ("codex", "OPENAI_BASE_URL"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL"),
    ],
)
def test_a_gateway_in_the_environment_is_used_unless_upstreams_names_one(
    upstream, monkeypatch, agent, variable
):
    monkeypatch.setenv(variable, GATEWAY)
    assert (upstream(agent).url, upstream(agent).key) == (GATEWAY, KEY)
    named = dict.fromkeys(["anthropic", "openai", "google"], "https://named.test")
    assert upstream(agent, **named).url == "https://named.test"
    monkeypatch.setenv(variable, "gateway.test")
    with pytest.raises(LoopdError, match=f"{variable} is not a URL"):
        upstream(agent)


def test_a_gateways_token_goes_to_that_gateway_alone(upstream, proxy, stack, monkeypatch):
    model = stack.enter_context(ScriptedModel(in_turn()))
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "theirs")
    assert upstream().key == upstream(anthropic=GATEWAY).key == KEY
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    _, post = proxy(upstream())
    post().read()
    headers = model.requests[0].headers
    assert (headers["authorization"], headers.get("x-api-key")) == ("Bearer theirs", None)


def test_the_long_form_chooses_the_key_its_header_and_other_headers(upstream, proxy, stack, monkeypatch):
    model = stack.enter_context(ScriptedModel(in_turn()))
    entry = {"url": model.url, "key_env": "GATEWAY_KEY", "auth": "api-key", "headers": {"X-Team": "a $TEAM"}}
    for variable in "GATEWAY_KEY", "TEAM":
        with pytest.raises(LoopdError, match=variable):
            upstream(anthropic=entry)
        monkeypatch.setenv(variable, variable.lower())
    _, post = proxy(upstream(anthropic=entry))
    post().read()
    headers = model.requests[0].headers
    assert (headers["api-key"], headers["x-team"], headers.get("x-api-key")) == (
        "gateway_key",
        "a team",
        None,
    )


def test_a_gateway_with_no_key_is_not_bypassed_by_the_clis_own_login(upstream, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert upstream() is None
    monkeypatch.setenv("ANTHROPIC_BASE_URL", GATEWAY)
    with pytest.raises(LoopdError, match="Set ANTHROPIC_API_KEY"):
        upstream()


def test_a_subscriptions_login_is_not_relayed(upstream, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-oat01-dummy")
    with pytest.raises(LoopdError, match="subscription"):
        upstream()
