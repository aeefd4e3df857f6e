"""github.com, GitHub Enterprise Cloud and GitHub Enterprise Server."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, ClassVar
from urllib.parse import quote

from loopd.errors import Refused
from loopd.forges import github_style as style
from loopd.forges.address import Address
from loopd.forges.client import Client, Credentials, NotFound
from loopd.forges.github_app import AppToken
from loopd.forges.rest import time_of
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
from loopd.text import one_line, scrub

PUBLIC_HOST = "github.com"
SPACING = 1.0
"""GitHub asks for one write at a time, this many seconds apart."""

_MAY_MERGE = ("clean", "unstable", "has_hooks")
_MERGE_METHODS = {
    "merge": "allow_merge_commit",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase_merge",
}
_NEEDS = {
    "the permission Contents: write": ("POST", "git/refs"),
    "the permission Pull requests: write": ("POST", "pulls"),
    "the permission Commit statuses: write": ("POST", f"statuses/{'0' * 40}"),
    "the permission Actions: read": ("GET", "actions/runs"),
}
_ISSUE_TEXT = """query($id: ID!) { node(id: $id) { ... on Issue { title body lastEditedAt } } }"""
_RETARGETS = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    timelineItems(last: 100, itemTypes: [BASE_REF_CHANGED_EVENT]) {
      nodes { ... on BaseRefChangedEvent { createdAt previousRefName } }
    }
  } }
}"""


