"""`POST /hooks/LOOP`: a signed request for a tick. Nothing in it is read but its signature."""

import asyncio
import logging
import secrets

from aiohttp import web

from loopd.engine.context import Engine
from loopd.engine.state import ticks
from loopd.errors import LoopdError, Unavailable
from loopd.forges import webhooks

log = logging.getLogger("loopd")

MAX_BODY = 5 * 2**20
READ_SECONDS = 10
GAP_SECONDS = 5.0
"""Between the ticks that hooks ask of one loop. All requests within it share the next tick."""


class Hooks:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._nobodys_secret = secrets.token_hex(32)
        self._wanted: set[str] = set()
        self._askers: dict[str, asyncio.Task[None]] = {}

    async def receive(self, request: web.Request) -> web.Response:
        """A loop that does not exist, one with no secret and a bad signature all get the same answer."""
        body = await _body(request)
        name = request.match_info["loop"]
        try:
            secret = await asyncio.to_thread(self._secret, name)
        except Unavailable:
            raise web.HTTPServiceUnavailable from None
        if not webhooks.is_signed(request.headers, body, secret or self._nobodys_secret):
            raise web.HTTPForbidden
        self._wanted.add(name)
        if name not in self._askers or self._askers[name].done():
            self._askers[name] = asyncio.create_task(self._ask_while_wanted(name))
        return web.Response(status=202)

    def _secret(self, name: str) -> str:
        loop = self.engine.config().loops.get(name)
        return webhooks.secret_in(loop.hook_secret_env) if loop else ""

    async def _ask_while_wanted(self, name: str) -> None:
        while name in self._wanted:
            self._wanted.remove(name)
            try:
                await asyncio.to_thread(ticks.wake, self.engine, name)
            except LoopdError as error:
                log.warning("A hook's tick of %s was not recorded. %s", name, error)
            await asyncio.sleep(GAP_SECONDS)


async def _body(request: web.Request) -> bytes:
    if (request.content_length or 0) > MAX_BODY:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
    try:
        async with asyncio.timeout(READ_SECONDS):
            return await request.clone(client_max_size=MAX_BODY).read()
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
