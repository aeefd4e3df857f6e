"""Which lines of a change a person sees first. A small change is shown whole, and what is not is counted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import dedent
from typing import NamedTuple

from loopd.engine.queries import passages
from loopd.engine.queries.passages import Passage
from loopd.engine.queries.patches import SIGNS, Line, Patch, spelled
from loopd.results import Hit
from loopd.text import plural

ROOM = 70
"""Rows of diff: two or three screens of a phone."""
GAP = "⋯"
_OVERHEAD = 4
"""About how many rows a passage takes for its context and its file's name."""
_LEAST = 8
"""However many passages compete, one that is shown may have this many changed lines."""
_LINE_BREAKS = {0x2028: "\\u2028", 0x2029: "\\u2029"}


class Reason(NamedTuple):
    domain: str
    text: str
    """Empty if it has been said already."""
    by_classifier: bool = False


@dataclass
class Excerpt:
    path: str
    line: int
    note: str
    reasons: list[Reason]
    rows: list[str]

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class LeftOut(NamedTuple):
    path: str
    lines: int
    domains: list[str]
    """Those that the unseen lines touch."""

    def __str__(self) -> str:
        words = plural(self.lines, "line") if self.lines else "no text"
        if self.domains:
            words += f", touching {', '.join(self.domains)}"
        return f"{self.path} ({words})"


@dataclass
class Selection:
    excerpts: list[Excerpt] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def rest(self) -> str:
        lines = plural(sum(each.lines for each in self.left_out), "changed line")
        words = f"{lines} in {plural(len(self.left_out), 'file')}"
        if sensitive := sum(bool(each.domains) for each in self.left_out):
            return f"{words}, {sensitive:,} of them with sensitive changes"
        return words


def select(patches: list[Patch], hits: Sequence[Hit], sizes: dict[str, int], room: int = ROOM) -> Selection:
    """`sizes` has the changed lines of every file, even of one that the stored diff has lost."""
    hits_in: dict[str, list[Hit]] = defaultdict(list)
    for hit in hits:
        hits_in[spelled(hit.path)].append(hit)
    wanted = _wanted(patches, hits_in, room)
    chosen = _fit(wanted, room)

    groups: dict[tuple[str, bool], list[tuple[Passage, list[int]]]] = defaultdict(list)
    for passage, kept in chosen:
        groups[passage.patch.path, passage.is_classified].append((passage, kept))
    said: set[tuple[str, str]] = set()
    excerpts = [_excerpt(group, said) for group in groups.values()]
    return Selection(excerpts, _left_out(wanted, chosen, hits_in, sizes))


def _wanted(patches: list[Patch], hits_in: dict[str, list[Hit]], room: int) -> list[Passage]:
    """The passages of the sensitive files, best first. Then the others, if all fit or none is sensitive."""
    sensitive: list[Passage] = []
    for patch in patches:
        if patch.path in hits_in:
            sensitive += passages.of_patch(patch, hits_in[patch.path])
    plain = [patch for patch in patches if patch.path not in hits_in]
    others: list[Passage] = []
    for patch in plain[:room]:
        if sensitive and patch.size > room:
            return _ranked(sensitive)
        others += passages.of_patch(patch, [])
    if sensitive and _rows_for(sensitive + others) > room:
        return _ranked(sensitive)
    return _ranked(sensitive + others)


def _rows_for(found: list[Passage]) -> int:
    return sum(len(each.removed) + len(each.added) + _OVERHEAD for each in found)


def _ranked(found: list[Passage]) -> list[Passage]:
    """The classifier's come first. Then domains and files take turns, so that bulk cannot hide one."""
    found.sort(key=lambda each: (not each.is_classified, not each.marked, not each.hits, not each.removed))
    seen: set[str] = set()
    turns: Counter[str] = Counter()
    ranks = {}
    for passage in found:
        domains = {hit.domain for hit in passage.hits}
        turn = turns[passage.patch.path]
        ranks[id(passage)] = (not passage.is_classified, domains <= seen, not domains, turn)
        seen |= domains
        turns[passage.patch.path] += 1
    return sorted(found, key=lambda passage: ranks[id(passage)])


