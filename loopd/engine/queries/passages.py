"""A passage is a run of changed lines. Here they are found, and made narrow and short enough for a phone."""

from bisect import bisect
from dataclasses import dataclass, field
from itertools import groupby

from loopd.engine.queries.patches import Line, Patch
from loopd.results import Hit

CONTEXT = 2
WIDTH = 160
_LEAD = 30
"""Characters kept on each side of what changed in a long line."""
_REACH = 10
"""How far from its own place a line's other version is looked for."""


@dataclass
class Passage:
    patch: Patch
    removed: list[int]
    """Indexes into the patch's lines, as are `added` and `marked`."""
    added: list[int]
    hits: list[Hit] = field(default_factory=list)
    marked: list[int] = field(default_factory=list)

    @property
    def changed(self) -> list[int]:
        return sorted(self.removed + self.added)

    @property
    def is_classified(self) -> bool:
        return any(hit.source == "classifier" for hit in self.hits)

    def context(self) -> list[int]:
        """The unchanged lines around it, less any blank ones at the far ends."""
        if not (changed := self.changed):
            return []
        lines = self.patch.lines
        found = []
        for edge, step in (changed[0], -1), (changed[-1], 1):
            side = []
            for index in range(edge + step, edge + step * (CONTEXT + 1), step):
                if index >= len(lines) or lines[index].kind != "same":
                    break
                side.append(index)
            while side and not lines[side[-1]].text.strip():
                side.pop()
            found += side
        return found

    def most_telling(self, most: int) -> list[int]:
        """The marked lines, each with its other version, and then the lines nearest to them."""
        changed = self.changed
        if len(changed) <= most:
            return changed
        kept: dict[int, None] = {}
        for index in self.marked[:most] or changed[:1]:
            kept[index] = None
            if (other := self.other_version(index)) is not None:
                kept[other] = None
        seeds = list(kept)[:most]
        changed.sort(key=lambda index: min(abs(index - seed) for seed in seeds))
        return changed[:most]

    def other_version(self, index: int) -> int | None:
        """The line on the other side that is most like this one."""
        lines = self.patch.lines
        own = self.added
        others = self.removed
        if lines[index].kind == "removed":
            own = self.removed
            others = self.added
        place = min(index - own[0], len(others))
        near = others[max(place - _REACH, 0) : place + _REACH + 1]
        return max(near, key=lambda other: sum(_alike(lines[index].text, lines[other].text)), default=None)

    def narrowed(self, index: int) -> str:
        text = self.patch.lines[index].text
        if len(text) <= WIDTH or (other := self.other_version(index)) is None:
            return narrow(text)
        return narrow(text, *_alike(text, self.patch.lines[other].text))


def of_patch(patch: Patch, hits: list[Hit]) -> list[Passage]:
    """A file with no changed line, such as a binary one, has one empty passage."""
    lines = patch.lines
    # Git's remark about a missing newline stands between a line's two versions.
    indexes = [index for index, line in enumerate(lines) if not _is_remark(line)]
    passages = []
    places: dict[tuple[bool, int], tuple[Passage, int]] = {}
    for is_changed, run in groupby(indexes, lambda index: lines[index].is_changed):
        if not is_changed:
            continue
        passages.append(passage := Passage(patch, [], []))
        for index in run:
            if lines[index].kind == "removed":
                passage.removed.append(index)
                places[True, lines[index].old] = passage, index
            else:
                passage.added.append(index)
                places[False, lines[index].new] = passage, index
    if not passages:
        return [Passage(patch, [], [], hits)]

    for hit in sorted(hits, key=lambda hit: (hit.source != "classifier", not hit.line)):
        place = (hit.removed, hit.line)
        if hit.line and hit.source == "classifier" and place not in places:
            # A model may be a line or two out.
            place = min(places, key=lambda each: abs(each[1] - hit.line))
        if not hit.line:
            for passage in passages:
                passage.hits.append(hit)
        elif place in places:
            passage, index = places[place]
            passage.hits.append(hit)
            passage.marked.append(index)
        else:
            passages[-1].hits.append(hit)
    return passages


def _is_remark(line: Line) -> bool:
    return line.kind == "note" and not line.text.startswith("@@")


def _alike(one: str, other: str) -> tuple[int, int]:
    """How many characters two lines share at their start, and at their end."""
    start = _shared_start(one, other)
    return start, _shared_start(one[start:][::-1], other[start:][::-1])


def _shared_start(one: str, other: str) -> int:
    """By halving, since a line may hold megabytes."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect(lengths, False, key=lambda length: one[:length] != other[:length])


def narrow(text: str, same_start: int = 0, same_end: int = 0) -> str:
    """Cut a long line around what changed in it, and say how much went."""
    if len(text) <= WIDTH:
        return text
    start = max(same_start - _LEAD, 0)
    end = len(text) - max(same_end - _LEAD, 0)
    middle = text[start:end]
    if len(middle) > WIDTH:
        half = WIDTH // 2
        middle = middle[:half] + _gap(middle[half:-half]) + middle[-half:]
    return _gap(text[:start]) + middle + _gap(text[end:])


def _gap(text: str) -> str:
    count = f"[…{len(text):,} characters…]"
    return count if len(count) < len(text) else text
