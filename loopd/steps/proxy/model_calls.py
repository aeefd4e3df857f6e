"""Forwarding a model call: the real key goes in, and the reply is metered."""

import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from yarl import URL

from loopd.agents.vendors import KEY_HEADERS, is_bad_key, key_header, status_meant
from loopd.steps.proxy import failures
from loopd.steps.proxy.access import Upstream
from loopd.steps.proxy.meter import MeteredCall
from loopd.steps.proxy.transport import HOP_HEADERS, client, refusal, without
from loopd.text import REDACTED

_DROPPED_HEADERS = HOP_HEADERS | {
    "accept-encoding",
    "content-encoding",
    "content-length",
    "cookie",
    "set-cookie",
}
_SHORTEST_KEY = 8
"""A shorter one is a stand-in, as for a local model."""


async def forward(upstream: Upstream, request: web.BaseRequest) -> web.StreamResponse:
    name, stand_in = key_header(upstream.vendor.auth, upstream.token)
    if request.headers.get(name) != stand_in:
        return refusal(401, "This is not the key that loopd gave the step.")
    body = await request.read()
    if upstream.meter.halt:
        return refusal(400, upstream.meter.halt.detail)
    try:
        call = json.loads(body)
        objection = upstream.objection(call)
    except (ValueError, RecursionError):
        return refusal(400, "A model call must be JSON.")
    if objection:
        return refusal(400, objection)
    # Gemini CLI with no tools sends one empty tool, which is not a valid one.
    if isinstance(call, dict) and call.get("tools") == [{"functionDeclarations": []}]:
        del call["tools"]
        body = json.dumps(call).encode()
    return await _send(upstream, request, body, _model_asked(request.path, call))


async def _send(
    upstream: Upstream,
    request: web.BaseRequest,
    body: bytes,
    model: str,
) -> web.StreamResponse:
    url = URL(upstream.address(request.path)).update_query(request.query)
    upstream.meter.asked()
    try:
        async with client().post(
            url,
            data=body,
            headers=_headers(upstream, request),
            allow_redirects=False,
            proxy=_company_proxy(url.origin()),
        ) as reply:
            upstream.meter.heard()
            # Counting is free. Many gateways refuse to, and a CLI does without.
            if request.path.endswith(("/count_tokens", ":countTokens")):
                return await _whole(upstream, reply)
            if reply.status >= 300:
                response = await _whole(upstream, reply)
                _note_failure(upstream, request, reply.status, reply.headers, response.text or "")
                return response
            is_stream = reply.content_type == "text/event-stream"
            call = MeteredCall(upstream.meter, model, len(body), is_stream)
            return await _relay(upstream, request, reply, call)
    except (aiohttp.ClientError, ValueError) as error:
        failure = failures.of_connection(str(url.origin()), error)
        upstream.meter.failed(failure)
        return refusal(502, failure.halt.detail)


def _model_asked(path: str, call: Any) -> str:
    if in_path := re.search(r"/models/(.+):", path):
        return in_path[1]
    match call:
        case {"model": str(model)}:
            return model
    return ""


def _headers(upstream: Upstream, request: web.BaseRequest) -> dict[str, str]:
    headers = without(request.headers, {*_DROPPED_HEADERS, *KEY_HEADERS, *upstream.headers})
    name, value = key_header(upstream.auth or upstream.vendor.auth, upstream.key)
    return {**headers, name: value, **upstream.headers}


async def _whole(upstream: Upstream, reply: aiohttp.ClientResponse) -> web.Response:
    said = _without_key(upstream, await reply.text(errors="replace"))
    headers = without(reply.headers, _DROPPED_HEADERS | {"content-type"})
    return web.Response(status=reply.status, text=said, headers=headers, content_type=reply.content_type)


def _without_key(upstream: Upstream, said: str) -> str:
    """A vendor may quote the key that it refuses."""
    if len(upstream.key) < _SHORTEST_KEY:
        return said
    return said.replace(upstream.key, REDACTED)


def _note_failure(
    upstream: Upstream,
    request: web.BaseRequest,
    status: int,
    headers: Mapping[str, str],
    said: str,
) -> None:
    failure = failures.of_status(status, headers, said, upstream.key_variable)
    if not failure:
        return
    # Gemini streams its work. Its other calls go to small models, with quotas of their own.
    if request.path.endswith(":generateContent") and not is_bad_key(status, said):
        failure = failure._replace(may_pass=True)
    upstream.meter.failed(failure)


async def _relay(
    upstream: Upstream,
    request: web.BaseRequest,
    reply: aiohttp.ClientResponse,
    call: MeteredCall,
) -> web.StreamResponse:
    headers = without(reply.headers, _DROPPED_HEADERS)
    response = web.StreamResponse(status=reply.status, headers=headers)
    broken = None
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            call.read(chunk)
            await response.write(chunk)
    except ConnectionResetError:
        pass  # The CLI hung up.
    except aiohttp.ClientError as error:
        broken = failures.of_connection(str(reply.url.origin()), error)
        if request.transport:  # The CLI must see a broken reply as broken.
            request.transport.abort()
    finally:  # Also when the handler is cancelled, as a CLI hangs up once it has the last event.
        call.end()
        if call.reply.error:
            said = _without_key(upstream, json.dumps(call.reply.error))
            _note_failure(upstream, request, status_meant(said), {}, said)
        elif broken:
            upstream.meter.failed(broken)
        else:
            upstream.meter.answered(call.reply.refusal)
    return response


@cache
def _company_proxy(origin: URL) -> str | None:
    """The one that loopd's environment names, if any."""
    if origin.host in ("localhost", "127.0.0.1") or proxy_bypass(origin.host or ""):
        return None
    return getproxies().get(origin.scheme)
