"""What loopd asks of a forge. `hosting.KINDS` lists those that it knows."""

from collections.abc import Iterator
from datetime import datetime
from typing import ClassVar, Literal, NamedTuple, Protocol

from loopd.errors import Refused
from loopd.forges.address import Address
from loopd.forges.client import Token

State = Literal["open", "merged", "closed"]


class PullRequest(NamedTuple):
    url: str
    state: State


class ReviewComment(NamedTuple):
    pull_request: str
    """Its URL."""
    text: str


class Forge(Protocol):
    """One repository on one forge. Nothing of a forge's own JSON passes through here."""

    token_variable: ClassVar[str]
    """Where the token is, unless `token_env` says otherwise."""

    def __init__(self, address: Address, token: Token, api_url: str | None) -> None: ...

    def git_credentials(self) -> dict[str, str]:
        """The environment that signs git in."""

    def find(self, branch: str, since: datetime) -> PullRequest | None:
        """The branch's pull request, in any state, if it was opened after `since`."""

    def create(self, branch: str, base: str, title: str, body: str) -> PullRequest: ...

    def get(self, url: str) -> PullRequest:
        """One that was deleted counts as closed."""

    def review_comments(self) -> Iterator[ReviewComment]:
        """What people wrote on changed lines, the latest first."""


def ensure(forge: Forge, branch: str, since: datetime, base: str, title: str, body: str) -> PullRequest:
    """Open a pull request unless the branch has ever had one."""
    if existing := forge.find(branch, since):
        return existing
    try:
        return forge.create(branch, base, title, body)
    except Refused:
        if existing := forge.find(branch, since):
            return existing
        raise
