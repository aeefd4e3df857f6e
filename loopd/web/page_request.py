"""One request, as a page sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlencode

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.queries import history
from loopd.errors import LoopdError, choices

Health = Callable[[], dict[str, str]]
Row = TypeVar("Row")
FILTERS = ("loop", "state", "q", "against", "repo", "rule", "severity", "resolution")


@dataclass
class PageRequest:
    engine: Engine
    session: Session
    health: Health
    memory: dict[str, Any]
    """What pages keep from one request to the next."""
    given: dict[str, str]
    """The parts of the path and the query."""
    rows: int = 50
    """On a page. A list fetches one more, to learn whether another page follows."""

    @cached_property
    def config(self) -> Config:
        return self.engine.config(self.session)

    @property
    def page(self) -> int:
        text = self.given.get("page", "1")
        if not (text.isdecimal() and 0 < int(text) < 10**7):
            raise LoopdError(f"There is no page {text}.")
        return int(text)

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.rows

    def window(self, rows: list[Row]) -> list[Row]:
        return rows[self.offset :][: self.rows + 1]

    @property
    def loop(self) -> str:
        history.require_loop(self.session, name := self.given.get("loop", ""))
        return name

    def state(self, *known: str) -> str:
        """A mistyped state must not look like an empty list."""
        if (state := self.given.get("state", "")) and state not in known:
            raise LoopdError(f"There is no state {state}. {choices(state, known)}")
        return state

    def query(self, **changes: object) -> str:
        """A link to this page, with its filters changed."""
        kept = {key: self.given.get(key) for key in FILTERS} | changes
        return "?" + urlencode({key: value for key, value in kept.items() if value})


class Page:
    def __init__(self, template: str, **values: Any) -> None:
        self.template = template
        self.values = values


View = Callable[[PageRequest], Page | str]
"""Gives a page, or plain text."""
