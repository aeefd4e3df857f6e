import json
import socket
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection, IncompleteRead
from threading import Thread

import pytest

from loopd.agents.protocols import BY_ENDPOINT, TOKENS
from loopd.agents.scripted import Fail, ScriptedModel, in_turn
from loopd.agents.vendors import VENDORS
from loopd.steps.proxy.access import ProxyAccess, Upstream
from loopd.steps.proxy.meter import Meter
from loopd.steps.proxy.server import serving


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def proxy(stack):
    """Opens a step's proxy to a URL or a script. Gives its meter, and a function that posts to it."""

    def start(to, provider="anthropic", online=False):
        url = to if isinstance(to, str) else stack.enter_context(ScriptedModel(to)).url
        vendor = VENDORS[provider]
        upstream = Upstream(vendor, url, "real-key", Meter(vendor.key_variable), online)
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(serving(ProxyAccess(upstream=upstream), listener))

        def post(path="/v1/messages", token=upstream.token, body="{}"):
            connection = stack.enter_context(closing(HTTPConnection(*listener.getsockname(), timeout=30)))
            connection.request("POST", path, body, {vendor.key_header: vendor.key_prefix + token})
            return connection.getresponse()

        return upstream.meter, post

    return start


@pytest.mark.parametrize(
    ("provider", "path"),
    [
        ("anthropic", "/v1/messages?beta=true"),
        ("openai", "/v1/responses"),
        ("openai", "/v1/chat/completions"),
        ("google", "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse"),
    ],
)
def test_tokens_are_counted_in_every_protocol(proxy, provider, path):
    meter, post = proxy(in_turn(), provider)
    assert b"Done." in post(path, body=json.dumps({"padding": "x" * 3_000_000})).read()
    assert meter.tokens == TOKENS


def test_only_the_steps_own_model_calls_are_forwarded(proxy):
    requests = []
    _, post = proxy(requests.append)
    for path in ("/v1/files", "/v1/messages/batches", "/v1/messages/../files", "/v1/responses", "/guard"):
        assert post(path).status == 404
    assert post(token="guessed").status == 401
    assert not requests


PAGE = "https://shop.test/?secret"


