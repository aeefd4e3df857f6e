"""Which sensitive domains a change touches, and where."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from loopd.change import Change
from loopd.config.policy import Policy


class Hit(NamedTuple):
    domain: str
    path: str
    line: int
    """0 for the whole file."""
    reason: str
    removed: bool = False
    """The line is in the old text."""


def detect(changes: Sequence[Change], policy: Policy) -> list[Hit]:
    hits = [Hit("opaque", change.path, 0, change.opaque) for change in changes if change.opaque]
    for name, domain in policy.domains.items():
        spec = _spec(domain.paths)
        for change in changes:
            words = domain.words + ([] if change.path.endswith(".md") else domain.terms)
            if spec.match_file(change.path.casefold()):
                hits.append(Hit(name, change.path, 0, "the path is listed"))
            places = [(0, False, change.path)]
            for text, numbers, removed in (
                (change.new, change.added, False),
                (change.old, change.removed, True),
            ):
                lines = (text or "").split("\n")
                places += [(number, removed, lines[number - 1]) for number in numbers]
            found = [
                Hit(name, change.path, number, f"names '{word}'", removed)
                for number, removed, text in places
                for split in [_split(text)]
                for word in words
                if f" {word} " in split or f" {word}s " in split
            ]
            hits += found[:5]
    return [hit for hit in hits if not policy.excepts(hit.domain, hit.path)]


def unmatched(paths: Sequence[str], files: Iterable[str]) -> list[str]:
    """The globs that match none of the files."""
    folded = [file.casefold() for file in files]
    return [glob for glob in paths if not any(_spec([glob]).match_files(folded))]


def _spec(globs: Sequence[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(glob.casefold() for glob in globs)


def _split(text: str) -> str:
    return " " + re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", text).casefold() + " "
