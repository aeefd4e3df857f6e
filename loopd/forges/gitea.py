"""Gitea."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any, ClassVar

from loopd.forges import pulls
from loopd.forges.address import Address
from loopd.forges.client import Client, Token
from loopd.forges.forge import PullRequest, ReviewComment

PAGE_SIZE = 50
MAX_REVIEWED_PULLS = 100


class Gitea:
    token_variable: ClassVar[str] = "GITEA_TOKEN"

    def __init__(self, address: Address, token: Token, api_url: str | None) -> None:
        self.address = address
        api = api_url or f"{address.root}/api/v1"
        self.client = Client(api, f"repos/{address.repo}", address.repo, token)

    def git_credentials(self) -> dict[str, str]:
        return self.address.git_credentials("x-access-token", self.client.token.value)

    def find(self, branch: str, since: datetime) -> PullRequest | None:
        return pulls.of_branch(self._list("pulls", state="all"), branch, since)

    def create(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        return pulls.create(self.client, branch, base, title, body)

    def get(self, url: str) -> PullRequest:
        return pulls.get(self.client, url)

    def review_comments(self) -> Iterator[ReviewComment]:
        return pulls.by_people(self._comments())

    def _comments(self) -> Iterator[Any]:
        """Gitea lists them only review by review."""
        for pull in islice(self._list("pulls", state="all"), MAX_REVIEWED_PULLS):
            reviews = f"pulls/{pull['number']}/reviews"
            for review in self._list(reviews):
                if review["comments_count"]:
                    yield from self.client.get(f"{reviews}/{review['id']}/comments").data

    def _list(self, path: str, **query: str) -> Iterator[Any]:
        for page in self.client.pages(path, limit=PAGE_SIZE, **query):
            yield from page.data
            # Not all of its lists link to the next page.
            if not page.links_to_next and len(page.data) != PAGE_SIZE:
                return
