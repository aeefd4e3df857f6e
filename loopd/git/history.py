"""The versions of files that a range of commits brought in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopd.git.command import Git, split

_COMMITS_AT_ONCE = 500
_FILE_MODE = "100"


class Version(NamedTuple):
    commit: str
    path: str
    blob: str
    earlier: list[str]
    """The file's blobs in the commit's parents."""


def commits(git: Git, tip: str, known: str | None) -> list[str]:
    """Those that `tip` holds and `known` does not, whatever their dates. Parents come first."""
    ends = [tip, f"^{known}"] if known else [tip]
    return git("rev-list", "--topo-order", "--reverse", *ends, "--").split()


def versions(git: Git, ids: Sequence[str]) -> Iterator[list[Version]]:
    """In batches. A merge brings in only the files that differ from all its parents."""
    flags = ("--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-renames", "--no-abbrev")
    for start in range(0, len(ids), _COMMITS_AT_ONCE):
        asked = "".join(f"{each}\n" for each in ids[start : start + _COMMITS_AT_ONCE])
        yield list(_parse(split(git.raw("diff-tree", *flags, stdin=asked.encode()))))


def _parse(output: list[str]) -> Iterator[Version]:
    commit = ""
    fields = iter(output)
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        path = next(fields)
        # The modes of each parent and of the commit, then their blobs, then a status.
        words = field.lstrip(":").split()[:-1]
        sides = len(words) // 2
        *before, (mode, blob) = zip(words[:sides], words[sides:], strict=True)
        if mode.startswith(_FILE_MODE):
            earlier = [old for old_mode, old in before if old_mode.startswith(_FILE_MODE)]
            yield Version(commit, path, blob, earlier)
