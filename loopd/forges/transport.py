"""One HTTP call to a forge, and whether its failure will pass."""

import re
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from threading import Lock
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from loopd.clock import now
from loopd.errors import LoopdError, Refused, Unavailable, service_at
from loopd.forges.client import Client, Credentials, Declined, NotFound, Reply
from loopd.text import one_line, scrub

TIMEOUT = 30
LOG_CHARACTERS = 8000
READ_BYTES = 64 * 1024
MAX_LOG_BYTES = 256 * 1024 * 1024

_writing = Lock()
_last_write: dict[str, float] = {}


def _may_pass_at_once(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and not error.retry_after


@retry(
    retry=retry_if_exception(_may_pass_at_once),
    stop=stop_after_attempt(3),
    wait=wait_exponential(0.2),
    reraise=True,
)
def read(client: Client, method: str, path: str, **options: Any) -> Reply:
    """Only a read is tried again: a write that got no answer may have taken effect."""
    return _call(client, method, path, **options)


def write(client: Client, method: str, path: str, fields: Mapping[str, object]) -> Reply:
    if not client.spacing:
        return _call(client, method, path, json=fields)
    with _writing:
        due = _last_write.get(client.api, 0) + client.spacing
        time.sleep(max(due - time.monotonic(), 0))
        try:
            return _call(client, method, path, json=fields)
        finally:
            _last_write[client.api] = time.monotonic()


def tail(client: Client, path: str) -> str:
    """Empty for a log too long to read to its end."""
    end = b""
    size = 0
    with _answer(client, "GET", path) as response:
        for chunk in response.iter_content(READ_BYTES):
            size += len(chunk)
            if size > MAX_LOG_BYTES:
                return ""
            end = (end + chunk)[-READ_BYTES:]
    # Mask before the last cut, which could leave half of a secret.
    return scrub(end.decode(errors="replace"))[-LOG_CHARACTERS:].strip()


def _call(client: Client, method: str, path: str, **options: Any) -> Reply:
    with _answer(client, method, path, **options) as response:
        data = None
        if method == "GET" or response.content:
            data = response.json()
        return Reply(data, "next" in response.links, _date(response))


@contextmanager
def _answer(client: Client, method: str, path: str, **options: Any) -> Iterator[requests.Response]:
    headers = _headers(client.token)
    try:
        with _sent(method, client.url(path), headers=headers, **options) as response:
            if not response.ok:
                raise _failure(client, response)
            if response.request.method != method:  # a redirect turns a write into a read
                raise Refused(f"{client.repo} has moved. Put its new URL in the loop.")
            yield response
    except requests.RequestException as error:
        # The cause stands last, after the whole URL.
        cause = one_line(scrub(str(error).rpartition("(Caused by ")[2]), 300)
        said = f"{client.api} did not answer properly: {cause}"
        raise Unavailable(said, service=service_at(client.api)) from None


def _date(response: requests.Response) -> datetime:
    try:
        return parsedate_to_datetime(response.headers.get("Date", "")).replace(tzinfo=UTC)
    except ValueError:
        return now()


def _headers(token: Credentials) -> dict[str, str]:
    value = token.value
    # requests would quote a malformed header in its error.
    if not re.fullmatch("[!-~]*", value):
        raise Refused(f"{token.name} holds spaces or odd characters. Set it to the token alone.")
    headers = {"Accept": "application/json", "User-Agent": "loopd"}
    if value:
        headers["Authorization"] = f"Bearer {value}"
    return headers


class _SystemTrust(HTTPAdapter):
    """Trusts what loopd's other clients do, SSL_CERT_FILE included, in place of requests' own list."""

    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        return host, {**pool, "ssl_context": ssl.create_default_context()}

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The context verifies. This would only add that list to it."""


@contextmanager
def _sent(method: str, url: str, **options: Any) -> Iterator[requests.Response]:
    with requests.Session() as session:
        # Keep the environment's proxies and certificates, but not ~/.netrc, which would replace the token.
        options |= session.merge_environment_settings(url, {}, True, None, None)
        session.trust_env = False
        session.mount("https://", _SystemTrust())
        with session.request(method, url, timeout=TIMEOUT, **options) as response:
            yield response


def _failure(client: Client, response: requests.Response) -> LoopdError:
    status = response.status_code
    said = f"{client.api} answered {status}: {one_line(scrub(response.text), 300)}"
    if wait := _seconds_throttled(response):
        return Unavailable(said, retry_after=wait, service=service_at(client.api))
    if status >= 500 or status == 408:
        return Unavailable(said, service=service_at(client.api))
    if status in (401, 403, 404):
        said += f" Check that {client.token.name} may write to {client.repo}; `loopd doctor` tries it."
    if status == 404:
        return NotFound(said, status, _reason(response))
    return Declined(said, status, _reason(response))


def _reason(response: requests.Response) -> str:
    try:
        return one_line(scrub(str(response.json()["message"])), 300)
    except (ValueError, KeyError, TypeError):
        return response.reason


def _seconds_throttled(response: requests.Response) -> float:
    if response.status_code == 422 and "submitted too quickly" in response.text:
        return 300
    if response.status_code not in (403, 429):
        return 0
    after = response.headers.get("retry-after", "")
    if after.isdigit():
        return max(float(after), 1)
    reset = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
        return max(float(reset) - time.time(), 1)
    if response.status_code == 429 or "rate limit" in response.text:
        return 60
    return 0
