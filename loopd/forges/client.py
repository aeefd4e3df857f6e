"""One repository's part of a forge's API. `transport` is imported late, as it is slow to load."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from loopd.errors import Refused

MAX_PAGES = 1000


class NotFound(Refused):
    """Also what a forge says of whatever the token may not see."""


@dataclass(frozen=True)
class Token:
    variable: str

    @property
    def value(self) -> str:
        return os.environ.get(self.variable, "").strip()


class Reply(NamedTuple):
    data: Any
    links_to_next: bool


@dataclass
class Client:
    api: str
    resource: str
    """The repository's path in the API. Every other path is taken from there."""
    repo: str
    """Its name, for messages."""
    token: Token

    def __post_init__(self) -> None:
        self.api = self.api.rstrip("/")

    def get(self, path: str, **query: object) -> Reply:
        from loopd.forges import transport

        return transport.read(self, path, query)

    def post(self, path: str, **fields: object) -> Reply:
        from loopd.forges import transport

        return transport.call(self, "POST", path, json=fields)

    def pages(self, path: str, **query: object) -> Iterator[Reply]:
        """By number and not by the Link's URL, so that the token goes to no other host."""
        for number in range(1, MAX_PAGES):
            page = self.get(path, page=number, **query)
            if not page.data:
                return
            yield page
