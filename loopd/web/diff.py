"""A stored diff, ready to show: numbered, highlighted, and with the reason beside each sensitive line."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import PurePosixPath

from markupsafe import Markup

from loopd.git.diff import numbered
from loopd.results import Hit
from loopd.text import clip, inert

MAX_FILES, MAX_LINES, MAX_WIDTH = 200, 2000, 1000
MAX_HIGHLIGHTED = 20_000
"""In characters. Lexers are regular expressions, and the daemon stands still while one runs."""
_LEXERS = {"h": "c", "cc": "cpp", "kt": "kotlin", "mjs": "js", "yml": "yaml", "tf": "terraform"} | {
    suffix: suffix
    for suffix in re.findall(
        r"\w+", "c cpp cs css go html java js json jsx php py rb rs sh sql toml ts tsx yaml"
    )
}
_KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass
class Line:
    kind: str
    """added, removed, same, or note (a hunk's header, or a remark of git's)."""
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


def files(diff: str, hits: list[Hit]) -> list[File]:
    """Sensitive files come first, and their marked lines are kept however long the diff is."""
    by_path = defaultdict(list)
    for hit in hits:
        by_path[inert(hit.path).replace("\n", "\\n")].append(hit)
    # Past the place where a huge diff was cut, no line's file or number is known.
    head, *tail = re.split(r"\n\[\d+ characters cut\]\n", diff)
    parts = ("\n" + head.removesuffix("\n")).split("\ndiff --git ")[1:]
    sections = [(_path(each), f"{each}\n") for each in parts]
    if tail:
        unseen = by_path.keys() - {"", *(path for path, _ in sections)}
        sections += [
            (path, "\nThe diff is too long, and was cut before this file.") for path in sorted(unseen)
        ]
    shown, room, paint = [], MAX_LINES, MAX_HIGHLIGHTED
    for path, section in sorted(sections, key=lambda pair: pair[0] not in by_path)[:MAX_FILES]:
        shown.append(file := _file(path, section, by_path.get(path, []), room))
        room -= len(file.lines)
        if (size := sum(len(line.text) + 1 for line in file.lines)) <= paint:
            paint -= size
            _highlight(file)
    return shown


def _path(section: str) -> str:
    """The first line is `a/PATH b/PATH`, and a path may itself hold ` b/`."""
    names = section.partition("\n")[0]
    return names[2 : len(names) // 2]


def _file(path: str, section: str, hits: list[Hit], room: int) -> File:
    header, marker, body = section.partition("\n@@ ")
    notes = [each for each in header.split("\n")[1:] if each and not each.startswith(("--- ", "+++ "))]
    places, hunks = defaultdict(list), marker[1:] + body
    for hit in hits:
        places["-" if hit.removed else "+", hit.line].append(hit)
    whole_file = places.pop(("+", 0), []) + places.pop(("-", 0), [])
    lines: list[Line] = []
    for text, old, new in numbered(hunks):
        sign, kind = text[:1], _KINDS.get(text[:1], "note")
        here = [] if kind == "note" else places.pop(("-", old) if sign == "-" else ("+", new), [])
        if here or len(lines) < room:
            text = clip(text if kind == "note" else text[1:], MAX_WIDTH).replace("\n", " ")
            lines.append(Line(kind, old, new, text, here))
        elif not places:
            break
    unplaced = [*whole_file, *chain(*places.values())]
    domains = sorted({hit.domain for hit in hits})
    return File(path, notes, unplaced, domains, lines, hidden=hunks.count("\n") - len(lines))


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
