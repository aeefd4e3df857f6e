"""Errors that a person can act on. The command line prints them without a traceback."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class Exit(IntEnum):
    FINE = 0
    FAILED = 1
    USAGE = 2
    INCONCLUSIVE = 3


class LoopdError(Exception):
    """The message says what is wrong, then the fix."""

    exit_code = Exit.USAGE


class Refused(LoopdError):
    """A well-formed request that the state of things does not allow."""

    exit_code = Exit.FAILED


class Unavailable(LoopdError):
    """Something outside loopd failed, and may work when tried again."""

    exit_code = Exit.INCONCLUSIVE

    def __init__(self, message: str, retry_after: float = 0, service: str = "") -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.service = service
        """The host or the model's vendor that is down, where other loops may need it too."""


def service_at(url: str) -> str:
    """One name for a forge's git and its API. A folder has none."""
    from urllib.parse import urlsplit

    if "://" not in url and ":" in url.partition("/")[0]:
        url = f"ssh://{url}"
    return (urlsplit(url).hostname or "").removeprefix("api.")


class Problem(NamedTuple):
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class ConfigError(LoopdError):
    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = list(problems)


def choices(name: str, known: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest known one, or all of them."""
    from difflib import get_close_matches

    names = sorted(known)
    if near := get_close_matches(name.lower(), names, n=1, cutoff=0.7):
        return f"Did you mean {near[0]}?"
    return f"Choose from: {', '.join(names[:30])}." if names else "There are none yet."
