"""Reading git's account of a failure: did the remote say no, or did it not get to say anything?

Git's exit code is the same for both, so its words decide. What is not known here is taken to pass.
"""

import re

from loopd.errors import LoopdError, Refused, service_at
from loopd.git.command import GitError
from loopd.git.connection import Answer
from loopd.text import clip, scrub

_HTTP_STATUS = re.compile(r"(?:The requested URL returned error:|RPC failed; HTTP) (\d{3})")
_PASSING_STATUSES = (408, 425, 429)
_PROGRESS = re.compile(r"(remote: )?(\w+ (objects|deltas):|Total \d|Delta compression|Done$)")
_REMOTE_TROUBLE = ("internal server error", "no space left", "rate limit exceeded", "secondary rate limit")
_NO_ENTRY = (
    "authentication failed",
    "authentication failures",
    "could not read username",
    "could not read password",
    "host key verification failed",
    "permission denied",
    "permission to ",
    "insufficient permission",
    "access denied",
    "not authorized",
    "unauthorized",
    "not allowed to",
    "marked as read only",
    "was archived",
    "service not enabled",
    "repository not found",
    "cannot find repository",
    "could not be found",
    "/' not found",
    "authorization error",
    "git credentials for",
    "remote missing object",
    "does not exist on the server",
)
_COULD_NOT_STORE = (
    "unpacker error",
    "failed to update",
    "failed to lock",
    "cannot lock",
    "unable to migrate",
)
_MOVED = ("stale info", "but expected", "reference already exists", "incorrect old value")


def error(answer: Answer, url: str, action: str) -> LoopdError:
    words = _words(answer)
    if _is_refusal(answer, url):
        return Refused(f"{url} refused the {action}. {words}")
    return GitError(f"The {action} failed at {url}. {words}", service=service_at(url))


def branch_moved(answer: Answer) -> bool:
    """Whether a push failed because the branch was not where it was expected."""
    reason = _rejection(answer)
    if _mentions(reason, _COULD_NOT_STORE):
        return _mentions(reason + answer.stderr, _MOVED)
    return _mentions(reason, _MOVED)


def _is_refusal(answer: Answer, url: str) -> bool:
    reason = _rejection(answer)
    if _mentions(reason + answer.stderr, _REMOTE_TROUBLE):
        return False
    if reason.startswith("[remote rejected]") and not _mentions(reason, _COULD_NOT_STORE):
        return True
    if found := _HTTP_STATUS.search(answer.stderr):
        status = int(found[1])
        return 400 <= status < 500 and status not in _PASSING_STATUSES
    if "does not appear to be a git repository" in answer.stderr:
        return not url.startswith("/")  # A folder may be on a disk that is not mounted yet.
    return _mentions(answer.stderr, _NO_ENTRY)


def _rejection(answer: Answer) -> str:
    """What `push --porcelain` says of the ref that it did not move."""
    for line in answer.stdout.splitlines():
        if line.startswith("!\t"):
            return line.split("\t", 2)[-1]
    return ""


def _mentions(text: str, phrases: tuple[str, ...]) -> bool:
    return any(phrase in text.lower() for phrase in phrases)


def _words(answer: Answer) -> str:
    lines = [line.strip() for line in [*answer.stderr.splitlines(), _rejection(answer)]]
    said = [line for line in lines if line and not _PROGRESS.match(line)]
    return clip(scrub("\n".join(said)), 1500)