def _fit(wanted: list[Passage], room: int) -> list[tuple[Passage, list[int]]]:
    """Each passage that gets in, with the changed lines that it keeps. The longest are shortened first."""
    competing = [each for each in wanted if each.hits][:room] or wanted[:room]
    sizes = [len(each.removed) + len(each.added) for each in competing]
    share = room
    while share > _LEAST and sum(min(size, share) + _OVERHEAD for size in sizes) > room:
        share -= 1
    chosen = []
    for passage in wanted:
        if room < _OVERHEAD + min(len(passage.changed), 2):
            break
        kept = passage.most_telling(min(share, room - _OVERHEAD))
        chosen.append((passage, kept))
        room -= len(kept) + _OVERHEAD
    return chosen


def _excerpt(group: list[tuple[Passage, list[int]]], said: set[tuple[str, str]]) -> Excerpt:
    patch = group[0][0].patch
    texts: dict[int, str] = {}
    hits: list[Hit] = []
    for passage, kept in group:
        texts |= {index: passages.narrow(patch.lines[index].text) for index in passage.context()}
        texts |= {index: passage.narrowed(index) for index in kept}
        hits += passage.hits
    changed = [patch.lines[index] for index in sorted(texts) if patch.lines[index].is_changed]
    line = changed[0].new if changed and patch.has_places else 0
    notes = ", ".join(patch.notes).replace(" file mode 100644", " file")
    return Excerpt(patch.path, line, notes, reasons(hits, said), _rows(patch.lines, texts))


def reasons(hits: Sequence[Hit], said: set[tuple[str, str]]) -> list[Reason]:
    """Every reason that was thought out. The rules' are much alike, so one stands for a domain's."""
    found: list[Reason] = []
    for hit in sorted(hits, key=lambda hit: (hit.source != "classifier", hit.source == "rule")):
        is_named = any(each.domain == hit.domain for each in found)
        is_new = (hit.domain, hit.reason) not in said
        if is_named and (hit.source == "rule" or not is_new):
            continue
        said.add((hit.domain, hit.reason))
        found.append(Reason(hit.domain, hit.reason if is_new else "", hit.source == "classifier"))
    return found


def _rows(lines: list[Line], texts: dict[int, str]) -> list[str]:
    indexes = sorted(texts)
    narrowest = dedent("\n".join(texts[index] for index in indexes)).split("\n")
    rows: list[str] = []
    previous = -1
    for index, text in zip(indexes, narrowest, strict=False):
        if index > previous + 1:
            rows += _gap(lines[previous + 1 : index], lines[index], is_first=not rows)
        rows.append(f"{SIGNS[lines[index].kind]} {text}".rstrip(" ").translate(_LINE_BREAKS))
        previous = index
    return rows


def _gap(skipped: list[Line], following: Line, is_first: bool) -> list[str]:
    """A row for lines that are passed over. It names the block that the next line is in, as git does."""
    if all(line.text.startswith("\\") for line in skipped):
        return ["\\ No newline at end of file"]
    if not is_first and all(line.is_changed for line in skipped):
        return [f"{GAP} {plural(len(skipped), 'changed line')}"]
    if following.text[:1].isspace():
        for line in reversed(skipped):
            opener = line.text.partition(" @@")[2][1:] if line.kind == "note" else line.text
            if opener[:1].isalpha():
                return [f"{GAP} {passages.narrow(opener)}".translate(_LINE_BREAKS)]
    return [] if is_first else [GAP]


def _left_out(
    wanted: list[Passage],
    chosen: list[tuple[Passage, list[int]]],
    hits_in: dict[str, list[Hit]],
    sizes: dict[str, int],
) -> list[LeftOut]:
    shown: dict[str, set[int]] = defaultdict(set)
    for passage, kept in chosen:
        shown[passage.patch.path].update(kept)
    unseen: dict[str, set[str]] = defaultdict(set)
    for passage in wanted:
        path = passage.patch.path
        seen = shown.get(path, set())
        if not seen.issuperset(passage.changed):
            marks_are_seen = seen.issuperset(passage.marked)
            unseen[path] |= {hit.domain for hit in passage.hits if not (hit.line and marks_are_seen)}
    found = []
    for path, size in sizes.items():
        if path not in shown:
            found.append(LeftOut(path, size, sorted({hit.domain for hit in hits_in.get(path, [])})))
        elif size > len(shown[path]):
            found.append(LeftOut(path, size - len(shown[path]), sorted(unseen[path])))
    return sorted(found, key=lambda each: not each.domains)
