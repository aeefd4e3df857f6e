"""A stored diff, read back file by file and line by line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Literal, NamedTuple

from loopd.git.diff import numbered
from loopd.text import inert

MAX_COMPARED = 1000
"""Changed lines of one file. Past that, comparing two versions of it takes too long."""

Kind = Literal["added", "removed", "same", "note"]
SIGNS: dict[Kind, str] = {"added": "+", "removed": "-", "same": " "}
_KINDS = {sign: kind for kind, sign in SIGNS.items()}
_UNDONE: dict[Kind, Kind] = {"added": "removed", "removed": "added"}
_CUT = re.compile(r"\n\[\d+ characters cut\]\n")


class Line(NamedTuple):
    kind: Kind
    """A note is a hunk's header, or a remark of git's."""
    old: int
    new: int
    text: str

    @property
    def is_changed(self) -> bool:
        return self.kind in ("added", "removed")


@dataclass
class Patch:
    path: str
    notes: list[str]
    """What git says above the hunks, such as that the file is new."""
    hunks: str
    has_places: bool = True
    """Its line numbers are the file's."""

    @cached_property
    def lines(self) -> list[Line]:
        return list(self.each_line())

    def each_line(self) -> Iterator[Line]:
        """For a reader that may stop early."""
        for text, old, new in numbered(self.hunks):
            if kind := _KINDS.get(text[:1]):
                yield Line(kind, old, new, text[1:])
            else:
                yield Line("note", old, new, text)

    @property
    def size(self) -> int:
        """How many lines it adds and removes."""
        return self.hunks.count("\n+") + self.hunks.count("\n-")


def parse(diff: str) -> list[Patch]:
    """Stops where a huge diff was cut: past that, no line's file or number is known."""
    head = _CUT.split(diff, maxsplit=1)[0].removesuffix("\n")
    return [_patch(f"{section}\n") for section in f"\n{head}".split("\ndiff --git ")[1:]]


def is_cut(diff: str) -> bool:
    return bool(_CUT.search(diff))


def spelled(path: str) -> str:
    """A path as a stored diff has it."""
    return inert(path).replace("\n", "\\n")


def _patch(section: str) -> Patch:
    header, marker, body = section.partition("\n@@ ")
    names, *remarks = header.split("\n")
    notes = [each for each in remarks if each and not each.startswith(("--- ", "+++ "))]
    # The names are `a/PATH b/PATH`, and a path may itself hold ` b/`.
    return Patch(names[2 : len(names) // 2], notes, marker[1:] + body)


def between(earlier: list[Patch], later: list[Patch], same_base: bool) -> list[Patch]:
    """What turns one proposal into another. It has no context lines."""
    before = {each.path: each for each in earlier}
    after = {each.path: each for each in later}
    found = []
    for path in after | before:
        old = before.get(path) or Patch(path, [], "")
        new = after.get(path) or Patch(path, [], "")
        if old == new:
            continue
        if max(old.size, new.size) > MAX_COMPARED:
            found.append(Patch(path, ["too long to compare"], ""))
            continue
        notes = new.notes if old.notes != new.notes else []
        if path not in after:
            notes = ["no longer changed"]
        hunks = _difference(old, new, same_base)
        if hunks or notes:
            found.append(Patch(path, notes, hunks, has_places=False))
    return found


def _difference(old: Patch, new: Patch, same_base: bool) -> str:
    def edits(patch: Patch) -> list[Line]:
        # Only on one base does a line's place tell that it has moved.
        changed = [line for line in patch.lines if line.is_changed]
        return [line._replace(old=line.old if same_base else 0, new=0) for line in changed]

    before = edits(old)
    after = edits(new)
    steps: list[Line] = []
    for verb, *ends in SequenceMatcher(None, before, after).get_opcodes():
        if verb != "equal":
            steps += [line._replace(kind=_UNDONE[line.kind]) for line in before[ends[0] : ends[1]]]
            steps += after[ends[2] : ends[3]]

    runs: list[list[Line]] = []
    for line in sorted(steps, key=lambda line: line.old):
        if not runs or line.old > runs[-1][-1].old + 1:
            runs.append([])
        runs[-1].append(line)
    rows = []
    for run in runs:
        run.sort(key=lambda line: line.kind == "added")
        rows += ["@@ -0 +0 @@\n", *(f"{SIGNS[line.kind]}{line.text}\n" for line in run)]
    return "".join(rows)
