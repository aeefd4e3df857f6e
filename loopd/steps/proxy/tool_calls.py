"""Forwarding MCP to a step's tool servers: only the listed tools, and each call recorded.

The list is enforced here and not in the CLI, since an agent's shell can reach this too.
"""

import json
import re
import secrets
from typing import Any

import aiohttp
from aiohttp import web

from loopd.agents.record import ToolCall
from loopd.steps.proxy.tool_access import ToolAccess
from loopd.steps.proxy.transport import client, refusal
from loopd.steps.task import Halt, Outcome
from loopd.text import REDACTED, one_line

MAX_CALLS = 1000
MAX_ARGUMENTS = 64 << 10
MAX_REPLY = 16 << 20
_OPENING = ("initialize", "server/discover", "tools/list")
_METHODS = (*_OPENING, "tools/call", "ping", "notifications/initialized", "notifications/cancelled")
_HEADERS = re.compile(r"(?i)mcp-(session-id|protocol-version|param-.+)")
_CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_NO_SUCH_METHOD = -32601
_INVALID = -32602
_FAILED = -32603

Message = dict[str, Any]


class _ServerFailure(Exception):
    def __init__(self, outcome: Outcome, cause: str) -> None:
        super().__init__(cause)
        self.outcome = outcome


async def forward(access: ToolAccess, name: str, request: web.BaseRequest) -> web.Response:
    given = request.headers.get("authorization", "").encode(errors="replace")
    if name not in access.servers or not secrets.compare_digest(given, f"Bearer {access.stand_in}".encode()):
        return refusal(403, "This step has no such tools.")
    if request.method != "POST":
        return refusal(405, "loopd forwards only POST.")
    message = _parsed(await request.read())
    if message is None:
        return refusal(400, "Send one JSON-RPC request or notification.")
    if message["method"] not in _METHODS:
        return _error(message, _NO_SUCH_METHOD, "loopd forwards only tools.")
    if message["method"] == "tools/call":
        return await _call(access, name, request, message)
    try:
        response, answer = await _send(access, name, request, message)
        if response.status == 200 and message["method"] in ("initialize", "tools/list"):
            _require_tools(access, name, answer)
    except _ServerFailure as failure:
        if message["method"] in _OPENING:
            access.halt = access.halt or Halt(failure.outcome, str(failure))
        return _error(message, _FAILED, str(failure))
    return response


def _require_tools(access: ToolAccess, name: str, answer: Message) -> None:
    result = answer.get("result")
    if not isinstance(result, dict):
        said = one_line(_without_token(access, name, json.dumps(answer.get("error", "nothing in MCP"))))
        raise _ServerFailure("error", f"The tools of {name} answered {said}. Check its url.")
    if not isinstance(result.get("tools"), list):
        return
    access.offered.update((name, each["name"]) for each in result["tools"])
    absent = [each for each in access.servers[name].allow if (name, each) not in access.offered]
    if absent and not result.get("nextCursor"):
        raise _ServerFailure("error", f"{name} has no tool named {absent[0]}. Correct tools.{name}.allow.")


def _parsed(body: bytes) -> Message | None:
    """Built anew, so that the server cannot read in it anything but what was judged."""
    try:
        sent = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if not isinstance(sent, dict) or not isinstance(sent.get("method"), str):
        return None
    params = sent.get("params") or {}
    if not isinstance(params, dict):
        return None
    if sent["method"] == "tools/call":
        params = {key: params[key] for key in ("name", "arguments", "_meta") if key in params}
    # With no capabilities, the client is never asked for a model's answer or a person's.
    if sent["method"] == "initialize":
        params["capabilities"] = {}
    if isinstance(params.get("_meta"), dict) and _CLIENT_CAPABILITIES in params["_meta"]:
        params["_meta"][_CLIENT_CAPABILITIES] = {}
    message = {"jsonrpc": "2.0", "method": sent["method"], "params": params}
    if "id" in sent:
        message["id"] = sent["id"]
    return message


