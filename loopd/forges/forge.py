"""What loopd asks of a forge. `hosting.KINDS` lists those that it knows."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import ClassVar, Protocol

from loopd.errors import Refused
from loopd.forges.address import Address
from loopd.forges.client import Credentials
from loopd.forges.values import (
    Changes,
    Check,
    Comment,
    Feedback,
    Issues,
    Merge,
    Place,
    PullRequest,
    Retarget,
    ReviewComment,
    User,
)


class Forge(Protocol):
    """One repository on one forge. Nothing of a forge's own JSON passes through here.

    A call raises Refused if the forge says no, and Unavailable if waiting may help.
    A write that raised Unavailable may have taken effect: look before you repeat it.
    """

    token_variable: ClassVar[str]
    """Where the token is, unless `token_env` says otherwise."""

    def __init__(self, address: Address, token: Credentials, api_url: str | None) -> None: ...

    # Access

    def git_credentials(self) -> dict[str, str]:
        """The environment that signs git in."""

    def me(self) -> User:
        """The author of whatever loopd writes."""

    def can_write(self, user: User) -> bool: ...

    def lacks(self) -> list[str]:
        """What the token may not do, of all that loopd would. Changes nothing."""

    # Pull requests

    def find(self, branch: str, since: datetime) -> PullRequest | None:
        """The branch's pull request, in any state, if it was opened after `since`."""

    def get(self, number: int) -> PullRequest | None:
        """None if it was deleted."""

    def open_pulls(self) -> list[PullRequest]:
        """Everyone's."""

    def head_ref(self, number: int) -> str:
        """Where git finds its commits, also if it is from a fork."""

    def commits(self, number: int) -> dict[str, str]:
        """Those that it brings. After a fast-forward, git cannot tell them from those that the base had.

        Each with its author's login, which is empty if the forge does not say.
        """

    def retargets(self, number: int) -> list[Retarget]:
        """Each time that it was aimed at another branch, oldest first."""

    def changes(self, since: datetime) -> Changes:
        """Those opened, closed, reopened, merged, pushed to, reviewed or commented on.

        One request if there are none. One that changed just before a call is given by the
        next call too. CI, a conflict, a deletion and an edit to a comment are not changes.
        """

    def create(self, branch: str, base: str, title: str, body: str, draft: bool = False) -> PullRequest: ...

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        """Makes those that the repository lacks. Safe to repeat."""

    def request_reviews(self, number: int, reviewers: Sequence[str]) -> None:
        """Each is a login or, except on GitLab, `organisation/team`. Safe to repeat."""

    def update(self, number: int, title: str, body: str) -> None:
        """A draft stays a draft."""

    def close(self, number: int) -> None: ...

    def merge(self, number: int, head: str, message: str) -> Merge:
        """Only at `head`, and never past the branch's protection. Safe to repeat.

        `message` is that commit's. A squash keeps it, where the forge might take the description.
        """

    # What people say on them

    def feedback(self, number: int) -> Feedback: ...

    def comment(self, number: int, text: str) -> None: ...

    def reply(self, number: int, place: Place, text: str) -> None:
        """In the thread of a line comment."""

    def review_comments(self) -> Iterator[ReviewComment]:
        """What people wrote on changed lines anywhere in the repository, the latest first."""

    # CI

    def checks(self, commit: str) -> list[Check]:
        """The latest of each status, check and job. Empty until CI reports."""

    def log(self, check: Check) -> str:
        """The end of its log, or else its summary."""

    def set_status(self, commit: str, check: Check) -> None: ...

    # Issues

    def issues(self, label: str, watermarks: Mapping[int, datetime]) -> Issues:
        """The open ones that have the label. One request for each page of them, if none has changed.

        One is read in full if it has no watermark, or was labelled, edited or commented on since.
        """

    def issue_comments(self, number: int) -> list[Comment]:
        """Oldest first."""

    def comment_on_issue(self, number: int, text: str) -> None: ...


def number_in(url: str) -> int:
    """Of a pull request or an issue."""
    return int(url.rpartition("/")[2])


def ensure(
    forge: Forge, branch: str, since: datetime, base: str, title: str, body: str, draft: bool = False
) -> PullRequest:
    """Open a pull request unless the branch has ever had one."""
    if existing := forge.find(branch, since):
        return existing
    try:
        return forge.create(branch, base, title, body, draft)
    except Refused:
        if existing := forge.find(branch, since):
            return existing
        raise
