"""What a forge tells loopd. Every text in here is outside text, and every time is the forge's."""

from datetime import datetime
from typing import Literal, NamedTuple

State = Literal["open", "merged", "closed"]
Verdict = Literal["approved", "changes-requested", "commented"]
CheckState = Literal["pending", "passed", "failed"]


class User(NamedTuple):
    login: str
    """Empty for a deleted account."""
    is_bot: bool = False
    """GitLab does not say for the author of a pull request."""


class PullRequest(NamedTuple):
    number: int
    url: str
    state: State
    title: str
    author: User
    branch: str
    head: str
    """The commit at the tip of `branch`."""
    base: str
    """The branch that it would be merged into."""
    is_draft: bool
    is_fork: bool
    conflicts: bool | None
    """None if the forge has not said. Gitea also says True while it checks, so let git confirm it."""
    created: datetime
    updated: datetime
    merged_as: str = ""
    """Once it is merged: the last commit that it put on `base`."""
    body: str = ""
    merged: datetime | None = None


class Retarget(NamedTuple):
    old_base: str
    at: datetime


class Changes(NamedTuple):
    pulls: list[PullRequest]
    watermark: datetime
    """Ask from here next time, once `pulls` have been dealt with."""


class Merge(NamedTuple):
    outcome: Literal["merged", "not-yet", "head-moved"]
    reason: str = ""
    """Why not yet, in the forge's words."""


class Review(NamedTuple):
    id: str
    author: User
    verdict: Verdict
    text: str
    commit: str
    """Empty on GitLab, which does not say."""
    is_dismissed: bool
    created: datetime


class Place(NamedTuple):
    path: str
    line: int | None
    """None for a comment on the whole file."""
    hunk: str
    """Empty on GitLab."""
    thread: str
    """The same for a line comment and its replies."""
    review: str = ""
    """The id of the review that it came with. Empty on GitLab."""


class Comment(NamedTuple):
    id: str
    """Never changes, and no review or other comment in the repository has it."""
    author: User
    text: str
    created: datetime
    place: Place | None = None
    """None in the conversation."""


class Feedback(NamedTuple):
    """Each oldest first, with loopd's own, and without reviews that are not yet submitted."""

    reviews: list[Review]
    comments: list[Comment]

    def standing(self, verdict: Literal["approved", "changes-requested"]) -> list[Review]:
        """Those with this verdict that were not dismissed, nor since reversed by their author."""
        standing: list[Review] = []
        for review in self.reviews:
            if review.verdict not in (verdict, "commented"):
                standing = [each for each in standing if each.author != review.author]
            elif review.verdict == verdict and not review.is_dismissed:
                standing.append(review)
        return standing


class ReviewComment(NamedTuple):
    pull_request: str
    """Its URL."""
    text: str
    path: str
    hunk: str
    """Empty on GitLab."""


class Check(NamedTuple):
    name: str
    state: CheckState
    description: str = ""
    url: str = ""
    job: str = ""
    """How the forge finds its log, if it may have one."""

    @property
    def summary(self) -> str:
        return f"{self.description}\n{self.url}".strip()


class Labelling(NamedTuple):
    id: str
    """New each time that the label is applied."""
    by: User
    at: datetime


class Issue(NamedTuple):
    number: int
    url: str
    title: str
    text: str
    author: User
    edited: datetime
    """When the title or text was last written. Where Gitea cannot tell, the latest that it can
    have been, which a comment moves too: so once a text is frozen, compare the texts."""
    labelled: Labelling | None
    """None if the forge has no record of it."""


class Issues(NamedTuple):
    numbers: set[int]
    """Of all that are open and have the label."""
    changed: list[Issue]
    """Oldest first."""
    watermark: datetime
    """Give this for each of `changed` next time."""
