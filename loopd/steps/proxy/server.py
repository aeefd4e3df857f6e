"""The sandbox's only door: model calls, the guard's questions and the listed hosts."""

import asyncio
import atexit
import logging
import re
import socket
import threading
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from typing import Any, TypeVar
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from yarl import URL

from loopd.agents.vendors import Usage
from loopd.steps.proxy.access import Door, Upstream
from loopd.steps.proxy.meter import Halt
from loopd.text import REDACTED

T = TypeVar("T")
MAX_BODY = 64 << 20
_BYTES_A_TOKEN = 4
_HOP = {"host", "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade", "expect"}
_REWRITTEN = _HOP | {"content-length", "content-encoding", "accept-encoding", "set-cookie", "cookie"}
_KEYS = {"authorization", "x-api-key", "x-goog-api-key"}
_starting = threading.Lock()
# What a step sends is its own affair: a malformed request gets its 400, and no line in loopd's log.
_silent = logging.Logger("loopd.proxy", logging.CRITICAL)


@contextmanager
def serving(door: Door, listener: socket.socket) -> Iterator[None]:
    runner = _on_loop(_open(door, listener))
    try:
        yield
    finally:
        _on_loop(_close(runner))


def _on_loop(work: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="proxy", daemon=True).start()
    return loop


@cache
def _client() -> aiohttp.ClientSession:
    client = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=15),
        cookie_jar=aiohttp.DummyCookieJar(),
    )
    atexit.register(lambda: _on_loop(client.close()))
    return client


async def _open(door: Door, listener: socket.socket) -> web.ServerRunner:
    server = web.Server(partial(_handle, door), handler_cancellation=True, access_log=None, logger=_silent)
    runner = web.ServerRunner(server, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    return runner


async def _close(runner: web.ServerRunner) -> None:
    for connection in runner.server.connections if runner.server else ():
        if connection.transport:
            connection.transport.abort()
    await runner.cleanup()


async def _handle(door: Door, request: web.BaseRequest) -> web.StreamResponse:
    if request.method == "CONNECT" or not request.raw_path.startswith("/"):
        return await _pass_on(door, request)
    request = request.clone(client_max_size=MAX_BODY)
    posted_to = request.path if request.method == "POST" else ""
    if door.guard and posted_to == "/guard":
        reason = await asyncio.to_thread(door.guard, await request.read())
        return web.Response() if reason is None else web.Response(status=403, text=reason)
    if door.upstream and re.fullmatch(door.upstream.vendor.endpoints, posted_to):
        return await _call_model(door.upstream, request)
    return _refusal(404, "loopd's proxy forwards only model calls.")


async def _call_model(upstream: Upstream, request: web.BaseRequest) -> web.StreamResponse:
    vendor, meter = upstream.vendor, upstream.meter
    if request.headers.get(vendor.key_header) != vendor.key_prefix + upstream.token:
        return _refusal(401, "This is not the key that loopd gave the step.")
    body = await request.read()
    if meter.halt:
        return _refusal(400, meter.halt.detail)
    if objection := upstream.objection(body):
        return _refusal(400, objection)
    url = URL(upstream.address(request.path)).update_query(request.query)
    headers = _without(request.headers, _REWRITTEN | _KEYS)
    headers[vendor.key_header] = vendor.key_prefix + upstream.key
    call = _client().post(url, data=body, headers=headers, allow_redirects=False, proxy=_via(url.origin()))
    try:
        async with call as reply:
            if reply.status >= 300:
                return await _refused(upstream, request, reply)
            return await _stream(upstream, request, reply)
    except (aiohttp.ClientError, ValueError) as error:
        detail = f"The model at {url.origin()} cannot be reached ({error}). Check the network, and upstreams."
        meter.failed(Halt("error", detail))
        return _refusal(502, detail)


async def _refused(
    upstream: Upstream, request: web.BaseRequest, reply: aiohttp.ClientResponse
) -> web.Response:
    said = await reply.text(errors="replace")
    # A vendor may quote the key that it refuses. A short one is a stand-in, as for a local model.
    said = said.replace(upstream.key, REDACTED) if len(upstream.key) >= 8 else said
    if not _only_counts(request):  # Many gateways refuse that, and a CLI does without.
        upstream.meter.refused(reply.status, reply.headers, said)
    return web.Response(status=reply.status, body=said.encode(), headers=_without(reply.headers, _REWRITTEN))


async def _stream(
    upstream: Upstream, request: web.BaseRequest, reply: aiohttp.ClientResponse
) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, headers=_without(reply.headers, _REWRITTEN))
    usage, counted, size, rest = Usage(), 0, request.content_length or 0, b""
    upstream.meter.answered()
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            size, rest = size + len(chunk), rest + chunk
            if reply.content_type == "text/event-stream" and b"\n" in chunk:
                *lines, rest = rest.split(b"\n")
                for line in lines:
                    usage.read(line)
                upstream.meter.spend(usage.tokens - counted, usage.model)
                counted = usage.tokens
            await response.write(chunk)
    except (aiohttp.ClientError, ConnectionError):
        if request.transport:  # The CLI must see a broken reply as broken.
            request.transport.abort()
    finally:
        usage.read(rest)
        # A reply that was dropped, or a local model's, may give no count. It must not be free.
        estimate = 0 if _only_counts(request) else size // _BYTES_A_TOKEN
        upstream.meter.spend((usage.tokens or estimate) - counted, usage.model)
    return response


def _only_counts(request: web.BaseRequest) -> bool:
    return request.path.endswith(("/count_tokens", ":countTokens"))


async def _pass_on(door: Door, request: web.BaseRequest) -> web.StreamResponse:
    is_tunnel = request.method == "CONNECT"
    url = URL(f"https://{request.raw_path}" if is_tunnel else request.raw_path)
    if not (url.raw_host and url.port and door.admits(url.raw_host, url.port)):
        return _refusal(403, f"{url.raw_host}:{url.port} is not in sandbox.network. Add it there.")
    try:
        return await (_tunnel(request, url.raw_host, url.port) if is_tunnel else _fetch(request, url))
    except (OSError, aiohttp.ClientError) as error:
        return _refusal(502, f"{url.raw_host} cannot be reached: {error}")


async def _fetch(request: web.BaseRequest, url: URL) -> web.StreamResponse:
    async with _client().request(
        request.method,
        url,
        data=request.content if request.body_exists else None,
        headers=_without(request.headers, _HOP),
        allow_redirects=False,
        auto_decompress=False,
        skip_auto_headers=["accept-encoding"],
    ) as reply:
        response = web.StreamResponse(status=reply.status, headers=_without(reply.headers, _HOP))
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            await response.write(chunk)
        return response


async def _tunnel(request: web.BaseRequest, host: str, port: int) -> web.StreamResponse:
    far_reader, far_writer = await asyncio.open_connection(host, port)
    with closing(far_writer):
        # aiohttp serves no tunnels, so the connection is taken from it.
        assert request.transport
        request.transport.pause_reading()
        reader, writer = await asyncio.open_connection(sock=request.transport.get_extra_info("socket").dup())
        with closing(writer), closing(request.transport):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(_pour(reader, far_writer), _pour(far_reader, writer))
    return web.Response()


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof()


@cache
def _via(origin: URL) -> str | None:
    """The company's own proxy, where loopd's environment names one."""
    is_direct = origin.host in ("localhost", "127.0.0.1") or proxy_bypass(origin.host or "")
    return None if is_direct else getproxies().get(origin.scheme)


def _without(headers: Mapping[str, str], names: set[str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in names}


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"type": "loopd", "message": message}}, status=status)
