"""What all steps' proxies share: one event loop, one HTTP client, one way to refuse."""

import asyncio
import atexit
import threading
from collections.abc import Coroutine, Mapping
from functools import cache
from typing import Any, TypeVar

import aiohttp
from aiohttp import web

T = TypeVar("T")
HOP_HEADERS = {
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
}
"""These belong to one connection, and are never passed on."""
_starting = threading.Lock()


def on_event_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on the proxies' thread, and wait for it."""
    with _starting:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="proxy", daemon=True).start()
    return loop


@cache
def client() -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(sock_connect=15),
        cookie_jar=aiohttp.DummyCookieJar(),
    )
    atexit.register(lambda: on_event_loop(session.close()))
    return session


def without(headers: Mapping[str, str], names: set[str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in names}


def refusal(status: int, message: str) -> web.Response:
    error = {"type": "loopd", "message": message}
    return web.json_response({"error": error}, status=status)
