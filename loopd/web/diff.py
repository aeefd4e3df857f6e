"""A stored diff, ready to show: numbered, highlighted, and with the reason beside each sensitive line."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import PurePosixPath

from markupsafe import Markup

from loopd.engine.queries import patches
from loopd.engine.queries.patches import Kind, Patch
from loopd.results import Hit
from loopd.text import clip

MAX_FILES, MAX_LINES, MAX_WIDTH = 200, 2000, 1000
MAX_MARKED_WIDTH = 20_000
MAX_MARKED = 400_000
"""In characters, of the marked lines that are shown whole."""
MAX_UNFOLDED = 150
"""In rows of a phone's screen. Further files that nothing marks start folded."""
_PHONE_COLUMNS = 40
MAX_HIGHLIGHTED = 20_000
"""In characters. Lexers are regular expressions, and the daemon stands still while one runs."""
_LEXERS = {"h": "c", "cc": "cpp", "kt": "kotlin", "mjs": "js", "yml": "yaml", "tf": "terraform"} | {
    suffix: suffix
    for suffix in re.findall(
        r"\w+", "c cpp cs css go html java js json jsx php py rb rs sh sql toml ts tsx yaml"
    )
}


@dataclass
class Line:
    kind: Kind
    old: int
    new: int
    text: str
    hits: list[Hit]


@dataclass
class File:
    path: str
    notes: list[str]
    hits: list[Hit]
    """Those that no line here carries."""
    domains: list[str]
    lines: list[Line]
    hidden: int
    is_open: bool = True


def files(diff: str, hits: list[Hit]) -> list[File]:
    """The classifier's files come first, then other sensitive ones. Marked lines are always kept."""
    by_path: dict[str, list[Hit]] = defaultdict(list)
    for hit in hits:
        by_path[patches.spelled(hit.path)].append(hit)
    found = patches.parse(diff)
    if patches.is_cut(diff):
        unseen = by_path.keys() - {"", *(each.path for each in found)}
        note = "The diff is too long, and was cut before this file."
        found += [Patch(path, [note], "") for path in sorted(unseen)]
    classified = {patches.spelled(hit.path) for hit in hits if hit.source == "classifier"}
    found.sort(key=lambda patch: (patch.path not in classified, patch.path not in by_path))

    shown = []
    room = MAX_LINES
    wide = MAX_MARKED
    unfolded = MAX_UNFOLDED
    paint = MAX_HIGHLIGHTED
    for patch in found[:MAX_FILES]:
        file = _file(patch, by_path.get(patch.path, []), room)
        shown.append(file)
        for line in file.lines:
            width = min(MAX_MARKED_WIDTH, max(wide, MAX_WIDTH)) if line.hits else MAX_WIDTH
            line.text = _narrowed(line, width)
            if line.hits:
                wide -= len(line.text)
        rows = sum(1 + len(line.text) // _PHONE_COLUMNS for line in file.lines)
        file.is_open = bool(file.domains) or rows <= unfolded
        if file.is_open:
            unfolded -= rows
        room -= len(file.lines)
        if (size := sum(len(line.text) + 1 for line in file.lines)) <= paint:
            paint -= size
            _highlight(file)
    return shown


def _file(patch: Patch, hits: list[Hit], room: int) -> File:
    places = defaultdict(list)
    for hit in hits:
        places[hit.removed, hit.line].append(hit)
    whole_file = places.pop((False, 0), []) + places.pop((True, 0), [])
    lines: list[Line] = []
    for kind, old, new, text in patch.each_line():
        place = (True, old) if kind == "removed" else (False, new)
        here = [] if kind == "note" else places.pop(place, [])
        if here or len(lines) < room:
            lines.append(Line(kind, old, new, text, here))
        elif not places:
            break
    unplaced = [*whole_file, *chain(*places.values())]
    domains = sorted({hit.domain for hit in hits})
    hidden = patch.hunks.count("\n") - len(lines)
    return File(patch.path, patch.notes, unplaced, domains, lines, hidden)


def _narrowed(line: Line, width: int) -> str:
    """Both ends of a long line or, if its reason ends in a word that it holds, what stands around that."""
    text = line.text
    if len(text) <= width:
        return text
    for hit in line.hits:
        words = re.findall(r"[^\W_]+", hit.reason)
        if words and (found := re.search(re.escape(words[-1]), text, re.IGNORECASE)):
            start = max(found.start() - MAX_WIDTH // 2, 0)
            shown = text[start : start + MAX_WIDTH]
            return f"[Characters {start + 1:,} to {start + len(shown):,} of {len(text):,}] {shown}"
    return clip(text, width).replace("\n", " ")


def _highlight(file: File) -> None:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    if not (name := _LEXERS.get(PurePosixPath(file.path).suffix[1:].lower())):
        return
    lexer, formatter = get_lexer_by_name(name, stripnl=False, startinline=True), HtmlFormatter(nowrap=True)
    for side in _sides(file):
        # The empty first line keeps Pygments from dropping a byte order mark.
        html = highlight("\n".join(["", *(text for _, text in side), ""]), lexer, formatter)
        for (line, _), painted in zip(side, html.split("\n")[1:], strict=False):
            line.text = Markup(painted)


def _sides(file: File) -> list[list[tuple[Line, str]]]:
    """Each hunk before and after: read as one, a removed `/*` would show added code as a comment."""
    hunks = [
        list(run) for is_note, run in groupby(file.lines, lambda line: line.kind == "note") if not is_note
    ]
    return [
        [(line, line.text) for line in hunk if line.kind in (kind, "same")]
        for hunk in hunks
        for kind in ("removed", "added")
    ]
