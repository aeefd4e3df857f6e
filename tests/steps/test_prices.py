"""Each expected price is worked out by hand, from the vendor's list, in millionths of a dollar."""

import json
import math
from dataclasses import replace

import pytest

from loopd.agents.adapters import ADAPTERS
from loopd.agents.prices import cost_of
from loopd.agents.scripted import Events, realistic, with_burst
from loopd.agents.usage import Usage
from loopd.config.settings import Price
from loopd.steps.proxy.meter import Meter, MeteredCall
from loopd.steps.run import run_step
from loopd.steps.task import NOTHING, UNLIMITED, Amount
from tests.support.agents import Shell, in_turn, scripted

SONNET = "claude-sonnet-4-5-20250929"


def metered(*events, asked="", prices=None):
    meter = Meter(prices=prices or {})
    call = MeteredCall(meter, asked, 4000, is_stream=True)
    stream = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events).encode()
    for start in range(0, len(stream), 7):
        call.read(stream[start : start + 7])
    call.end()
    return meter


def claude(start, end=None, model=SONNET):
    return [{"message": {"model": model, "usage": start}}, {"type": "message_delta", "usage": end or {}}]


CACHED = {
    "input_tokens": 10,
    "cache_read_input_tokens": 1000,
    "cache_creation_input_tokens": 300,
    "cache_creation": {"ephemeral_5m_input_tokens": 200, "ephemeral_1h_input_tokens": 100},
    "output_tokens": 1,
}
ITERATIONS = [
    {"type": "compaction", "input_tokens": 1000, "output_tokens": 100},
    {"type": "advisor_message", "model": "claude-opus-4-5", "input_tokens": 100, "output_tokens": 10},
    {"type": "message", "input_tokens": 10, "output_tokens": 5},
]
RESPONSE = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 900},
    "output_tokens": 50,
    "output_tokens_details": {"reasoning_tokens": 40},
    "total_tokens": 1050,
}
CHAT = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}, "completion_tokens": 50}
GEMINI = {
    "promptTokenCount": 1000,
    "cachedContentTokenCount": 800,
    "candidatesTokenCount": 10,
    "thoughtsTokenCount": 90,
}


@pytest.mark.parametrize(
    ("events", "tokens", "price"),
    [
        (claude(CACHED, {"output_tokens": 50}), 1360, 30 + 300 + 750 + 600 + 750),
        (claude(CACHED, {"input_tokens": None, "output_tokens": 50}), 1360, 2430),
        (claude({"input_tokens": 300_000}), 300_000, 300_000 * 6),  # Twice the price of a small call.
        (
            claude({"input_tokens": 10}, {"output_tokens": 5, "iterations": ITERATIONS}),
            1225,
            4500 + 750 + 105,
        ),
        (claude({"input_tokens": 10, "server_tool_use": {"web_search_requests": 2}}), 10, 30 + 20_000),
        (claude({"input_tokens": 10}, model="anthropic/claude-sonnet-4-5"), 10, 30),
        (claude({"input_tokens": 10}, model=f"us.anthropic.{SONNET}-v1:0"), 10, 33),
        ([{"response": {"model": "gpt-5.5", "usage": RESPONSE}}], 1050, 500 + 450 + 1500),
        ([{"response": {"model": "gpt-5.5", "usage": RESPONSE, "service_tier": "flex"}}], 1050, 1225),
        ([{"model": "gpt-5.5", "usage": CHAT}], 1050, 2450),
        ([{"modelVersion": "gemini-2.5-pro", "usageMetadata": GEMINI}] * 2, 1100, 300 + 120 + 750),
    ],
)
def test_a_call_is_priced_as_its_vendor_would(events, tokens, price):
    meter = metered(*events)
    assert (meter.spent.tokens, meter.unpriced) == (tokens, [])
    assert meter.spent.dollars == pytest.approx(price / 1e6)


