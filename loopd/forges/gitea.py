"""Gitea."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, ClassVar

from loopd.forges import gitea_access
from loopd.forges import github_style as style
from loopd.forges.address import Address
from loopd.forges.client import Client, Credentials, Declined
from loopd.forges.rest import MAX_REVIEWED_PULLS, time_of
from loopd.forges.values import (
    Check,
    Comment,
    Feedback,
    Issue,
    Place,
    PullRequest,
    Retarget,
    ReviewComment,
    User,
)

_DRAFT = re.compile(r"\A(?:WIP:|\[WIP\])\s*", re.IGNORECASE)
_JOB = re.compile(r"/actions/runs/\d+/jobs/\d+$")
_SUBMITTED = ("APPROVED", "REQUEST_CHANGES", "COMMENT")
_MERGE_METHODS = {
    "merge": "allow_merge_commits",
    "fast-forward-only": "allow_fast_forward_only_merge",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
}
_NEEDS = {
    "the scope write:repository": ("POST", "pulls"),
    "the scope write:issue": ("POST", "labels"),
    "the scope read:user": ("GET", "/user"),
}
LABEL_COLOUR = "#ededed"


class Gitea(style.GitHubStyle):
    token_variable: ClassVar[str] = "GITEA_TOKEN"
    page_size: ClassVar[dict[str, int]] = {"limit": 50}
    latest_first: ClassVar[dict[str, str]] = {"sort": "recentupdate"}
    open_issues: ClassVar[dict[str, str]] = {"state": "open", "type": "issues"}
    overlap: ClassVar[timedelta] = timedelta(seconds=30)

    def __init__(self, address: Address, token: Credentials, api_url: str | None) -> None:
        self.address = address
        api = api_url or f"{address.root}/api/v1"
        self.client = Client(api, f"repos/{address.repo}", address.repo, token)

    def git_credentials(self) -> dict[str, str]:
        return self.address.git_credentials("x-access-token", self.client.token.value)

    def me(self) -> User:
        return style.user(self.client.get("/user").data)

    def can_write(self, user: User) -> bool:
        return gitea_access.can_write(self.client, user.login)

    def lacks(self) -> list[str]:
        return self._lacks(_NEEDS) + gitea_access.lacks(self.client)

    def find(self, branch: str, since: datetime) -> PullRequest | None:
        return self._of_branch(self._list("pulls", state="all"), branch, since)

    def create(self, branch: str, base: str, title: str, body: str, draft: bool = False) -> PullRequest:
        title = _titled(title, draft)
        return self._pull(
            self.client.write("POST", "pulls", head=branch, base=base, title=title, body=body).data
        )

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if not labels:
            return
        path = f"issues/{number}/labels"
        added = self.client.write("POST", path, labels=labels).data
        unknown = sorted(set(labels) - {each["name"] for each in added})
        for name in unknown:
            self.client.write("POST", "labels", name=name, color=LABEL_COLOUR)
        if unknown:
            self.client.write("POST", path, labels=unknown)

    def update(self, number: int, title: str, body: str) -> None:
        title = _titled(title, self._raw(number)["draft"])
        self.client.write("PATCH", f"pulls/{number}", title=title, body=body)

    def retargets(self, number: int) -> list[Retarget]:
        events = self._unlinked(f"issues/{number}/timeline")
        return [
            Retarget(each["old_ref"], time_of(each))
            for each in events
            if each["type"] == "change_target_branch"
        ]

    def feedback(self, number: int) -> Feedback:
        reviews = self._reviews(number)
        comments = self.issue_comments(number)
        for data in self._line_comments(number, reviews):
            # A thread is a line of a file. Those of the old file count below zero.
            line = data["position"] or -data["original_position"]
            comments.append(style.line_comment(data, abs(line) or None, f"{line}:{data['path']}"))
        comments.sort(key=lambda each: each.created)
        return Feedback([style.review(each) for each in reviews], comments)

    def reply(self, number: int, place: Place, text: str) -> None:
        side = "old_position" if place.thread.startswith("-") else "new_position"
        remark = {"path": place.path, side: place.line, "body": text}
        self.client.write("POST", f"pulls/{number}/reviews", event="COMMENT", comments=[remark])

    def review_comments(self) -> Iterator[ReviewComment]:
        return style.by_people(self._all_line_comments())

    def checks(self, commit: str) -> list[Check]:
        latest: dict[str, Check] = {}
        for data in sorted(self._list(f"commits/{commit}/statuses", sort="highestindex"), key=_id):
            check = style.status(data, data["status"])
            if job := _JOB.search(check.url):
                check = check._replace(job=commit + job[0])
            latest[check.name] = check
        return list(latest.values())

    def log(self, check: Check) -> str:
        if not check.job:
            return check.summary
        commit, _, page = check.job.partition("/")
        with suppress(Declined):  # an older Gitea, or Actions are off
            for job in self._jobs(commit):
                if job["html_url"].endswith(page):
                    return self.client.tail(f"actions/jobs/{job['id']}/logs") or check.summary
        return check.summary

    def issue_comments(self, number: int) -> list[Comment]:
        """This list has no pages."""
        return [style.comment(each) for each in self.client.get(f"issues/{number}/comments").data]

    def _pull(self, data: Any) -> PullRequest:
        return super()._pull(data)._replace(title=_DRAFT.sub("", data["title"]))

    def _conflicts(self, data: Any) -> bool | None:
        if data["draft"] or data["state"] != "open":
            return None
        return not data["mergeable"]

    def _obstacle(self, data: Any) -> str:
        """Gitea holds even an admin to the branch's protection, unless asked to force."""
        return ""

    def _merge(self, number: int, head: str, message: str) -> None:
        method = self._merge_method(_MERGE_METHODS)
        body = style.body_of_merge(method, message)
        path = f"pulls/{number}/merge"
        self.client.write("POST", path, Do=method, head_commit_id=head, MergeMessageField=body)

    def _reviews(self, number: int) -> list[Any]:
        return [each for each in self._unlinked(f"pulls/{number}/reviews") if each["state"] in _SUBMITTED]

    def _line_comments(self, number: int, reviews: list[Any]) -> Iterator[Any]:
        """Gitea lists them only review by review."""
        for review in reviews:
            if review["comments_count"]:
                path = f"pulls/{number}/reviews/{review['id']}/comments"
                yield from sorted(self.client.get(path).data, key=_id)

    def _all_line_comments(self) -> Iterator[Any]:
        for pull in islice(self._list("pulls", state="all"), MAX_REVIEWED_PULLS):
            yield from self._line_comments(pull["number"], self._reviews(pull["number"]))

    def _jobs(self, commit: str) -> Iterator[Any]:
        for run in (
            self.client.get("actions/runs", head_sha=commit, **self.page_size).data["workflow_runs"] or []
        ):
            yield from self.client.get(f"actions/runs/{run['id']}/jobs", **self.page_size).data["jobs"] or []

    def _unlinked(self, path: str) -> Iterator[Any]:
        """These lists link to no next page, and a page can be short of what the token may not see."""
        for page in self.client.pages(path, False, **self.page_size):
            yield from page.data or []

    def _issue(self, data: Any, label: str) -> Issue:
        events = list(self._unlinked(f"issues/{data['number']}/timeline"))
        labelled = None
        for event in events:
            # The body is "1" if the label was added, and empty if it was removed.
            if event["type"] == "label" and event["body"] and style.is_label(event["label"], label):
                labelled = style.labelling(event, event["user"])
        author = style.user(data["user"])
        edited = self._edited(data, events, author)
        return Issue(data["number"], data["html_url"], data["title"], data["body"], author, edited, labelled)

    def _edited(self, data: Any, events: list[Any], author: User) -> datetime:
        """An edit to the text leaves no event, only an `updated_at` that the next event overwrites.

        So an author without write access gets no benefit of the doubt. Nobody else without it can edit.
        """
        updated = time_of(data, "updated_at")
        is_explained = any(time_of(each) >= updated for each in events)
        if not is_explained or not self.can_write(author):
            return updated
        retitled = [time_of(each) for each in events if each["type"] == "change_title"]
        return max([time_of(data), *retitled])


def _id(data: Any) -> int:
    return int(data["id"])


def _titled(title: str, draft: bool) -> str:
    return f"WIP: {title}" if draft else title
