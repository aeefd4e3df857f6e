"""A step's proxy, which is the only way out of its sandbox.

It serves model calls, the guard's questions, and the listed tools and hosts, and nothing else.
"""

import asyncio
import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from aiohttp import web

from loopd.steps.proxy import listed_hosts, model_calls, tool_calls
from loopd.steps.proxy.access import ProxyAccess
from loopd.steps.proxy.transport import on_event_loop, refusal

MAX_BODY = 64 << 20
# A step's malformed request gets its 400, and no line in loopd's log.
_silent = logging.Logger("loopd.proxy", logging.CRITICAL)


@contextmanager
def serving(access: ProxyAccess, listener: socket.socket) -> Iterator[None]:
    runner = on_event_loop(_open(access, listener))
    try:
        yield
    finally:
        on_event_loop(_close(runner))


async def _open(access: ProxyAccess, listener: socket.socket) -> web.ServerRunner:
    server = web.Server(
        partial(_route, access),
        handler_cancellation=True,
        access_log=None,
        logger=_silent,
    )
    runner = web.ServerRunner(server, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    return runner


async def _close(runner: web.ServerRunner) -> None:
    if runner.server:
        for connection in runner.server.connections:
            if connection.transport:
                connection.transport.abort()
    await runner.cleanup()


async def _route(access: ProxyAccess, request: web.BaseRequest) -> web.StreamResponse:
    if request.method == "CONNECT" or not request.raw_path.startswith("/"):
        return await listed_hosts.forward(access, request)
    request = request.clone(client_max_size=MAX_BODY)
    if request.path.startswith("/tools/"):
        return await tool_calls.forward(access.tools, request.path.removeprefix("/tools/"), request)
    if request.method == "POST":
        if access.guard and request.path == "/guard":
            reason = await asyncio.to_thread(access.guard, await request.read())
            if reason is None:
                return web.Response()
            return web.Response(status=403, text=reason)
        upstream = access.upstream
        if upstream and re.fullmatch(upstream.vendor.endpoints, request.path):
            return await model_calls.forward(upstream, request)
    return refusal(404, "loopd's proxy forwards only model calls.")
