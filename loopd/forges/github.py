"""github.com and GitHub Enterprise Server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from threading import Lock
from typing import Any, ClassVar

from loopd.forges import pulls
from loopd.forges.address import Address
from loopd.forges.client import Client, Token
from loopd.forges.forge import PullRequest, ReviewComment

PUBLIC_HOST = "github.com"
PAGE_SIZE = 100
SPACING = 1.0
"""GitHub asks for one write at a time, this many seconds apart."""

_writing = Lock()
_last_write: dict[str, float] = {}


class GitHub:
    token_variable: ClassVar[str] = "GITHUB_TOKEN"

    def __init__(self, address: Address, token: Token, api_url: str | None) -> None:
        self.address = address
        api = api_url or _default_api(address)
        self.client = Client(api, f"repos/{address.repo}", address.repo, token)

    def git_credentials(self) -> dict[str, str]:
        if self.address.host == PUBLIC_HOST and self.address.scheme != "https":
            return {}
        return self.address.git_credentials("x-access-token", self.client.token.value)

    def find(self, branch: str, since: datetime) -> PullRequest | None:
        owner = self.address.repo.partition("/")[0]
        listed = self._list("pulls", state="all", head=f"{owner}:{branch}")
        return pulls.of_branch(listed, branch, since)

    def create(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        with self._turn_to_write():
            return pulls.create(self.client, branch, base, title, body)

    def get(self, url: str) -> PullRequest:
        return pulls.get(self.client, url)

    def review_comments(self) -> Iterator[ReviewComment]:
        return pulls.by_people(self._list("pulls/comments", sort="created", direction="desc"))

    def _list(self, path: str, **query: str) -> Iterator[Any]:
        for page in self.client.pages(path, per_page=PAGE_SIZE, **query):
            yield from page.data
            if not page.links_to_next:
                return

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        with _writing:
            due = _last_write.get(self.client.api, 0) + SPACING
            time.sleep(max(due - time.monotonic(), 0))
            try:
                yield
            finally:
                _last_write[self.client.api] = time.monotonic()


def _default_api(address: Address) -> str:
    if address.host == PUBLIC_HOST:
        return "https://api.github.com"
    return f"{address.root}/api/v3"