@pytest.mark.parametrize(
    "call",
    [
        {"tools": [{"name": "Bash"}, {"type": "web_fetch_20250910", "name": "web_fetch"}]},
        {"tools": [{"type": "mcp", "server_url": PAGE}]},
        {"tools": [{"functionDeclarations": []}, {"urlContext": {}}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
        {"mcp_servers": [{"type": "url", "url": PAGE}]},
        {"web_search_options": {}},
        {"messages": [{"content": [{"type": "document", "source": {"type": "url", "url": PAGE}}]}]},
        {"input": [{"content": [{"type": "input_image", "image_url": PAGE}]}]},
        {"contents": [{"parts": [{"fileData": {"fileUri": PAGE}}]}]},
    ],
)
def test_the_vendor_goes_to_the_network_only_for_a_step_that_may(proxy, call):
    (meter, sealed), (_, online) = proxy(in_turn()), proxy(in_turn(), online=True)
    refused = sealed(body=json.dumps(call))
    assert (refused.status, b"sandbox.network" in refused.read(), meter.tokens) == (400, True, 0)
    assert online(body=json.dumps(call)).status == 200


def test_addresses_that_the_model_only_reads_are_forwarded(proxy):
    data = {"url": PAGE, "tools": {"type": "array"}}
    blocks = [
        {"type": "tool_use", "name": "WebFetch", "input": data},
        {"type": "text", "text": PAGE},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
    ]
    call = {
        "messages": [{"content": blocks}],
        "tools": [{"name": "Own", "input_schema": {"properties": data}}],
    }
    _, post = proxy(in_turn())
    assert post(body=json.dumps(call)).status == 200
    assert post(body="{tools: []}").status == 400


def test_a_reply_streams_through_and_one_that_breaks_off_is_neither_whole_nor_free(proxy, stack):
    server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    meter, post = proxy(f"http://127.0.0.1:{server.getsockname()[1]}")
    accepted = []

    def begin():
        accepted.append(server.accept()[0])
        accepted[0].recv(9999)
        accepted[0].sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\nfirst\r\n")

    Thread(target=begin).start()
    reply = post(body="{}".ljust(395))
    assert reply.read(5) == b"first"
    accepted[0].close()
    with pytest.raises((IncompleteRead, ConnectionError)):
        reply.read()
    assert meter.tokens == 100


@pytest.mark.parametrize(
    ("failure", "outcome", "wait"),
    [
        (Fail(400, "API key not valid. API_KEY_INVALID"), "error", None),
        (Fail(403), "error", None),
        (Fail(429, headers={"retry-after": "7200"}), "out-of-quota", 7200),
        (Fail(429, {"error": {"type": "usage_limit_reached", "resets_in_seconds": 60}}), "out-of-quota", 60),
        (Fail(429, {"error": {"code": "insufficient_quota"}}), "out-of-quota", None),
        (Fail(429, "GenerateRequestsPerDayPerProjectPerModel"), "out-of-quota", None),
        (Fail(400, "Your credit balance is too low"), "out-of-quota", None),
    ],
)
def test_a_refusal_that_will_last_ends_the_step(proxy, failure, outcome, wait):
    meter, post = proxy(lambda _: failure)
    assert post().status == failure.status
    assert meter.halt.outcome == outcome
    if wait:
        assert abs(meter.halt.retry_at - datetime.now(UTC) - timedelta(seconds=wait)) < timedelta(seconds=50)
    else:
        assert meter.halt.retry_at is None


@pytest.mark.parametrize(("status", "outcome"), [(429, "out-of-quota"), (529, "outage")])
def test_a_passing_failure_is_retried_for_longer_once_there_is_work_to_lose(proxy, status, outcome):
    (fresh, post_fresh), (busy, post_busy) = (proxy(lambda _: Fail(status)) for _ in range(2))
    busy.spend(1)
    for _ in range(3):
        assert fresh.halt is None
        assert post_fresh().status == post_busy().status == status
    assert (fresh.halt.outcome, busy.halt, busy.last_failure.outcome) == (outcome, None, outcome)


def test_a_gateway_that_will_not_count_tokens_does_not_end_the_step(proxy, monkeypatch):
    monkeypatch.setitem(BY_ENDPOINT, "count_tokens", BY_ENDPOINT["messages"])
    meter, post = proxy(lambda _: Fail(403))
    assert (post("/v1/messages/count_tokens").status, meter.halt) == (403, None)


def test_an_upstream_that_is_down_is_named(proxy, stack):
    closed = stack.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    meter, post = proxy(url := f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert [post().status for _ in range(3)] == [502] * 3
    assert url in meter.halt.detail


@pytest.mark.parametrize("url", ["https://gw.test/ai", "https://gw.test/ai/", "https://gw.test/ai/v1/"])
def test_an_upstream_may_be_written_with_its_version_or_without(url):
    upstream = Upstream(VENDORS["openai"], url, "", Meter(""))
    assert upstream.address("/v1/responses") == "https://gw.test/ai/v1/responses"


def test_an_upstream_keeps_its_query(proxy, stack):
    model = stack.enter_context(ScriptedModel(in_turn()))
    _, post = proxy(f"{model.url}/openai/v1?api-version=preview", "openai")
    assert b"Done." in post("/v1/responses").read()
    assert model.requests[0].path == "/openai/v1/responses"


def test_a_listed_host_admits_no_other_name_or_port():
    access = ProxyAccess(["Example.test", "*.wild.test", "db.test:5432"])
    for host, port in [
        ("example.test", 443),
        ("EXAMPLE.test", 80),
        ("a.b.wild.test", 443),
        ("db.test", 5432),
    ]:
        assert access.admits(host, port)
    for host in (
        "a.example.test",
        "exampleXtest",
        "example.test.evil",
        "wild.test",
        "notwild.test",
        "db.test",
    ):
        assert not access.admits(host, 443)
    assert not access.admits("example.test", 22)