class GitHub(style.GitHubStyle):
    token_variable: ClassVar[str] = "GITHUB_TOKEN"
    page_size: ClassVar[dict[str, int]] = {"per_page": 100}
    latest_first: ClassVar[dict[str, str]] = {"sort": "updated", "direction": "desc"}
    open_issues: ClassVar[dict[str, str]] = {"state": "open"}
    overlap: ClassVar[timedelta] = timedelta(minutes=1)

    def __init__(self, address: Address, token: Credentials, api_url: str | None) -> None:
        self.address = address
        api = api_url or default_api(address)
        self.client = Client(api, f"repos/{address.repo}", address.repo, token, SPACING)

    def git_credentials(self) -> dict[str, str]:
        if not self.address.is_http or (_is_cloud(self.address) and self.address.scheme != "https"):
            return {}
        return self.address.git_credentials("x-access-token", self.client.token.value)

    def me(self) -> User:
        if isinstance(self.client.token, AppToken):
            return User(self.client.token.login(), is_bot=True)
        return style.user(self.client.get("/user").data)

    def can_write(self, user: User) -> bool:
        if not user.login:
            return False
        try:
            answer = self.client.get(f"collaborators/{quote(user.login)}/permission").data
        except NotFound:
            self.client.get("")  # raises if the token is at fault
            return False
        return answer["permission"] in ("write", "admin")

    def lacks(self) -> list[str]:
        if isinstance(self.client.token, AppToken):
            return self.client.token.lacks()
        return self._lacks(_NEEDS)

    def find(self, branch: str, since: datetime) -> PullRequest | None:
        owner = self.address.repo.partition("/")[0]
        return self._of_branch(self._list("pulls", state="all", head=f"{owner}:{branch}"), branch, since)

    def create(self, branch: str, base: str, title: str, body: str, draft: bool = False) -> PullRequest:
        reply = self.client.write(
            "POST", "pulls", head=branch, base=base, title=title, body=body, draft=draft
        )
        return self._pull(reply.data)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:
            self.client.write("POST", f"issues/{number}/labels", labels=labels)

    def update(self, number: int, title: str, body: str) -> None:
        self.client.write("PATCH", f"pulls/{number}", title=title, body=body)

    def retargets(self, number: int) -> list[Retarget]:
        """Only GraphQL names the old branch."""
        owner, _, name = self.address.repo.partition("/")
        asked = f"which branches pull request {number} of {self.client.repo} was aimed at"
        data = self._graphql(_RETARGETS, asked, owner=owner, name=name, number=number)
        events = data["repository"]["pullRequest"]["timelineItems"]["nodes"]
        return [Retarget(each["previousRefName"], time_of(each, "createdAt")) for each in events]

    def feedback(self, number: int) -> Feedback:
        listed = self._list(f"pulls/{number}/reviews")
        reviews = [style.review(each) for each in listed if each["state"] != "PENDING"]
        comments = self.issue_comments(number)
        for data in self._list(f"pulls/{number}/comments"):
            line = data.get("line") or data.get("original_line")
            thread = data.get("in_reply_to_id") or data["id"]
            comments.append(style.line_comment(data, line, str(thread)))
        comments.sort(key=lambda each: each.created)
        return Feedback(reviews, comments)

    def reply(self, number: int, place: Place, text: str) -> None:
        self.client.write("POST", f"pulls/{number}/comments/{place.thread}/replies", body=text)

    def review_comments(self) -> Iterator[ReviewComment]:
        return style.by_people(self._list("pulls/comments", sort="created", direction="desc"))

    def checks(self, commit: str) -> list[Check]:
        found: list[Check] = []
        for page in self._pages(f"commits/{commit}/status"):
            found += [style.status(each, each["state"]) for each in page.data["statuses"]]
        for page in self._pages(f"commits/{commit}/check-runs", filter="latest"):
            found += map(_check_run, page.data["check_runs"])
        return found

    def log(self, check: Check) -> str:
        if not check.job:
            return check.summary
        return self.client.tail(f"actions/jobs/{check.job}/logs") or check.summary

    def issue_comments(self, number: int) -> list[Comment]:
        return [style.comment(each) for each in self._list(f"issues/{number}/comments")]

    def _conflicts(self, data: Any) -> bool | None:
        if data.get("mergeable") is None:
            return None
        return not data["mergeable"]

    def _obstacle(self, data: Any) -> str:
        """GitHub would let an admin's token merge past the branch's protection."""
        if data["draft"]:
            return "It is a draft."
        if data["mergeable_state"] in _MAY_MERGE:
            return ""
        return f"GitHub gives its state as {data['mergeable_state']}."

    def _merge(self, number: int, head: str, message: str) -> None:
        method = self._merge_method(_MERGE_METHODS)
        body = style.body_of_merge(method, message)
        self.client.write("PUT", f"pulls/{number}/merge", sha=head, merge_method=method, commit_message=body)

    def _issue(self, data: Any, label: str) -> Issue:
        # The text is read first, so that no edit to it can be later than what is known of edits.
        text = self._issue_text(data["node_id"])
        edits = [time_of(data)]
        if text["lastEditedAt"]:
            edits.append(time_of(text, "lastEditedAt"))
        labelled = None
        for event in sorted(self._list(f"issues/{data['number']}/events"), key=time_of):
            if event["event"] == "renamed":
                edits.append(time_of(event))
            elif event["event"] == "labeled" and style.is_label(event["label"], label):
                labelled = style.labelling(event, event["actor"])
        author = style.user(data["user"])
        return Issue(
            data["number"], data["html_url"], text["title"], text["body"], author, max(edits), labelled
        )

    def _issue_text(self, node: str) -> Any:
        """Only GraphQL says when the text was edited."""
        return self._graphql(_ISSUE_TEXT, f"when an issue of {self.client.repo} was edited", id=node)["node"]

    def _graphql(self, query: str, asked: str, **variables: object) -> Any:
        graphql = replace(self.client, api=self.client.api.removesuffix("/v3"))
        answer = graphql.query("/graphql", query=query, variables=variables).data
        if answer.get("errors"):
            reason = one_line(scrub(answer["errors"][0]["message"]))
            raise Refused(f"GitHub did not say {asked}: {reason}")
        return answer["data"]


def default_api(address: Address) -> str:
    if _is_cloud(address):
        return f"https://api.{address.host}"
    return f"{address.root}/api/v3"


def _is_cloud(address: Address) -> bool:
    return address.host == PUBLIC_HOST or address.host.endswith(".ghe.com")


def _check_run(data: Any) -> Check:
    word = data["conclusion"] if data["status"] == "completed" else "pending"
    check = Check(
        data["name"], style.check_state(word), data["output"]["title"] or "", data["html_url"] or ""
    )
    if data["app"] and data["app"]["slug"] == "github-actions":
        return check._replace(job=str(data["id"]))
    return check
