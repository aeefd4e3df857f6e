"""Signing in as a GitHub App, with a token for one repository that is renewed before it runs out."""

import os
from dataclasses import dataclass
from datetime import datetime, timedelta
from threading import Lock
from typing import Any, NamedTuple

from loopd.clock import now
from loopd.errors import Refused
from loopd.forges.client import Client, NotFound
from loopd.forges.rest import time_of
from loopd.text import keep_secret

RENEW_EARLY = timedelta(minutes=10)
NEEDED = {
    "contents": "write",
    "pull_requests": "write",
    "issues": "write",
    "statuses": "write",
    "checks": "read",
    "actions": "read",
    "metadata": "read",
}
OPTIONAL = {"workflows": "write"}
"""Asked for only if the App has it, and never missed."""


@dataclass(frozen=True)
class App:
    """As credentials, it is a signed claim to be the App, which is good only for getting tokens."""

    id: str
    name: str
    """The variable that holds its private key."""

    @property
    def value(self) -> str:
        import jwt

        key = os.environ.get(self.name, "").replace("\\n", "\n")
        moment = int(now().timestamp())
        # A minute is allowed at each end for clocks that differ.
        claims = {"iss": self.id, "iat": moment - 60, "exp": moment + 9 * 60}
        try:
            return jwt.encode(claims, jwt.Key.load(key, "RS256"), algorithm="RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise Refused(
                f"{self.name} does not hold an RSA private key. Set it to the text of the App's .pem file."
            ) from None


class _Grant(NamedTuple):
    token: str
    renew_at: datetime
    login: str


@dataclass(frozen=True)
class AppToken:
    app: App
    api: str
    repo: str

    @property
    def name(self) -> str:
        return f"the GitHub App {self.app.id}"

    @property
    def value(self) -> str:
        return self._grant().token

    def login(self) -> str:
        return self._grant().login

    def lacks(self) -> list[str]:
        granted = _narrowed(self._installation()["permissions"])
        return [
            f"the permission {name}: {level}" for name, level in NEEDED.items() if granted.get(name) != level
        ]

    @property
    def _client(self) -> Client:
        return Client(self.api, f"repos/{self.repo}", self.repo, self.app)

    def _installation(self) -> Any:
        try:
            return self._client.get("installation").data
        except NotFound:
            raise Refused(
                f"The GitHub App {self.app.id} is not installed on {self.repo}. Install it."
            ) from None

    def _grant(self) -> _Grant:
        with _renewing:
            if self not in _grants or _grants[self].renew_at <= now():
                _grants[self] = self._new_grant()
            return _grants[self]

    def _new_grant(self) -> _Grant:
        installation = self._installation()
        reply = self._client.write(
            "POST",
            f"/app/installations/{installation['id']}/access_tokens",
            repositories=[self.repo.partition("/")[2]],
            permissions=_narrowed(installation["permissions"]),
        )
        keep_secret(self, reply.data["token"])
        lifetime = time_of(reply.data, "expires_at") - reply.date
        return _Grant(reply.data["token"], now() + lifetime - RENEW_EARLY, f"{installation['app_slug']}[bot]")


_renewing = Lock()
_grants: dict[AppToken, _Grant] = {}


def _narrowed(granted: dict[str, str]) -> dict[str, str]:
    """GitHub refuses a token with a permission that the installation lacks."""
    asked = {}
    for name, level in (NEEDED | OPTIONAL).items():
        if granted.get(name) == "read":
            asked[name] = "read"
        elif name in granted:
            asked[name] = level
    return asked