def test_an_unknown_model_is_priced_high_and_named():
    meter = metered(*claude({"input_tokens": 1000}, model="qwen"))
    assert (meter.spent.dollars, meter.unpriced) == (pytest.approx(0.015), ["qwen"])


@pytest.mark.parametrize(
    ("name", "answered", "asked"),
    [("ollama/Qwen", "qwen", ""), ("alias", SONNET, "alias"), ("claude-sonnet-4-5", SONNET, "")],
)
def test_a_teams_own_price_comes_first(name, answered, asked):
    prices = {name: Price(input=2, output=0, cache_read=1)}
    meter = metered(*claude(CACHED, model=answered), asked=asked, prices=prices)
    assert (meter.spent.dollars, meter.unpriced) == (pytest.approx((20 + 1000 + 600) / 1e6), [])


@pytest.mark.parametrize(
    "usage", [None, "lots", {"input_tokens": -5}, {"input_tokens": "5", "iterations": [1]}]
)
def test_a_reply_with_no_usable_count_is_not_free(usage):
    assert metered({"usage": usage}, asked=SONNET).spent.dollars > 0.003


def test_a_sum_is_not_priced_as_one_large_call():
    assert cost_of(Usage(SONNET, input=1_000_000, calls=10), {}).dollars == pytest.approx(3)


def test_calls_are_priced_one_by_one(proxy):
    meter, post = proxy(lambda _: Events(claude({"input_tokens": 150_000})))
    for _ in range(2):
        post().read()
    assert meter.spent.dollars == pytest.approx(0.9)


# Three replies: 22,000 tokens new, 41,000 from the cache, and 900 written.
SONNET_SESSION = 22_000 * 3.75 + 41_000 * 0.3 + 900 * 15


@pytest.mark.parametrize(
    ("agent", "model_name", "price"),
    [
        ("claude-code", "claude-sonnet-4-5", SONNET_SESSION),
        ("codex", "gpt-5.5", 22_000 * 5 + 41_000 * 0.5 + 900 * 30),
        ("gemini", "gemini-2.5-pro", 22_000 * 1.5 + 41_000 * 0.15 + 900 * 7.5),
        ("opencode", "anthropic/claude-sonnet-4-5", SONNET_SESSION),
    ],
)
def test_each_cli_rides_out_bursts_and_pays_the_right_price(task, agent, model_name, price):
    paid = []

    def pay(amount):
        paid.append(amount)
        return UNLIMITED

    script = in_turn(Shell("true"), Shell("true"))
    script = with_burst(with_burst(script, at=1, seconds=3), at=0, seconds=3)
    with scripted(script, usage=realistic) as model:
        result = run_step(task(agent, "host", model, model_name=model_name, pay=pay))
    record = result.record
    assert (result.outcome, record.tokens, record.unpriced) == ("done", 63_900, []), result.detail
    assert len(model.requests) >= 5
    assert record.cost == pytest.approx(price / 1e6) == sum(paid, NOTHING).dollars

    # On its own login, only this would be known.
    reported, _ = ADAPTERS[agent].record(result.stdout)
    assert Meter().price(reported.usage, model_name).dollars == pytest.approx(record.cost, abs=0.0001)


def test_codex_on_its_own_login_is_priced_as_its_default_model(task):
    with scripted(in_turn()) as model:
        assert run_step(task("codex", "host", model)).record.model == ADAPTERS["codex"].usual_model


def test_a_step_over_its_dollars_is_killed_and_keeps_its_files_and_its_price(task, tree):
    script = in_turn(Shell('touch made; echo half >"$LOOPD_OUTPUT"'), *[Shell("true")] * 5)
    with scripted(script, usage=realistic) as model:
        step = task("claude-code", "host", model, model_name="claude-sonnet-4-5")
        result = run_step(replace(step, allowance=Amount(math.inf, 0.10)))
    assert (result.outcome, result.output, (tree / "made").exists()) == ("over-budget", "half\n", True)
    assert result.record.cost == pytest.approx(SONNET_SESSION / 1e6)
