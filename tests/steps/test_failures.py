"""What each failure of a model's vendor means for a step."""

import json
import socket
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from loopd.agents.protocols import BY_ENDPOINT, SMALL
from loopd.agents.reply import ReplyReader
from loopd.agents.scripted import Events, with_burst
from loopd.steps.proxy import failures
from loopd.steps.proxy.meter import Meter
from loopd.steps.run import run_step
from tests.support.agents import Call, Fail, Say, Shell, in_turn, scripted

RATE_LIMIT = {"code": "rate_limit_exceeded", "message": "Rate limit reached. Please try again in 0.1s."}
FAILED = {"type": "response.failed", "response": {"id": "r", "error": RATE_LIMIT, "usage": None}}


@pytest.fixture
def wait(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr("loopd.steps.proxy.meter.monotonic", lambda: now[-1])
    return lambda seconds: now.append(now[-1] + seconds)


@pytest.mark.parametrize(
    ("failure", "outcome", "seconds"),
    [
        (Fail(400, "API key not valid. API_KEY_INVALID"), "error", None),
        (Fail(401), "error", None),
        (Fail(429, headers={"retry-after": "7200"}), "out-of-quota", 7200),
        (Fail(503, headers={"retry-after": "7200"}), "outage", 7200),
        (Fail(429, {"error": {"type": "usage_limit_reached", "resets_in_seconds": 60}}), "out-of-quota", 60),
        (Fail(429, {"error": {"code": "insufficient_quota"}}), "out-of-quota", None),
        (Fail(400, "Your credit balance is too low"), "out-of-quota", None),
    ],
)
def test_a_failure_that_will_last_ends_the_step(proxy, failure, outcome, seconds):
    meter, post = proxy(lambda _: failure)
    assert post().status == failure.status
    assert meter.halt.outcome == outcome
    if seconds:
        assert (meter.halt.retry_at - datetime.now(UTC)).total_seconds() == pytest.approx(seconds, abs=50)
    else:
        assert meter.halt.retry_at is None


def test_geminis_daily_quota_waits_for_its_day_and_not_for_its_delay(proxy):
    details = [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}, {"retryDelay": "20s"}]
    meter, post = proxy(lambda _: Fail(429, {"error": {"details": details}}), "google")
    post("/v1beta/models/gemini-2.5-pro:streamGenerateContent")
    there = meter.halt.retry_at.astimezone(ZoneInfo("America/Los_Angeles"))
    assert (meter.halt.outcome, f"{there:%T}") == ("out-of-quota", "00:00:00")
    assert timedelta() < there - datetime.now(UTC) <= timedelta(hours=25)


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [
        (Fail(429), "out-of-quota"),
        (Fail(529), "outage"),
        (Fail(403), "error"),
        (Events([FAILED]), "out-of-quota"),
        (Events([{"type": "error", **RATE_LIMIT}]), "out-of-quota"),
        (Events([{"type": "error", "error": {"type": "overloaded_error"}}]), "outage"),
        (Events([{"error": {"code": 503, "message": "Later."}}]), "outage"),
    ],
)
@pytest.mark.parametrize(("has_begun", "patience"), [(False, 20), (True, 120)])
def test_a_failure_that_may_pass_is_free_and_ends_the_step_only_if_it_lasts(
    proxy, wait, failure, outcome, has_begun, patience
):
    meter, post = proxy(lambda _: failure)
    if has_begun:
        meter.answered()
    for seconds in 0, 0, 0, patience - 1, 2:
        assert meter.halt is None
        wait(seconds)
        post().read()
    assert (meter.halt.outcome, meter.spent.tokens) == (outcome, 0)


def test_an_answer_between_two_bursts_renews_the_patience(proxy, wait):
    actions = iter([Fail(529), Say("Here."), Fail(529)])
    meter, post = proxy(lambda _: next(actions))
    for _ in range(3):
        post().read()
        wait(200)
    assert meter.halt is None


