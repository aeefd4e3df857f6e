"""The part of GitHub's API that Gitea has copied."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar

from loopd.forges.rest import MAX_COMMENTS, MAX_DESCRIPTION, RestForge, time_of
from loopd.forges.values import (
    Check,
    CheckState,
    Comment,
    Labelling,
    Place,
    PullRequest,
    Review,
    ReviewComment,
    User,
    Verdict,
)
from loopd.text import one_line

_STATUSES: dict[CheckState, str] = {"pending": "pending", "passed": "success", "failed": "failure"}
_CHECK_STATES: dict[str, CheckState] = {
    "pending": "pending",
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
}
_VERDICTS: dict[str, Verdict] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes-requested",
    "REQUEST_CHANGES": "changes-requested",
}


class GitHubStyle(RestForge):
    pulls: ClassVar[str] = "pulls"

    @abstractmethod
    def _conflicts(self, data: Any) -> bool | None: ...

    def request_reviews(self, number: int, reviewers: Sequence[str]) -> None:
        if not reviewers:
            return
        people = [each for each in reviewers if "/" not in each]
        teams = [each.partition("/")[2] for each in reviewers if "/" in each]
        path = f"pulls/{number}/requested_reviewers"
        self.client.write("POST", path, reviewers=people, team_reviewers=teams)

    def close(self, number: int) -> None:
        self.client.write("PATCH", f"pulls/{number}", state="closed")

    def comment(self, number: int, text: str) -> None:
        self.comment_on_issue(number, text)

    def comment_on_issue(self, number: int, text: str) -> None:
        self.client.write("POST", f"issues/{number}/comments", body=text)

    def set_status(self, commit: str, check: Check) -> None:
        fields = {
            "context": check.name,
            "state": _STATUSES[check.state],
            "description": one_line(check.description, MAX_DESCRIPTION),
        }
        if check.url:
            fields["target_url"] = check.url
        self.client.write("POST", f"statuses/{commit}", **fields)

    def _number_if_labelled(self, data: Any, label: str) -> int | None:
        """GitHub lists pull requests too, and Gitea ignores a label that it does not know."""
        if data.get("pull_request") or not any(is_label(each, label) for each in data["labels"]):
            return None
        return int(data["number"])

    def _lacks(self, needs: dict[str, tuple[str, str]]) -> list[str]:
        repository = self.client.get("").data
        lacking = []
        if not repository.get("permissions", {}).get("push"):
            lacking.append("write access to the repository")
        return lacking + [name for name, request in needs.items() if not self.client.may(*request)]

    def _merge_method(self, methods: dict[str, str]) -> str:
        """The first that the repository allows."""
        repository = self.client.get("").data
        return next((name for name, setting in methods.items() if repository.get(setting)), "merge")

    def _pull(self, data: Any) -> PullRequest:
        head = data["head"]
        branch = head["ref"]
        if branch.startswith("refs/pull/"):  # Gitea, once the branch is deleted
            branch = head["label"]
        return PullRequest(
            number=data["number"],
            url=data["html_url"],
            state="merged" if data.get("merged_at") else data["state"],
            title=data["title"],
            author=user(data["user"]),
            branch=branch,
            head=head["sha"],
            base=data["base"]["ref"],
            is_draft=bool(data.get("draft")),
            is_fork=not head["repo"] or head["repo"]["id"] != data["base"]["repo"]["id"],
            conflicts=self._conflicts(data),
            created=time_of(data),
            updated=time_of(data, "updated_at"),
            merged_as=data.get("merge_commit_sha") or "",
            body=data.get("body") or "",
            merged=time_of(data, "merged_at") if data.get("merged_at") else None,
        )


def user(data: Any) -> User:
    if not data:
        return User("")
    # Gitea's built-in accounts, such as the one for Actions, have ids below zero.
    return User(data["login"], data.get("type") == "Bot" or data["id"] < 0)


def review(data: Any) -> Review:
    return Review(
        id=f"review-{data['id']}",
        author=user(data["user"]),
        verdict=_VERDICTS.get(data["state"], "commented"),
        text=data["body"] or "",
        commit=data["commit_id"] or "",
        is_dismissed=data["state"] == "DISMISSED" or bool(data.get("dismissed")),
        created=time_of(data, "submitted_at"),
    )


def comment(data: Any) -> Comment:
    return Comment(f"comment-{data['id']}", user(data["user"]), data["body"] or "", time_of(data))


def line_comment(data: Any, line: int | None, thread: str) -> Comment:
    place = Place(data["path"], line, data["diff_hunk"], thread, f"review-{data['pull_request_review_id']}")
    return comment(data)._replace(id=f"line-{data['id']}", place=place)


def body_of_merge(method: str, message: str) -> str:
    """The forge writes the subject. A squash replaces the commit, so it takes over its trailers."""
    subject, _, body = message.partition("\n\n")
    return body if method == "squash" else subject


def check_state(word: str) -> CheckState:
    """A word that loopd does not know is no pass."""
    return _CHECK_STATES.get(word, "failed")


def status(data: Any, word: str) -> Check:
    return Check(data["context"], check_state(word), data["description"] or "", data["target_url"] or "")


def is_label(data: Any, label: str) -> bool:
    return bool(data) and data["name"].casefold() == label.casefold()


def labelling(event: Any, actor: Any) -> Labelling:
    return Labelling(str(event["id"]), user(actor), time_of(event))


def by_people(comments: Iterable[Any]) -> Iterator[ReviewComment]:
    """Without replies, and without what bots wrote."""
    for data in islice(comments, MAX_COMMENTS):
        if not data.get("in_reply_to_id") and not user(data["user"]).is_bot:
            url = data["html_url"].partition("#")[0].removesuffix("/files")
            yield ReviewComment(url, data["body"], data["path"], data["diff_hunk"])
