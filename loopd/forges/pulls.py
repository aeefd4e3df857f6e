"""Pull requests in GitHub's form, which Gitea has copied."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from loopd.forges.client import Client, NotFound
from loopd.forges.forge import PullRequest, ReviewComment

MAX_COMMENTS = 2000
CLOCKS_MAY_DIFFER = timedelta(days=1)


def of_branch(newest_first: Iterable[Any], branch: str, since: datetime) -> PullRequest | None:
    """Neither forge's own filter can be relied on."""
    for pull in newest_first:
        if datetime.fromisoformat(pull["created_at"]) <= since - CLOCKS_MAY_DIFFER:
            break
        head = pull["head"]
        is_fork = not head["repo"] or head["repo"]["id"] != pull["base"]["repo"]["id"]
        # Gitea renames `ref` once the branch is deleted.
        if branch in (head["ref"], head["label"]) and not is_fork:
            return _read(pull)
    return None


def create(client: Client, branch: str, base: str, title: str, body: str) -> PullRequest:
    return _read(client.post("pulls", head=branch, base=base, title=title, body=body).data)


def get(client: Client, url: str) -> PullRequest:
    number = url.rpartition("/")[2]
    try:
        return _read(client.get(f"pulls/{number}").data)
    except NotFound:
        client.get("pulls")  # raises if the token is at fault
        return PullRequest(url, "closed")


def by_people(comments: Iterable[Any]) -> Iterator[ReviewComment]:
    """Without replies, and without what bots wrote."""
    for comment in islice(comments, MAX_COMMENTS):
        author = comment["user"] or {}
        if not comment.get("in_reply_to_id") and author.get("type") != "Bot":
            url = comment["html_url"].partition("#")[0].removesuffix("/files")
            yield ReviewComment(url, comment["body"])


def _read(pull: Any) -> PullRequest:
    if pull.get("merged_at"):
        return PullRequest(pull["html_url"], "merged")
    return PullRequest(pull["html_url"], pull["state"])
