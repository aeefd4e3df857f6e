"""Listening, and letting in only those who hold the token."""

import asyncio
import logging
import re
import socket
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from hmac import compare_digest
from pathlib import Path
from threading import Thread
from typing import Any

from aiohttp import web
from yarl import URL

from loopd.engine.context import Engine
from loopd.errors import LoopdError, Unavailable
from loopd.text import digest, one_line
from loopd.web import access, metrics, pages
from loopd.web.hooks import Hooks
from loopd.web.page_request import Health, PageRequest, View
from loopd.web.render import render

log = logging.getLogger("loopd")

STATIC = Path(__file__).with_name("static")
SIGNED_IN_SECONDS = 30 * 86400
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "script-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# aiohttp quotes a malformed request in its log, and the token may be in it.
_silent = logging.Logger("loopd.web", logging.CRITICAL)


@contextmanager
def serving(engine: Engine, address: str, health: Health) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            site = Site(engine, access.token(engine.state), health)
            listener = stack.enter_context(_listen(address))
            stack.enter_context(access.published(engine.state, *listener.getsockname()[:2]))
        except (OSError, UnicodeError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
            fix = "Give `web` another address in loopd.yaml, or set it to off."
            raise LoopdError(f"The dashboard cannot start on {address}: {cause}. {fix}") from None
        site.warm()
        run = stack.enter_context(_event_loop())
        runner = web.AppRunner(site.app(), access_log=None, logger=_silent, shutdown_timeout=1)
        run(runner.setup())
        stack.callback(lambda: run(_stop(runner)))
        run(web.SockSite(runner, listener).start())
        yield


async def _stop(runner: web.AppRunner) -> None:
    """A hook's next tick, and the draining of a body that was refused, outlive their requests."""
    await runner.cleanup()
    left = asyncio.all_tasks() - {asyncio.current_task()}
    for task in left:
        task.cancel()
    await asyncio.gather(*left, return_exceptions=True)


@contextmanager
def _event_loop() -> Iterator[Callable[[Coroutine[Any, Any, None]], None]]:
    """Not the proxy's loop: a busy dashboard must not hold up a model call."""
    with closing(asyncio.new_event_loop()) as loop:
        thread = Thread(target=loop.run_forever, name="web", daemon=True)
        thread.start()
        try:
            yield lambda work: asyncio.run_coroutine_threadsafe(work, loop).result()
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host.strip("[]"), int(port)), family=family)


class Site:
    def __init__(self, engine: Engine, token: str, health: Health) -> None:
        self.engine, self.health, self.token = engine, health, token
        self.memory: dict[str, Any] = {}
        # Browsers share cookies among a host's ports, so each dashboard needs a name of its own.
        self.cookie, self.ticket = f"loopd-{digest(f'name {token}')[:8]}", digest(f"ticket {token}")

    def app(self) -> web.Application:
        app = web.Application(client_max_size=8192)
        app.on_response_prepare.append(_protect)
        app.router.add_get("/healthz", self._healthz)
        app.router.add_static("/static", STATIC)
        app.router.add_post("/hooks/{loop}", Hooks(self.engine).receive)
        views: dict[str, View] = {"/metrics": metrics.exposition, **pages.ROUTES}
        for path, view in views.items():
            app.router.add_get(path, partial(self._show, view))
            app.router.add_post(path, self._sign_in)
        return app

    def warm(self) -> None:
        """Grouping a long history's remarks takes half a second, so it is done before the first visit."""
        with suppress(LoopdError), self.engine.db.read() as session:
            pages.lessons(PageRequest(self.engine, session, self.health, self.memory, {}))

    def _is_token(self, given: object) -> bool:
        return compare_digest(digest(str(given).strip()), digest(self.token))

    def _admits(self, request: web.Request) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        has_ticket = compare_digest(digest(request.cookies.get(self.cookie, "")), digest(self.ticket))
        return has_ticket or (scheme.lower() == "bearer" and self._is_token(given))

    async def _healthz(self, request: web.Request) -> web.Response:
        problems = {part: cause for part, cause in (await asyncio.to_thread(self.health)).items() if cause}
        detail = {"problems": problems} if self._admits(request) else {}
        return web.json_response({"healthy": not problems, **detail}, status=503 if problems else 200)

    async def _sign_in(self, request: web.Request) -> web.Response:
        form = URL.build(query_string=(await request.read()).decode(errors="replace"), encoded=True).query
        if not self._is_token(form.get("token", request.query.get("token"))):
            return _sign_in_form(request, refused=True)
        # Relative, so that it stays on this site and works under a proxy's path prefix.
        query = request.rel_url.without_query_params("token").raw_query_string
        back = f"./{request.rel_url.raw_name}?{query}".removesuffix("?")
        response = web.Response(status=303, headers={"Location": back})
        secure = request.headers.get("X-Forwarded-Proto", "").startswith("https")
        # Under a prefix, the host's other applications are not to be sent the ticket.
        prefix = request.headers.get("X-Forwarded-Prefix", "").rstrip("/")
        path = f"{prefix}/" if re.fullmatch(r"(/[\w.~%-]+)+", prefix, re.ASCII) else "/"
        response.set_cookie(
            self.cookie,
            self.ticket,
            max_age=SIGNED_IN_SECONDS,
            path=path,
            httponly=True,
            samesite="Lax",
            secure=secure,
        )
        return response

    async def _show(self, view: View, request: web.Request) -> web.Response:
        if "token" in request.query:
            return await self._sign_in(request)
        if not self._admits(request):
            return _sign_in_form(request, refused=False)
        return await asyncio.to_thread(self._answer, view, request)

    def _answer(self, view: View, request: web.Request) -> web.Response:
        given = {key: one_line(value) for key, value in (*request.query.items(), *request.match_info.items())}
        try:
            with self.engine.db.read() as session:
                page_request = PageRequest(self.engine, session, self.health, self.memory, given)
                page = view(page_request)
                if isinstance(page, str):
                    return web.Response(text=page)
                return _html(request, 200, page.template, request=page_request, **page.values)
        except LoopdError as error:
            status, message = 503 if isinstance(error, Unavailable) else 404, str(error)
        except Exception:
            log.exception("The dashboard could not show %s", one_line(request.path))
            status, message = 500, "This is a fault in loopd. The daemon's log has the cause."
        return _html(request, status, "error", code=status, message=message)


def _sign_in_form(request: web.Request, refused: bool) -> web.Response:
    response = _html(request, 401, "sign-in", refused=refused)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _html(request: web.Request, status: int, template: str, /, **values: object) -> web.Response:
    root = "../" * (request.rel_url.raw_path.count("/") - 1) or "./"
    return web.Response(status=status, text=render(template, root=root, **values), content_type="text/html")


async def _protect(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
