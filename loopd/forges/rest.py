"""What is the same on every forge, once its JSON has been read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any, ClassVar

from loopd.errors import Refused
from loopd.forges.client import Client, Declined, NotFound, Reply
from loopd.forges.values import Changes, Issue, Issues, Merge, PullRequest

CLOCKS_MAY_DIFFER = timedelta(days=1)
MAX_COMMENTS = 2000
MAX_REVIEWED_PULLS = 100
MAX_DESCRIPTION = 140
"""Of a commit status. GitHub refuses more."""


class RestForge(ABC):
    client: Client

    pulls: ClassVar[str]
    """The path of the pull requests."""
    pull_refs: ClassVar[str] = "pull"
    open_state: ClassVar[str] = "open"
    commit_id: ClassVar[str] = "sha"
    page_size: ClassVar[dict[str, int]]
    latest_first: ClassVar[dict[str, str]]
    """The query that sorts pull requests by when they changed."""
    overlap: ClassVar[timedelta]
    """How much later than its `updated_at` a change may come to light."""
    open_issues: ClassVar[dict[str, str]]
    """The query that lists them."""
    not_yet: ClassVar[tuple[int, ...]] = (405, 409)
    """The statuses that refuse a merge for now."""

    @abstractmethod
    def _pull(self, data: Any) -> PullRequest: ...

    @abstractmethod
    def _obstacle(self, data: Any) -> str:
        """Why a merge of this pull request should not even be tried."""

    @abstractmethod
    def _merge(self, number: int, head: str, message: str) -> None: ...

    @abstractmethod
    def _number_if_labelled(self, data: Any, label: str) -> int | None:
        """A forge's own filter cannot be relied on."""

    @abstractmethod
    def _issue(self, data: Any, label: str) -> Issue: ...

    def get(self, number: int) -> PullRequest | None:
        try:
            return self._pull(self._raw(number))
        except NotFound:
            self.client.get(self.pulls)  # raises if the token is at fault
            return None

    def open_pulls(self) -> list[PullRequest]:
        return [self._pull(each) for each in self._list(self.pulls, state=self.open_state)]

    def head_ref(self, number: int) -> str:
        return f"refs/{self.pull_refs}/{number}/head"

    def commits(self, number: int) -> dict[str, str]:
        logins = {}
        for data in self._list(f"{self.pulls}/{number}/commits"):
            author = data.get("author") or {}
            logins[data[self.commit_id]] = author.get("login", "")
        return logins

    def changes(self, since: datetime) -> Changes:
        found: dict[int, PullRequest] = {}
        dates = []
        for page in self._pages(self.pulls, state="all", **self.latest_first):
            dates.append(page.date)
            recent = [pull for pull in map(self._pull, page.data) if pull.updated >= since]
            for pull in recent:
                found.setdefault(pull.number, pull)
            if len(recent) < len(page.data):
                break
        # Whatever changes during the listing moves to the first page, which has been read.
        return Changes(list(found.values()), dates[0] - self.overlap)

    def merge(self, number: int, head: str, message: str) -> Merge:
        data = self._raw(number)
        if settled := _settled(self._pull(data), head):
            return settled
        if obstacle := self._obstacle(data):
            return Merge("not-yet", obstacle)
        try:
            self._merge(number, head, message)
        except Declined as error:
            if error.status not in self.not_yet:
                raise
            # A status alone does not tell a moved head from a conflict.
            return _settled(self._pull(self._raw(number)), head) or Merge("not-yet", error.reason)
        return Merge("merged")

    def issues(self, label: str, watermarks: Mapping[int, datetime]) -> Issues:
        pages = list(self._pages("issues", labels=label, **self.open_issues))
        listed = {}
        for page in pages:
            for data in page.data or []:
                if number := self._number_if_labelled(data, label):
                    listed[number] = data
        changed = []
        for number, data in sorted(listed.items()):
            if number not in watermarks or time_of(data, "updated_at") >= watermarks[number]:
                changed.append(self._issue(data, label))
        return Issues(set(listed), changed, pages[0].date - self.overlap)

    def _raw(self, number: int) -> Any:
        return self.client.get(f"{self.pulls}/{number}").data

    def _of_branch(self, newest_first: Iterable[Any], branch: str, since: datetime) -> PullRequest | None:
        """A forge's own filter cannot be relied on."""
        for pull in map(self._pull, newest_first):
            if pull.created <= since - CLOCKS_MAY_DIFFER:
                break
            if pull.branch == branch and not pull.is_fork:
                return pull
        return None

    def _pages(self, path: str, **query: object) -> Iterator[Reply]:
        return self.client.pages(path, **self.page_size, **query)

    def _list(self, path: str, **query: object) -> Iterator[Any]:
        for page in self._pages(path, **query):
            yield from page.data or []


def time_of(data: Any, field: str = "created_at") -> datetime:
    return datetime.fromisoformat(data[field])


def _settled(pull: PullRequest, head: str) -> Merge | None:
    if pull.state == "merged":
        return Merge("merged")
    if pull.state == "closed":
        raise Refused(f"{pull.url} is closed. Reopen it to have it merged.")
    if pull.head != head:
        return Merge("head-moved")
    return None
