import json
import socket
from http.client import IncompleteRead
from threading import Thread

import pytest

from loopd.agents.protocols import TOKENS
from loopd.agents.scripted import ScriptedModel, in_turn
from loopd.agents.vendors import VENDORS
from loopd.steps.proxy.access import ProxyAccess, Upstream
from loopd.steps.proxy.meter import Meter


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
    assert meter.spent.tokens == TOKENS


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
    assert (refused.status, b"sandbox.network" in refused.read(), meter.spent.tokens) == (400, True, 0)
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
    assert (meter.spent.tokens, meter.last_failure.outcome) == (100, "outage")


@pytest.mark.parametrize("url", ["https://gw.test/ai", "https://gw.test/ai/", "https://gw.test/ai/v1/"])
def test_an_upstream_may_be_written_with_its_version_or_without(url):
    upstream = Upstream(VENDORS["openai"], url, "", Meter())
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
