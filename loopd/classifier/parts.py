"""A diff as a model reads it: each line under its number, in parts that together leave nothing out."""

import re
from collections.abc import Iterator, Sequence

from loopd.change import Change
from loopd.config.policy import Policy
from loopd.policy.catalogue.entries import mask_secrets, printable
from loopd.text import inert

MAX_PART = 60_000
MAX_LINE = 10_000
"""A longer line is folded."""

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


def split(changes: Sequence[Change], policy: Policy) -> list[str]:
    """A file is divided only if it is larger than a part."""
    parts: list[str] = []
    for change in changes:
        for piece in _pieces(change, policy):
            if parts and len(parts[-1]) + len(piece) <= MAX_PART:
                parts[-1] += piece
            else:
                parts.append(piece)
    return parts


def _pieces(change: Change, policy: Policy) -> Iterator[str]:
    heading = f"FILE {printable(change.path)}\n"
    lines = [heading]
    size = len(heading)
    for line in _numbered(inert(mask_secrets(change.patch, policy))):
        if size + len(line) > MAX_PART:
            yield "".join(lines)
            lines = [heading]
            size = len(heading)
        lines.append(line)
        size += len(line)
    yield "".join(lines)


def _numbered(patch: str) -> Iterator[str]:
    """Every line gets a prefix, so that none can pass for a heading or for the end of the diff."""
    old = 0
    new = 0
    is_in_hunk = False
    for line in patch.removesuffix("\n").split("\n"):
        prefix = "#"
        text = line
        if hunk := _HUNK.match(line):
            is_in_hunk = True
            old = int(hunk[1])
            new = int(hunk[2])
        elif is_in_hunk and line.startswith(("-", "+", " ")):
            mark = line[0]
            text = line[1:]
            prefix = f"{mark}{old if mark == '-' else new}"
            old += mark != "+"
            new += mark != "-"
        for start in range(0, max(len(text), 1), MAX_LINE):
            yield f"{prefix}| {text[start : start + MAX_LINE]}\n"
