"""A model that follows a script, so that real agent CLIs can be run at no cost."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self

from loopd.agents import protocols
from loopd.agents.protocols import Call, Say, Shell
from loopd.agents.vendors import VENDORS

__all__ = ["Answer", "Call", "Fail", "Request", "Say", "Script", "ScriptedModel", "Shell", "in_turn"]


@dataclass(frozen=True)
class Request:
    text: str
    """Everything in the request: rules, prompt, and the tool results so far."""
    results: int
    """How many tool results it holds. A script that goes by this is not upset by retries."""
    key: str
    path: str
    body: dict[str, Any]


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


Action = Shell | Call | Say | Answer | Fail
Script = Callable[[Request], Action]


def in_turn(*actions: Action) -> Script:
    """One action for each tool result so far, and then "Done."."""
    return lambda request: actions[request.results] if request.results < len(actions) else Say("Done.")


class ScriptedModel(ThreadingHTTPServer):
    """Serves on loopback while it is open. Each reply reports `protocols.TOKENS` tokens."""

    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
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
        if not (events := protocols.BY_ENDPOINT.get(path.replace(":", "/").rpartition("/")[2])):
            self._send(200, "application/json", json.dumps(protocols.aside(path)))
            return
        key = next(filter(None, (self.headers[vendor.key_header] for vendor in VENDORS.values())), "")
        text = "\n".join(_strings(body))
        request = Request(text, protocols.tool_results(body), key.removeprefix("Bearer "), path, body)
        self.server.requests.append(request)
        action = self.server.script(request)
        if isinstance(action, Fail):
            error = {"error": {"code": action.status, "message": action.body}}
            sent = json.dumps(error if isinstance(action.body, str) else action.body)
            self._send(action.status, "application/json", sent, action.headers)
            return
        reply = protocols.answering(action.value, body) if isinstance(action, Answer) else action
        self._send(200, "text/event-stream", "".join(map(_frame, events(reply, body, path))))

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
