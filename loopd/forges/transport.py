"""One HTTP call to a forge, and whether its failure will pass."""

import re
import ssl
import time
from collections.abc import Mapping
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from loopd.errors import LoopdError, Refused, Unavailable
from loopd.forges.client import Client, NotFound, Reply, Token
from loopd.text import one_line, scrub

TIMEOUT = 30


def _may_pass_at_once(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and not error.retry_after


@retry(
    retry=retry_if_exception(_may_pass_at_once),
    stop=stop_after_attempt(3),
    wait=wait_exponential(0.2),
    reraise=True,
)
def read(client: Client, path: str, query: Mapping[str, object]) -> Reply:
    """Only a read is tried again: a write that got no answer may have taken effect."""
    return call(client, "GET", path, params=query)


def call(client: Client, method: str, path: str, **options: Any) -> Reply:
    url = f"{client.api}/{client.resource}/{path}"
    try:
        response = _send(method, url, headers=_headers(client.token), **options)
        if not response.ok:
            raise _failure(client, response)
        if response.request.method != method:  # a redirect turns a write into a read
            raise Refused(f"{client.repo} has moved. Put its new URL in the loop.")
        return Reply(response.json(), "next" in response.links)
    except requests.RequestException as error:
        # The cause stands last, after the whole URL.
        cause = one_line(scrub(str(error).rpartition("(Caused by ")[2]), 300)
        raise Unavailable(f"{client.api} did not answer properly: {cause}") from None


def _headers(token: Token) -> dict[str, str]:
    # requests would quote a malformed header in its error.
    if not re.fullmatch("[!-~]*", token.value):
        raise Refused(f"{token.variable} holds spaces or odd characters. Set it to the token alone.")
    headers = {"Accept": "application/json", "User-Agent": "loopd"}
    if token.value:
        headers["Authorization"] = f"Bearer {token.value}"
    return headers


class _SystemTrust(HTTPAdapter):
    """Trusts what loopd's other clients do, SSL_CERT_FILE included, in place of requests' own list."""

    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        return host, {**pool, "ssl_context": ssl.create_default_context()}

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The context verifies. This would only add that list to it."""


def _send(method: str, url: str, **options: Any) -> requests.Response:
    with requests.Session() as session:
        # Keep the environment's proxies and certificates, but not ~/.netrc, which would replace the token.
        options |= session.merge_environment_settings(url, {}, None, None, None)
        session.trust_env = False
        session.mount("https://", _SystemTrust())
        return session.request(method, url, timeout=TIMEOUT, **options)


def _failure(client: Client, response: requests.Response) -> LoopdError:
    status = response.status_code
    said = f"{client.api} answered {status}: {one_line(scrub(response.text), 300)}"
    if wait := _seconds_throttled(response):
        return Unavailable(said, retry_after=wait)
    if status >= 500 or status == 408:
        return Unavailable(said)
    fix = f"Check that {client.token.variable} may write pull requests in {client.repo}."
    if status == 404:
        return NotFound(f"{said} {fix}")
    if status in (401, 403):
        return Refused(f"{said} {fix}")
    return Refused(said)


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