async def _call(access: ToolAccess, name: str, request: web.BaseRequest, message: Message) -> web.Response:
    if len(access.calls) >= MAX_CALLS:
        return _error(message, _INVALID, f"A step may make at most {MAX_CALLS:,} tool calls.")
    tool = message["params"].get("name")
    arguments = json.dumps(message["params"].get("arguments", {}), ensure_ascii=False)
    call = ToolCall(name, one_line(str(tool)), arguments, "refused")
    access.calls.append(call)
    if len(arguments) > MAX_ARGUMENTS:
        call.arguments = ""
        return _error(message, _INVALID, "A tool's arguments may be at most 64 KiB.")
    if tool not in access.servers[name].allow:
        return _error(message, _INVALID, f"{call.tool} is not in tools.{name}.allow in loopd.yaml.")

    call.outcome = "unanswered"
    try:
        response, answer = await _send(access, name, request, message)
    except _ServerFailure as failure:
        return _error(message, _FAILED, str(failure))
    result = answer.get("result")
    call.outcome = "done" if isinstance(result, dict) and not result.get("isError") else "failed"
    return response


async def _send(
    access: ToolAccess, name: str, request: web.BaseRequest, message: Message
) -> tuple[web.Response, Message]:
    """The response for the step, and the answer that it holds."""
    server = access.servers[name]
    headers = _headers(request, message, access.tokens.get(name))
    try:
        async with client().post(server.url, json=message, headers=headers, allow_redirects=False) as reply:
            _require_service(name, reply.status, message["method"])
            answer = await _answer_in(reply, message)
    except (OSError, aiohttp.ClientError, ValueError, RecursionError) as error:
        cause = f"The tools of {name} gave no answer ({type(error).__name__}). Check its url, and its server."
        raise _ServerFailure("unavailable", cause) from None

    _narrow(answer.get("result"), server.allow)
    text = _without_token(access, name, json.dumps(answer)) if answer else ""
    kept = {key: value for key, value in reply.headers.items() if _HEADERS.fullmatch(key)}
    return web.Response(status=reply.status, text=text, content_type="application/json", headers=kept), answer


def _without_token(access: ToolAccess, name: str, answer: str) -> str:
    """A server may quote it, most of all when it refuses it. `answer` is JSON."""
    if token := access.tokens.get(name):
        return answer.replace(json.dumps(token)[1:-1], REDACTED)
    return answer


def _headers(request: web.BaseRequest, message: Message, token: str | None) -> dict[str, str]:
    headers = {key: value for key, value in request.headers.items() if _HEADERS.fullmatch(key)}
    headers["accept"] = "application/json, text/event-stream"
    # A gateway may go by these, and not by the body.
    headers["mcp-method"] = message["method"]
    if message["method"] == "tools/call":
        headers["mcp-name"] = message["params"]["name"]
    if token:
        headers["authorization"] = f"Bearer {token}"
    return headers


def _require_service(name: str, status: int, method: str) -> None:
    answered = f"The tools of {name} answered HTTP {status}."
    if status in (401, 403):
        raise _ServerFailure("error", f"{answered} Check the token that its token_env names.")
    if status == 429 or status >= 500:
        raise _ServerFailure("unavailable", answered)
    if 300 <= status < 400 or (status >= 400 and method == "initialize"):
        raise _ServerFailure("error", f"{answered} Check its url.")


async def _answer_in(reply: aiohttp.ClientResponse, message: Message) -> Message:
    """Empty if there is none. Of a stream, all else is dropped, such as a request to the client."""
    body = bytearray()
    start = 0
    async for chunk in reply.content.iter_any():
        body += chunk.replace(b"\r", b"")
        if len(body) > MAX_REPLY:
            raise _ServerFailure("error", "The tool's answer is over 16 MiB. Ask for less.")
        if reply.content_type != "text/event-stream":
            continue
        while (end := body.find(b"\n\n", max(start, len(body) - len(chunk) - 1))) >= 0:
            data = b"\n".join(re.findall(rb"(?m)^data:(.*)", body[start:end]))
            start = end + 2
            answer = _as_answer(data)
            if answer and answer.get("id") == message.get("id"):
                return answer
    return _as_answer(body) if reply.content_type == "application/json" else {}


def _as_answer(data: bytes | bytearray) -> Message:
    value = json.loads(data) if data.strip() else None
    if isinstance(value, dict) and "method" not in value:
        return value
    return {}


def _narrow(result: Any, allowed: list[str]) -> None:
    if not isinstance(result, dict):
        return
    if "capabilities" in result:
        result["capabilities"] = {"tools": {}}
    if isinstance(result.get("tools"), list):
        listed = [each for each in result["tools"] if isinstance(each, dict)]
        result["tools"] = [each for each in listed if each.get("name") in allowed]


def _error(message: Message, code: int, text: str) -> web.Response:
    error = {"code": code, "message": text}
    return web.json_response({"jsonrpc": "2.0", "id": message.get("id"), "error": error})
