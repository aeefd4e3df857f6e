"""A model that follows a script, so that real agent CLIs can be run at no cost."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self

from loopd.agents import protocols
from loopd.agents.protocols import Call, Say, Shell
from loopd.agents.usage import Json, Usage
from loopd.agents.vendors import KEY_HEADERS

__all__ = [
    "Answer",
    "Call",
    "Events",
    "Fail",
    "Request",
    "Say",
    "Script",
    "ScriptedModel",
    "Shell",
    "in_turn",
    "realistic",
    "with_burst",
]


@dataclass(frozen=True)
class Request:
    text: str
    """Everything in the request: rules, prompt, and the tool results so far."""
    results: int
    """How many tool results it holds. A script that goes by this is not upset by retries."""
    key: str
    path: str
    body: dict[str, Any]
    headers: Mapping[str, str] = field(default_factory=dict)
    """With their names in lower case."""


@dataclass(frozen=True)
class Answer:
    """A structured last word."""

    value: Any


@dataclass(frozen=True)
class Fail:
    status: int
    body: Any = "Scripted failure."
    """A message, or the vendor's whole JSON."""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Events:
    """A stream of the vendor's own events, under HTTP 200."""

    events: list[Json]


Action = Shell | Call | Say | Answer | Fail | Events
Script = Callable[[Request], Action]


def in_turn(*actions: Action) -> Script:
    """One action for each tool result so far, and then "Done."."""
    return lambda request: actions[request.results] if request.results < len(actions) else Say("Done.")


_OVERLOADED = Fail(529, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})


def with_burst(script: Script, at: int, seconds: float, failure: Action = _OVERLOADED) -> Script:
    """Fails for a while, once: from the first request that holds `at` tool results."""
    ends: float | None = None

    def failing(request: Request) -> Action:
        nonlocal ends
        if ends is None and request.results >= at:
            ends = time.monotonic() + seconds
            return failure
        if ends is not None and time.monotonic() < ends:
            return failure
        return script(request)

    return failing


def small(request: Request) -> Usage:
    """`protocols.TOKENS` tokens, whatever was asked."""
    return protocols.SMALL


def realistic(request: Request) -> Usage:
    """20,000 tokens of context and 1,000 more a turn. What the last turn sent comes from the cache."""
    if not request.results:
        return Usage(cache_write=20_000, output=300)
    return Usage(cache_read=19_000 + 1000 * request.results, cache_write=1000, output=300)


class ScriptedModel(ThreadingHTTPServer):
    """Serves on loopback while it is open. Unless `usage` names a model, the one asked answers."""

    def __init__(self, script: Script, usage: Callable[[Request], Usage] = small) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.usage = usage
        self.aside: Fail | None = None
        """Set to fail what a CLI asks on the side."""
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ScriptedModel

    def handle(self) -> None:
        with suppress(ConnectionError):  # A step that is killed hangs up.
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        protocol = protocols.BY_ENDPOINT.get(path.replace(":", "/").rpartition("/")[2])
        if not protocol:
            self._answer_aside(path)
            return
        request = self._request(path, body)
        self.server.requests.append(request)
        action = self.server.script(request)
        if isinstance(action, Fail):
            self._fail(action)
            return
        if isinstance(action, Answer):
            action = protocols.answering(action.value, body)
        if not isinstance(action, Events):
            usage = self.server.usage(request)
            usage = replace(usage, model=usage.model or protocols.model_asked(path, body))
            action = Events(list(protocol(action, body, usage)))
        self._send(200, "text/event-stream", "".join(map(_frame, action.events)))

    def _request(self, path: str, body: Json) -> Request:
        headers = {name.lower(): value for name, value in self.headers.items()}
        key = next((headers[name] for name in KEY_HEADERS if headers.get(name)), "")
        text = "\n".join(_strings(body))
        return Request(text, protocols.tool_results(body), key.removeprefix("Bearer "), path, body, headers)

    def _answer_aside(self, path: str) -> None:
        if self.server.aside:
            self._fail(self.server.aside)
        else:
            self._send(200, "application/json", json.dumps(protocols.aside(path)))

    def _fail(self, failure: Fail) -> None:
        body = failure.body
        if isinstance(body, str):
            body = {"error": {"code": failure.status, "message": body}}
        self._send(failure.status, "application/json", json.dumps(body), failure.headers)

    def _send(self, status: int, kind: str, text: str, headers: Mapping[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(text), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


def _frame(event: dict[str, Any]) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
