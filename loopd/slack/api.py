"""Slack's Web API: its tokens, its rate limits, and its errors in words that name the fix."""

import logging
import os
import re
import ssl
import time
from collections.abc import Iterator
from functools import cache, cached_property
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, stop_after_delay, wait_exponential

from loopd.config.settings import Settings
from loopd.errors import LoopdError, Unavailable
from loopd.text import one_line, scrub

Json = dict[str, Any]

MANIFEST = Path(__file__).with_name("manifest.json")
BOT, APP = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"
TIMEOUT = 15
NETWORK_ERRORS = (OSError, HTTPException, SlackClientError, ValueError)

_PREFIXES = {BOT: "xoxb-", APP: "xapp-"}
_NOT_REPEATABLE = {"chat_postMessage", "files_upload_v2", "views_open"}
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_UNSURE = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_CHECK_ADDRESS = "Check slack.api_url in loopd.yaml, and any proxy on the way. A daemon retries."
_FIXES = {
    "not_in_channel": "Type `/invite @loopd` there.",
    "channel_not_found": "Check its id and, if it is private, type `/invite @loopd` there.",
    "is_archived": "Unarchive it, or name another channel.",
    "no_such_subteam": "Check the user group's id.",
    "plan_upgrade_required": "User groups need a paid plan. List the people instead.",
    "user_not_found": "Check the member id.",
}

# Each failure is reported once, by loopd, with its fix.
for name in ("slack_sdk", "websocket"):
    logging.getLogger(name).setLevel(logging.CRITICAL)


class Outage(Unavailable):
    """No answer came. The call may have taken effect."""

    wait = 0.0

    def __init__(self, message: str, timed_out: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class Declined(LoopdError):
    """Slack said no to one call. Others may still work."""

    def __init__(self, code: str, fix: str = "", wait: float = 0) -> None:
        super().__init__(f"Slack answered {one_line(code, 80)}. {fix or _FIXES.get(code, '')}".strip())
        self.code, self.wait = code, wait
        self.unsure = code in _UNSURE


class Slack:
    def __init__(self, url: str, variable: str, token: str) -> None:
        self.variable, self.token = variable, token
        # The client's own retry would post a message twice.
        self._web = WebClient(token, url, TIMEOUT, ssl=tls(url), retry_handlers=[])
        self._limited: dict[tuple[str, str], float] = {}

    @cached_property
    def me(self) -> SlackResponse:
        return self.call("auth_test")

    def call(self, method: str, /, **arguments: Any) -> SlackResponse:
        """`method` is one of WebClient's. Raises Declined, or Unavailable if no call would work."""
        retrying = Retrying(
            retry=retry_if_exception_type(Outage),
            stop=stop_after_attempt(1 if method in _NOT_REPEATABLE else 3) | stop_after_delay(2),
            wait=wait_exponential(0.1),
            reraise=True,
        )
        return retrying(self._once, method, arguments)

    def pages(self, method: str, key: str, /, **arguments: Any) -> Iterator[Json]:
        cursor = None
        while cursor != "":
            reply = self.call(method, cursor=cursor, limit=200, **arguments)
            yield from reply[key] or []
            cursor = (reply["response_metadata"] or {}).get("next_cursor") or ""

    def channel_id(self, channel: str) -> str:
        """Only posting takes a channel's name."""
        if re.fullmatch(r"[CGD][A-Z0-9]+", channel):
            return channel
        for each in self.pages("users_conversations", "channels", types="public_channel,private_channel"):
            if each["name"] == channel.removeprefix("#"):
                return str(each["id"])
        raise Declined("channel_not_found")

    def _once(self, method: str, arguments: Json) -> SlackResponse:
        limit = method, arguments["channel"] if method == "chat_postMessage" else ""
        if (wait := self._limited.get(limit, 0) - time.monotonic()) > 0:
            raise _rate_limit(wait)
        try:
            reply: SlackResponse = getattr(self._web, method)(**arguments)
        except SlackApiError as error:
            failure = self._explain(error.response)
            if isinstance(failure, Declined) and failure.wait:
                self._limited[limit] = time.monotonic() + failure.wait
            raise failure from None
        except NETWORK_ERRORS as error:
            raise _network_failure(error) from None
        return reply

    def _explain(self, reply: SlackResponse) -> LoopdError:
        code = str(reply.get("error", ""))
        if reply.status_code == 429 or code in ("ratelimited", "rate_limited"):
            wait = headers(reply).get("retry-after", "")
            return _rate_limit(max(int(wait), 1) if wait.isdecimal() else 30)
        if reply.status_code != 200 or not re.fullmatch(r"\w+", code):
            fix = "A daemon retries." if reply.status_code >= 500 else _CHECK_ADDRESS
            return Outage(f"Slack gave no usable answer (HTTP {reply.status_code}). {fix}")
        if code in _BAD_TOKEN:
            return Unavailable(f"Slack refuses {self.variable} ({code}). Set a valid one, and restart loopd.")
        if code == "missing_scope":
            return Declined(code, f"Give {self.variable} the scope {one_line(str(reply['needed']))}.")
        if code == "invalid_blocks":
            faults = one_line(" ".join(map(str, reply["errors"] or [])), 300)
            return Declined(code, f"This is a fault in loopd's message. Please report it. {faults}")
        return Declined(code)


def _network_failure(error: Exception) -> LoopdError:
    # Only the host that takes files answers with a bare HTTP status.
    if isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429):
        return Declined(f"HTTP {error.code}")
    reason = getattr(error, "reason", error)
    cause = one_line(scrub(str(reason)))
    return Outage(f"Slack cannot be reached: {cause}. {_CHECK_ADDRESS}", isinstance(reason, TimeoutError))


def _rate_limit(wait: float) -> Declined:
    return Declined("ratelimited", "loopd waits as long as it asks.", wait)


def headers(reply: SlackResponse) -> dict[str, str]:
    return {name.lower(): value for name, value in reply.headers.items()}


def tls(url: str) -> ssl.SSLContext | None:
    return _trust_store() if url.startswith("https:") else None


# Left to itself, urllib reads the system's certificates again for every call.
_trust_store = cache(ssl.create_default_context)
_client = cache(Slack)


def connect(settings: Settings, variable: str = BOT) -> Slack:
    """A process has one client for each token, which remembers its rate limits."""
    if settings.slack is None:
        raise Unavailable("Slack is not set up in loopd.yaml.")
    if not (token := os.environ.get(variable, "").strip()):
        raise Unavailable(f"{variable} is not set. To get one, create a Slack app from {MANIFEST}.")
    if not re.fullmatch(f"{_PREFIXES[variable]}[!-~]+", token):
        raise Unavailable(f"{variable} does not hold the right kind of token: {_PREFIXES[variable]}…")
    return _client(settings.slack.api_url, variable, token)
