"""gitlab.com and self-managed GitLab, whose merge requests are loopd's pull requests."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

from loopd.errors import Refused
from loopd.forges.address import Address
from loopd.forges.client import Client, Credentials, NotFound
from loopd.forges.rest import MAX_DESCRIPTION, MAX_REVIEWED_PULLS, RestForge, time_of
from loopd.forges.values import (
    Check,
    CheckState,
    Comment,
    Feedback,
    Issue,
    Labelling,
    Place,
    PullRequest,
    Retarget,
    Review,
    ReviewComment,
    State,
    User,
    Verdict,
)
from loopd.text import one_line

DEVELOPER = 30
"""The lowest access level that may push."""

_DRAFT = re.compile(r"\A(?:Draft:|\[Draft\]|\(Draft\))\s*", re.IGNORECASE)
_QUICK_ACTION = re.compile(r"^([^\S\n]*)/", re.MULTILINE)
SUMMARY_WITHIN = timedelta(seconds=10)

_STATES: dict[str, State] = {"opened": "open", "locked": "open", "merged": "merged", "closed": "closed"}
_STATUSES: dict[CheckState, str] = {"pending": "pending", "passed": "success", "failed": "failed"}
_CHECK_STATES: dict[str, CheckState] = {
    "success": "passed",
    "skipped": "passed",
    "failed": "failed",
    "canceled": "failed",
}
_UNCHECKED = ("unchecked", "checking", "preparing")
# GitLab records these only as system notes, which it never translates.
_VERDICTS: dict[str, Verdict] = {
    "approved this merge request": "approved",
    "requested changes": "changes-requested",
}
_RETARGETED = re.compile(r"changed target branch from `(.+)` to `")
_EDITS = ("changed the description", "changed title", "<p>changed title", "<div>changed title")


class GitLab(RestForge):
    token_variable: ClassVar[str] = "GITLAB_TOKEN"
    pulls: ClassVar[str] = "merge_requests"
    pull_refs: ClassVar[str] = "merge-requests"
    open_state: ClassVar[str] = "opened"
    commit_id: ClassVar[str] = "id"
    page_size: ClassVar[dict[str, int]] = {"per_page": 100}
    latest_first: ClassVar[dict[str, str]] = {"order_by": "updated_at", "sort": "desc"}
    open_issues: ClassVar[dict[str, str]] = {"state": "opened", "sort": "asc"}
    overlap: ClassVar[timedelta] = timedelta(minutes=2)
    """A note does not move an `updated_at` that is less than a minute old."""
    not_yet: ClassVar[tuple[int, ...]] = (405, 406, 409, 422)

    def __init__(self, address: Address, token: Credentials, api_url: str | None) -> None:
        self.address = address
        api = api_url or f"{address.site}/api/v4"
        # A folder that GitLab is served from looks like a group. Only the API's URL tells them apart.
        folder = urlsplit(api).path.rstrip("/").removesuffix("/api/v4")
        project = address.path
        if address.is_http:
            project = f"/{project}".removeprefix(f"{folder}/")
        self.client = Client(api, f"projects/{quote(project, safe='')}", project, token)
        self._users: dict[int, User] = {}

    def git_credentials(self) -> dict[str, str]:
        return self.address.git_credentials("oauth2", self.client.token.value)

    def me(self) -> User:
        return self._user(self.client.get("/user").data)

    def can_write(self, user: User) -> bool:
        account = self._account_id(user.login)
        if account is None:
            return False
        try:
            member = self.client.get(f"members/all/{account}").data
        except NotFound:
            self.client.get("")  # raises if the token is at fault
            return False
        return bool(member["access_level"] >= DEVELOPER and member["state"] == "active")

    def lacks(self) -> list[str]:
        lacking = []
        if not self.can_write(self.me()):
            lacking.append("the Developer role in the project")
        if "api" not in self.client.get("/personal_access_tokens/self").data["scopes"]:
            lacking.append("the scope api")
        return lacking

    def find(self, branch: str, since: datetime) -> PullRequest | None:
        return self._of_branch(self._list(self.pulls, state="all", source_branch=branch), branch, since)

    def create(self, branch: str, base: str, title: str, body: str, draft: bool = False) -> PullRequest:
        text = _described(title, body, draft)
        reply = self.client.write("POST", self.pulls, source_branch=branch, target_branch=base, **text)
        return self._pull(reply.data)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:
            self._edit(number, add_labels=",".join(labels))

    def request_reviews(self, number: int, reviewers: Sequence[str]) -> None:
        if not reviewers:
            return
        accounts = {each["id"] for each in self._raw(number)["reviewers"]}
        for login in reviewers:
            account = self._account_id(login)
            if account is None:
                raise Refused(f"{self.address.host} has no user named {login}. Correct the reviewers.")
            accounts.add(account)
        self._edit(number, reviewer_ids=sorted(accounts))

    def update(self, number: int, title: str, body: str) -> None:
        self._edit(number, **_described(title, body, self._raw(number)["draft"]))

    def close(self, number: int) -> None:
        self._edit(number, state_event="close")

    def retargets(self, number: int) -> list[Retarget]:
        found = []
        for note in self._list(f"{self.pulls}/{number}/notes"):
            if note["system"] and (said := _RETARGETED.match(note["body"])):
                found.append(Retarget(said[1], time_of(note)))
        # The newest is listed first.
        return found[::-1]

    def feedback(self, number: int) -> Feedback:
        threads = list(self._list(f"{self.pulls}/{number}/discussions"))
        verdicts = [note for thread in threads for note in thread["notes"] if _is_verdict(note)]
        comments = self._comments(threads)
        reviews = [_with_summary(each, comments) for each in self._reviews(number, verdicts)]
        return Feedback(reviews, comments)

    def comment(self, number: int, text: str) -> None:
        self._note(f"{self.pulls}/{number}", text)

    def reply(self, number: int, place: Place, text: str) -> None:
        self._note(f"{self.pulls}/{number}/discussions/{place.thread}", text)

    def review_comments(self) -> Iterator[ReviewComment]:
        for pull in islice(self._list(self.pulls, state="all"), MAX_REVIEWED_PULLS):
            for thread in self._list(f"{self.pulls}/{pull['iid']}/discussions"):
                first = thread["notes"][0]
                if first.get("position") and not first["system"] and not self._user(first["author"]).is_bot:
                    yield ReviewComment(pull["web_url"], first["body"], first["position"]["new_path"], "")

    def checks(self, commit: str) -> list[Check]:
        """A job that is allowed to fail holds nothing up, and is left out."""
        latest = {}
        for data in sorted(self._list(f"repository/commits/{commit}/statuses"), key=lambda each: each["id"]):
            latest[data["name"]] = data
        return [_check(data) for data in latest.values() if not data["allow_failure"]]

    def log(self, check: Check) -> str:
        if not check.job:
            return check.summary
        return self.client.tail(f"jobs/{check.job}/trace") or check.summary

    def set_status(self, commit: str, check: Check) -> None:
        if check.state == "pending" and self._is_pending(commit, check.name):
            return  # GitLab refuses to go from pending to pending
        fields = {
            "name": check.name,
            "state": _STATUSES[check.state],
            "description": one_line(check.description, MAX_DESCRIPTION),
        }
        if check.url:
            fields["target_url"] = check.url
        # Otherwise it may get a pipeline of its own, whose success would hide the real one.
        if pipelines := self.client.get("pipelines", sha=commit).data:
            fields["pipeline_id"] = pipelines[0]["id"]
        self.client.write("POST", f"statuses/{commit}", **fields)

    def issue_comments(self, number: int) -> list[Comment]:
        return self._comments(list(self._list(f"issues/{number}/discussions")))

    def comment_on_issue(self, number: int, text: str) -> None:
        self._note(f"issues/{number}", text)

    def _pull(self, data: Any) -> PullRequest:
        return PullRequest(
            number=data["iid"],
            url=data["web_url"],
            state=_STATES[data["state"]],
            title=_DRAFT.sub("", data["title"]),
            author=self._user(data["author"], look_up=False),
            branch=data["source_branch"],
            head=data["sha"] or "",
            base=data["target_branch"],
            is_draft=data["draft"],
            is_fork=data["source_project_id"] != data["target_project_id"],
            conflicts=None if data["detailed_merge_status"] in _UNCHECKED else data["has_conflicts"],
            created=time_of(data),
            updated=time_of(data, "updated_at"),
            merged_as=data.get("merge_commit_sha") or data.get("squash_commit_sha") or data["sha"] or "",
            body=data.get("description") or "",
            merged=time_of(data, "merged_at") if data.get("merged_at") else None,
        )

    def _obstacle(self, data: Any) -> str:
        if data["detailed_merge_status"] == "mergeable":
            return ""
        return f"GitLab gives its state as {data['detailed_merge_status']}."

    def _merge(self, number: int, head: str, message: str) -> None:
        self.client.write("PUT", f"{self.pulls}/{number}/merge", sha=head, squash_commit_message=message)

    def _is_pending(self, commit: str, name: str) -> bool:
        return any(each.name == name and each.state == "pending" for each in self.checks(commit))

    def _edit(self, number: int, **fields: object) -> None:
        self.client.write("PUT", f"{self.pulls}/{number}", **fields)

    def _note(self, path: str, text: str) -> None:
        self.client.write("POST", f"{path}/notes", body=_without_quick_actions(text))

    def _account_id(self, login: str) -> int | None:
        if login and (found := self.client.get("/users", username=login).data):
            return int(found[0]["id"])
        return None

    def _user(self, data: Any, look_up: bool = True) -> User:
        """Only a user's own page says whether it is a bot, which a listing cannot afford."""
        if not data:
            return User("")
        if not look_up:
            return User(data["username"])
        if data["id"] not in self._users:
            is_bot = self.client.get(f"/users/{data['id']}").data["bot"]
            self._users[data["id"]] = User(data["username"], is_bot)
        return self._users[data["id"]]

    def _reviews(self, number: int, notes: list[Any]) -> list[Review]:
        """One that no longer stands counts as dismissed."""
        if not notes:
            return []
        approvals = self.client.get(f"{self.pulls}/{number}/approvals").data["approved_by"]
        standing = {(each["user"]["id"], "approved") for each in approvals}
        for each in self.client.get(f"{self.pulls}/{number}/reviewers").data:
            if each["state"] == "requested_changes":
                standing.add((each["user"]["id"], "changes-requested"))
        reviews = []
        for note in notes:
            verdict = _VERDICTS[note["body"]]
            is_dismissed = (note["author"]["id"], verdict) not in standing
            author = self._user(note["author"])
            reviews.append(
                Review(f"review-{note['id']}", author, verdict, "", "", is_dismissed, time_of(note))
            )
        return reviews

    def _comments(self, threads: list[Any]) -> list[Comment]:
        found = []
        for thread in threads:
            place = _place(thread)
            for note in thread["notes"]:
                # What loopd reads may end up in a pull request, which an internal note must not.
                if not note["system"] and not note.get("internal"):
                    author = self._user(note["author"])
                    found.append(Comment(f"comment-{note['id']}", author, note["body"], time_of(note), place))
        return sorted(found, key=lambda each: each.created)

    def _number_if_labelled(self, data: Any, label: str) -> int | None:
        """As a filter, the labels None and Any mean something else."""
        return data["iid"] if label in data["labels"] else None

    def _issue(self, data: Any, label: str) -> Issue:
        path = f"issues/{data['iid']}"
        edits = [time_of(data)]
        for note in self._list(f"{path}/notes"):
            if note["system"] and note["body"].startswith(_EDITS):
                edits.append(time_of(note, "updated_at"))
        labelled = None
        for event in sorted(self._list(f"{path}/resource_label_events"), key=time_of):
            if event["action"] == "add" and event["label"] and event["label"]["name"] == label:
                labelled = Labelling(str(event["id"]), self._user(event["user"]), time_of(event))
        author = self._user(data["author"])
        text = data["description"] or ""
        return Issue(data["iid"], data["web_url"], data["title"], text, author, max(edits), labelled)