def test_a_vendor_that_never_answers_is_to_blame_for_a_timeout(wait):
    meter = Meter()
    meter.asked()
    assert meter.trouble is None
    wait(121)
    assert meter.trouble.outcome == "outage"


def test_a_gateway_that_will_not_count_tokens_does_not_end_the_step(proxy, monkeypatch):
    monkeypatch.setitem(BY_ENDPOINT, "count_tokens", BY_ENDPOINT["messages"])
    meter, post = proxy(lambda _: Fail(401))
    assert (post("/v1/messages/count_tokens").status, meter.halt) == (401, None)


def test_an_upstream_that_is_down_is_named(proxy, stack):
    closed = stack.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    meter, post = proxy(url := f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert (post().status, meter.last_failure.outcome) == (502, "outage")
    assert url in meter.last_failure.detail


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ({"delta": {"stop_reason": "refusal"}}, ""),
        ({"item": {"content": [{"type": "refusal", "refusal": "No."}]}}, "No."),
        ({"choices": [{"finish_reason": "content_filter"}]}, ""),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "The model refused: SAFETY."),
        ({"candidates": [{"finishReason": "STOP"}]}, None),
        ({"delta": {"text": '"stop_reason": "refusal", "error"'}}, None),
    ],
)
def test_a_refusal_is_seen_in_every_protocol(event, words):
    reply = ReplyReader("")
    reply.read(json.dumps(event).encode())
    assert (reply.refusal, reply.error) == (words, None)


def test_a_lasting_outage_ends_the_step_with_its_files(task, tree, monkeypatch):
    monkeypatch.setattr(failures, "PATIENCE", timedelta(seconds=1))
    with scripted(with_burst(in_turn(Shell("touch made")), at=1, seconds=600)) as model:
        result = run_step(task("claude-code", "host", model))
    assert (result.outcome, (tree / "made").exists()) == ("outage", True)
    assert result.record.cost > 0


def test_a_rate_limit_inside_codexs_stream_is_a_rate_limit(task):
    with scripted(lambda _: Events([FAILED])) as model:
        result = run_step(task("codex", "host", model))
    assert (result.outcome, result.record.tokens) == ("out-of-quota", 0)


def test_gemini_does_without_a_routing_model_that_the_key_may_not_use(task):
    with scripted(in_turn()) as model:
        model.aside = Fail(403)
        result = run_step(task("gemini", "host", model))
    assert (result.outcome, result.record.text) == ("done", "Done."), result.detail


@pytest.mark.parametrize("reply", [Say("I will not."), Shell("true")])
def test_a_refusal_is_neither_done_nor_a_dead_guard(task, reply):
    def refuse(_):
        events = list(BY_ENDPOINT["messages"](reply, {}, SMALL))
        events[-2]["delta"] = {"stop_reason": "refusal", "stop_details": {"explanation": "Not this."}}
        return Events(events)

    with scripted(refuse) as model:
        result = run_step(task("claude-code", "host", model, timeout=30))
    assert (result.outcome, result.record.text) == ("refused", "Not this.")


def test_a_dead_guard_is_seen_in_a_step_that_was_cut_short(task, monkeypatch):
    monkeypatch.setattr("loopd.steps.agent.hook_command", lambda *_: "true")
    with scripted(in_turn(Shell("ls"), Fail(402))) as model:
        result = run_step(task("claude-code", "host", model))
    assert (result.outcome, "guard" in result.detail) == ("error", True)


def test_claude_code_makes_no_nested_repository(task, tree):
    helper = {"description": "Help", "prompt": "Help.", "isolation": "worktree"}
    with scripted(in_turn(Call("EnterWorktree", {}), Call("Agent", helper))) as model:
        assert run_step(task("claude-code", "bubblewrap", model)).outcome == "done"
    assert sorted(path.name for path in tree.iterdir()) == [".git", "README.md"]
    assert "isolation:worktree has been denied" in model.requests[-1].text
