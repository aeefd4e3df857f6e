"""What comes in over the socket. Each request is acknowledged in time, and each person is answered."""

import logging
from collections.abc import Callable
from contextlib import suppress
from threading import Lock, Timer

from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.webhook import WebhookClient
from websocket import WebSocketException

from loopd.engine.context import Engine
from loopd.errors import LoopdError, Unavailable
from loopd.slack import clicks, command
from loopd.slack.api import NETWORK_ERRORS, TIMEOUT, Declined, Json, tls
from loopd.slack.blocks import Line, message, paragraph, short
from loopd.text import scrub

log = logging.getLogger("loopd")

PATIENCE = 2.0
"""Of Slack's three seconds. A click is acknowledged after it is decided if it can be, so a crash shows."""


def hear(engine: Engine, client: BaseSocketModeClient, request: SocketModeRequest) -> None:
    acknowledge = _acknowledger(client, request)
    timer = Timer(PATIENCE, acknowledge, [None])
    timer.start()
    payload, is_form = request.payload, request.payload.get("type") == "view_submission"
    try:
        lines = _handle(engine, request)
    except Exception as error:
        words = _explain(error)
        # The form stays open, with what was typed in it.
        kept = is_form and acknowledge({"response_action": "errors", "errors": {clicks.REASON: words}})
        lines = [] if kept else [[words]]
    timer.cancel()
    acknowledge(None)
    if lines:
        _answer((clicks.origin(payload) if is_form else payload)["response_url"], lines)


def _handle(engine: Engine, request: SocketModeRequest) -> list[Line]:
    if request.type == "slash_commands":
        return command.obey(engine, request.payload)
    handlers = {"block_actions": clicks.click, "view_submission": clicks.submit}
    handle = handlers.get(request.payload.get("type", ""))
    said = handle(engine, request.payload) if handle else ""
    return [[short(said, 2000)]] if said else []


def _explain(error: Exception) -> str:
    if not isinstance(error, LoopdError):
        log.error("loopd has a fault in answering Slack", exc_info=error)
        return "loopd has a fault, which is in its log. Use its command line."
    if isinstance(error, Declined | Unavailable):
        # The cause is for the log: it is not yet known whether this person may see it.
        log.warning("A request from Slack could not be met. %s", error)
        return "Nothing was changed: loopd could not check this just now. Try again, or use its command line."
    return short(scrub(str(error)), 1000)


def _acknowledger(client: BaseSocketModeClient, request: SocketModeRequest) -> Callable[[Json | None], bool]:
    first = Lock()

    def acknowledge(payload: Json | None) -> bool:
        if first.acquire(blocking=False):
            with suppress(WebSocketException, OSError):
                client.send_socket_mode_response(SocketModeResponse(request.envelope_id, payload))
                return True
        return False

    return acknowledge


def _answer(url: str, lines: list[Line]) -> None:
    """Seen by that person alone. The address needs no token, so this works when the bot's does not."""
    title = next((part for part in lines[0] if isinstance(part, str)), "loopd")
    body = message(title, [paragraph(lines)]) | {"response_type": "ephemeral", "replace_original": False}
    try:
        status = str(WebhookClient(url, TIMEOUT, tls(url)).send_dict(body).status_code)
    except NETWORK_ERRORS as error:
        status = str(error)
    if status != "200":
        log.warning("An answer did not reach Slack: %s", status)
