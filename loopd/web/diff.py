"""A stored diff, ready to show: numbered, highlighted, and with the reason beside each sensitive line."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

from markupsafe import Markup

from loopd.git.diff import numbered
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
Hit = dict[str, Any]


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
    lines: list[Line] = field(default_factory=list)
    hidden: int = 0


def files(diff: str, hits: list[Hit]) -> list[File]:
    """Sensitive files come first, and their marked lines are kept however long the diff is."""
    by_path = defaultdict(list)
    for hit in hits:
        by_path[inert(hit["path"]).replace("\n", "\\n")].append(hit)
    # Past the place where a huge diff was cut, no line's file or number is known.
    whole = re.split(r"(?m)^\[\d+ characters cut\]$", diff)[0]
    sections = [(_path(each), each) for each in re.split(r"(?m)^diff --git ", whole)[1:]]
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
    file = File(path, notes, [], sorted({hit["domain"] for hit in hits}))
    places = defaultdict(list)
    for hit in hits:
        places["-" if hit["removed"] else "+", hit["line"]].append(hit)
    for text, old, new in numbered(marker[1:] + body):
        sign, kind = text[:1], _KINDS.get(text[:1], "note")
        here = [] if kind == "note" else places.pop(("-", old) if sign == "-" else ("+", new), [])
        if here or len(file.lines) < room:
            text = clip(text if kind == "note" else text[1:], MAX_WIDTH).replace("\n", " ")
            file.lines.append(Line(kind, old, new, text, here))
        else:
            file.hidden += 1
    file.hits = [hit for left in places.values() for hit in left]
    return file


def _highlight(file: File) -> None:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    if not (name := _LEXERS.get(PurePosixPath(file.path).suffix[1:].lower())):
        return
    lexer, formatter = get_lexer_by_name(name, stripnl=False, startinline=True), HtmlFormatter(nowrap=True)
    for is_note, group in groupby(file.lines, lambda line: line.kind == "note"):
        if not is_note:
            hunk = list(group)
            # The empty first line keeps Pygments from dropping a byte order mark.
            html = highlight("\n".join(["", *(line.text for line in hunk), ""]), lexer, formatter)
            for line, painted in zip(hunk, html.split("\n")[1:], strict=False):
                line.text = Markup(painted)
