"""Pull requests on GitHub and Gitea."""

import re
import time
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice, takewhile
from threading import Lock
from typing import Any, Literal, NamedTuple

import requests
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from loopd.errors import Refused, Unavailable
from loopd.git.hosting import Hosting
from loopd.text import one_line, scrub

MAX_COMMENTS = 2000
MAX_GITEA_PULLS = 100
SPACING = 1.0
"""GitHub asks for one creation at a time, this many seconds apart."""

_creating = Lock()
_created: dict[str, float] = {}


class PullRequest(NamedTuple):
    url: str
    state: Literal["open", "merged", "closed"]


class NotFound(Unavailable):
    """Also what a forge says of whatever the token may not see."""


def find(forge: Hosting, branch: str, since: datetime) -> PullRequest | None:
    """The branch's pull request, in any state. Neither forge's own filter can be relied on."""
    head = f"{forge.repo.partition('/')[0]}:{branch}"
    newest_first = _pages(forge, "pulls", state="all", head=head)
    oldest = since - timedelta(days=1)
    for pull in takewhile(lambda each: datetime.fromisoformat(each["created_at"]) > oldest, newest_first):
        source, own = pull["head"], pull["base"]["repo"]["id"]
        # Gitea renames `ref` once the branch is deleted. A fork may have a branch of the same name.
        if branch in (source["ref"], source["label"]) and (source["repo"] or {}).get("id") == own:
            return _read(pull)
    return None


def ensure(forge: Hosting, branch: str, since: datetime, base: str, title: str, body: str) -> PullRequest:
    """Open a pull request unless the branch has ever had one."""
    if existing := find(forge, branch, since):
        return existing
    try:
        return _create(forge, head=branch, base=base, title=title, body=body)
    except Refused:
        if existing := find(forge, branch, since):
            return existing
        raise


def _create(forge: Hosting, **fields: str) -> PullRequest:
    with _creating:
        if forge.kind == "github":
            time.sleep(max(_created.get(forge.api, 0) + SPACING - time.monotonic(), 0))
        try:
            return _read(_call(forge, "POST", "pulls", json=fields).json())
        finally:
            _created[forge.api] = time.monotonic()


def get(forge: Hosting, url: str) -> PullRequest:
    """One that was deleted counts as closed."""
    try:
        return _read(_get(forge, f"pulls/{url.rpartition('/')[2]}").json())
    except NotFound:
        _get(forge, "pulls")  # raises if the token is at fault
        return PullRequest(url, "closed")


def review_comments(forge: Hosting) -> Iterator[tuple[str, str]]:
    """The latest comments that people left on changed lines, each after its pull request's URL."""
    comments = (
        _pages(forge, "pulls/comments", sort="created", direction="desc")
        if forge.kind == "github"
        else _gitea_comments(forge)
    )
    for comment in islice(comments, MAX_COMMENTS):
        if not comment.get("in_reply_to_id") and (comment["user"] or {}).get("type") != "Bot":
            yield comment["html_url"].partition("#")[0].removesuffix("/files"), comment["body"]


def _gitea_comments(forge: Hosting) -> Iterator[Any]:
    for pull in islice(_pages(forge, "pulls", state="all"), MAX_GITEA_PULLS):
        for review in _pages(forge, f"pulls/{pull['number']}/reviews"):
            if review["comments_count"]:
                yield from _get(forge, f"pulls/{pull['number']}/reviews/{review['id']}/comments").json()


def _read(pull: Mapping[str, Any]) -> PullRequest:
    return PullRequest(pull["html_url"], "merged" if pull.get("merged_at") else pull["state"])


def _pages(forge: Hosting, path: str, **query: str) -> Iterator[Any]:
    # By number and not by the Link's URL, so that the token goes to no other host.
    for page in range(1, 1000):
        response = _get(forge, path, **query, page=page, per_page=100, limit=50)
        items = response.json() or []
        yield from items
        if not items or not ("next" in response.links or (forge.kind == "gitea" and len(items) == 50)):
            return


def _passes(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and not error.retry_after


@retry(
    retry=retry_if_exception(_passes), stop=stop_after_attempt(3), wait=wait_exponential(0.2), reraise=True
)
def _get(forge: Hosting, path: str, **query: object) -> requests.Response:
    return _call(forge, "GET", path, params=query)


def _send(forge: Hosting, method: str, url: str, **options: Any) -> requests.Response:
    # requests would quote a malformed header in its error.
    if not re.fullmatch("[!-~]*", forge.token):
        raise Unavailable(f"{forge.token_env} holds spaces or odd characters. Set it to the token alone.", 60)
    headers = {"Accept": "application/json", "User-Agent": "loopd"}
    headers |= {"Authorization": f"Bearer {forge.token}"} if forge.token else {}
    with requests.Session() as session:
        # Keep the environment's proxies and certificates, but not ~/.netrc, which would replace the token.
        options |= session.merge_environment_settings(url, {}, None, None, None)
        session.trust_env = False
        return session.request(method, url, headers=headers, timeout=30, **options)


def _call(forge: Hosting, method: str, path: str, **options: Any) -> requests.Response:
    try:
        response = _send(forge, method, f"{forge.api}/repos/{forge.repo}/{path}", **options)
        if response.ok and response.request.method == method:
            response.json()
            return response
    except requests.RequestException as error:
        raise Unavailable(f"{forge.api} did not answer properly: {one_line(scrub(str(error)))}") from None
    said = f"{forge.api} answered {response.status_code}: {one_line(scrub(response.text), 300)}"
    if response.ok:
        raise Refused(f"{forge.repo} has moved. Put its new URL in the loop.")
    if wait := _throttled(response):
        raise Unavailable(said, retry_after=wait)
    if response.status_code in (401, 403, 404):
        # Nothing is lost by waiting for someone to mend the token.
        fix = f"Check that {forge.token_env} may write pull requests in {forge.repo}."
        raise (NotFound if response.status_code == 404 else Unavailable)(f"{said} {fix}", retry_after=60)
    raise (Unavailable if response.status_code >= 500 else Refused)(said)


def _throttled(response: requests.Response) -> float:
    headers = response.headers
    if response.status_code == 422 and "submitted too quickly" in response.text:
        return 300
    if response.status_code not in (403, 429):
        return 0
    if headers.get("retry-after", "").isdigit():
        return max(float(headers["retry-after"]), 1)
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return max(float(headers["x-ratelimit-reset"]) - time.time(), 1)
    return 60 if response.status_code == 429 or "rate limit" in response.text else 0
