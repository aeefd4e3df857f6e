"""One repository's part of a forge's API. `transport` is imported late, as it is slow to load."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from loopd.errors import Refused

MAX_PAGES = 1000


class Declined(Refused):
    """The forge answered, and said no."""

    def __init__(self, message: str, status: int, reason: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        """In the forge's own words."""


class NotFound(Declined):
    """Also what a forge says of whatever the token may not see."""


class Credentials(Protocol):
    @property
    def name(self) -> str:
        """What a message calls them."""

    @property
    def value(self) -> str: ...


@dataclass(frozen=True)
class Token:
    name: str
    """The variable that holds it."""

    @property
    def value(self) -> str:
        return os.environ.get(self.name, "").strip()


class Reply(NamedTuple):
    data: Any
    links_to_next: bool
    date: datetime
    """By the forge's clock."""


@dataclass
class Client:
    api: str
    resource: str
    """The repository's path in the API."""
    repo: str
    """Its name, for messages."""
    token: Credentials
    spacing: float = 0
    """The seconds to leave between writes."""

    def __post_init__(self) -> None:
        self.api = self.api.rstrip("/")

    def url(self, path: str) -> str:
        """A path is taken from the repository, unless it starts with a slash."""
        if path.startswith("/"):
            return self.api + path
        return f"{self.api}/{self.resource}/{path}".rstrip("/")

    def get(self, path: str, **query: object) -> Reply:
        from loopd.forges import transport

        return transport.read(self, "GET", path, params=query)

    def query(self, path: str, **fields: object) -> Reply:
        """A POST that changes nothing."""
        from loopd.forges import transport

        return transport.read(self, "POST", path, json=fields)

    def write(self, method: str, path: str, **fields: object) -> Reply:
        from loopd.forges import transport

        return transport.write(self, method, path, fields)

    def tail(self, path: str) -> str:
        """The end of a log. Empty if it has expired, or is not for this token."""
        from loopd.forges import transport

        try:
            return transport.tail(self, path)
        except Declined:
            return ""

    def may(self, method: str, path: str) -> bool:
        """A write is sent with no fields, so one that is allowed fails as invalid."""
        try:
            if method == "GET":
                self.get(path)
            else:
                self.write(method, path)
        except Declined as error:
            return error.status not in (401, 403, 404)
        return True

    def pages(self, path: str, linked: bool = True, /, **query: object) -> Iterator[Reply]:
        """By number and not by the Link's URL, so that the token goes to no other host.

        A list that is not `linked` is read until a page is empty.
        """
        for number in range(1, MAX_PAGES + 1):
            page = self.get(path, page=number, **query)
            yield page
            if not page.data or (linked and not page.links_to_next):
                return
        raise Refused(f"{self.repo} has more than {MAX_PAGES:,} pages of {path}, which is too many to read.")