def _is_verdict(note: Any) -> bool:
    return bool(note["system"] and note["body"] in _VERDICTS)


def _with_summary(review: Review, comments: list[Comment]) -> Review:
    """GitLab posts a review's summary as a comment like any other, together with its verdict."""
    for comment in sorted(comments, key=lambda each: abs(review.created - each.created)):
        is_with_it = abs(review.created - comment.created) <= SUMMARY_WITHIN
        if is_with_it and comment.author == review.author and comment.place is None:
            return review._replace(text=comment.text)
    return review


def _place(thread: Any) -> Place | None:
    position = thread["notes"][0].get("position")
    if not position:
        return None
    line = position.get("new_line") or position.get("old_line")
    return Place(position["new_path"], line, "", thread["id"])


def _check(data: Any) -> Check:
    state = _CHECK_STATES.get(data["status"], "pending")
    return Check(data["name"], state, data["description"] or "", data["target_url"] or "", str(data["id"]))


def _described(title: str, body: str, draft: bool) -> dict[str, str]:
    if draft:
        title = f"Draft: {title}"
    return {"title": title, "description": _without_quick_actions(body)}


def _without_quick_actions(text: str) -> str:
    """GitLab would obey a line such as /merge, with loopd's rights. A zero-width space stops that."""
    return _QUICK_ACTION.sub("\\1\u200b/", text)
