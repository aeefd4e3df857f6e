"""Forwarding a model call: the real key goes in, and the reply is metered."""

from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from yarl import URL

from loopd.agents.vendors import VENDORS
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
_KEY_HEADERS = {vendor.key_header for vendor in VENDORS.values()}
_SHORTEST_KEY = 8
"""A shorter one is a stand-in, as for a local model."""


async def forward(upstream: Upstream, request: web.BaseRequest) -> web.StreamResponse:
    vendor = upstream.vendor
    if request.headers.get(vendor.key_header) != vendor.key_prefix + upstream.token:
        return refusal(401, "This is not the key that loopd gave the step.")
    body = await request.read()
    if upstream.meter.halt:
        return refusal(400, upstream.meter.halt.detail)
    if objection := upstream.objection(body):
        return refusal(400, objection)

    url = URL(upstream.address(request.path)).update_query(request.query)
    headers = without(request.headers, _DROPPED_HEADERS | _KEY_HEADERS)
    headers[vendor.key_header] = vendor.key_prefix + upstream.key
    call = client().post(
        url,
        data=body,
        headers=headers,
        allow_redirects=False,
        proxy=_company_proxy(url.origin()),
    )
    try:
        async with call as reply:
            if reply.status >= 300:
                return await _relay_refusal(upstream, request, reply)
            return await _relay_reply(upstream, request, reply)
    except (aiohttp.ClientError, ValueError) as error:
        failure = failures.of_connection(str(url.origin()), error)
        upstream.meter.failed(failure)
        return refusal(502, failure.halt.detail)


async def _relay_refusal(
    upstream: Upstream,
    request: web.BaseRequest,
    reply: aiohttp.ClientResponse,
) -> web.Response:
    said = await reply.text(errors="replace")
    if len(upstream.key) >= _SHORTEST_KEY:  # A vendor may quote the key that it refuses.
        said = said.replace(upstream.key, REDACTED)
    # Many gateways refuse to count tokens, and a CLI does without.
    if not _only_counts_tokens(request):
        meter = upstream.meter
        failure = failures.of_refusal(reply.status, reply.headers, said, meter.key_variable)
        if failure:
            meter.failed(failure)
    headers = without(reply.headers, _DROPPED_HEADERS)
    return web.Response(status=reply.status, body=said.encode(), headers=headers)


async def _relay_reply(
    upstream: Upstream,
    request: web.BaseRequest,
    reply: aiohttp.ClientResponse,
) -> web.StreamResponse:
    headers = without(reply.headers, _DROPPED_HEADERS)
    response = web.StreamResponse(status=reply.status, headers=headers)
    upstream.meter.answered()
    call = MeteredCall(
        upstream.meter,
        size=request.content_length or 0,
        is_stream=reply.content_type == "text/event-stream",
        is_free=_only_counts_tokens(request),
    )
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            call.read(chunk)
            await response.write(chunk)
    except (aiohttp.ClientError, ConnectionError):
        if request.transport:  # The CLI must see a broken reply as broken.
            request.transport.abort()
    finally:
        call.end()
    return response


def _only_counts_tokens(request: web.BaseRequest) -> bool:
    return request.path.endswith(("/count_tokens", ":countTokens"))


@cache
def _company_proxy(origin: URL) -> str | None:
    """The one that loopd's environment names, if any."""
    if origin.host in ("localhost", "127.0.0.1") or proxy_bypass(origin.host or ""):
        return None
    return getproxies().get(origin.scheme)
