"""What the edit touches on each working line, and what kind of work the line does."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Literal, NamedTuple

from loopd.policy import markup
from loopd.policy.outline import CONDITION, IMPORT, Side
from loopd.policy.vocabulary import normalised
from loopd.policy.wording import without_sentences

Role = Literal["markup", "view", "logic"]
"""Markup shows something, a view decides what to show, and logic is all the rest."""

_Parts = list[tuple[str, bool]]

_NAME = re.compile(r"\w++(?:(?:\??\.|->|::|\[['\":]|-)\w++)*+")
_LONG = 100
# The message of a refusal is often all that says what was checked.
_REFUSES = re.compile(r"raise|throw|abort|error|exception|fail|flash|alert|return", re.IGNORECASE)
_IN_THE_BROWSER = re.compile(
    rf"{markup.COMPONENT.pattern}|\.component\.ts$|(^|/)(assets|static|public|w(eb|ww)root)/.*\.js$"
)
_COMPUTES_OR_SENDS = re.compile(r" [-*/+<>]=? |\bif\b|fetch|post|mutat|submit|await", re.IGNORECASE)
_LITERAL = re.compile(r"\b(\d+|true|false)\b")


class Line(NamedTuple):
    role: Role
    touched: str
    """The line, without the far parts that the edit leaves as they were."""
    fresh: str = ""
    """The names on it that this side has more often than the other."""


def working_lines(side: Side, other: Side, is_template: bool) -> dict[int, Line]:
    moved = _moved(side, other)
    lines = _markup(side, other, is_template, moved) if side.is_page else {}
    names = _compared(side, other, lambda line: _NAME.findall(normalised(line)))
    items = _compared(side, other, re.compile("[,;]").split)
    fresh = {n: _fresh(parts) for n, parts in names.items()}
    in_use = _words(chain(*(fresh[n] for n in fresh if not IMPORT.match(side.lines[n - 1]))))
    in_browser = _IN_THE_BROWSER.search(side.path) or (side.is_page and side.path.endswith(".js"))
    for number in fresh.keys() - lines.keys():
        line = side.lines[number - 1]
        if line.startswith(("import ", "from ", "use ", "using ")) and in_use & _words(fresh[number]):
            continue  # the changed line that uses the name tells more
        touched = _near_the_edit(line, items[number])
        if not _REFUSES.search(line):
            touched = without_sentences(touched)
        left = _words([normalised(touched)])
        brought = " ; ".join(name for name in fresh[number] if _words([name]) <= left)
        acts = number in moved or _COMPUTES_OR_SENDS.search(touched) or _LITERAL.search(brought)
        lines[number] = Line("view" if in_browser and not acts else "logic", touched, brought)
    return dict(sorted(lines.items()))


def _markup(side: Side, other: Side, is_template: bool, moved: set[int]) -> dict[int, Line]:
    script = set(markup.in_script(side.lines)) if is_template else set()
    lines = {}
    for number, parts in _compared(side, other, markup.parts).items():
        text, touched = side.lines[number - 1].strip(), " ".join(_fresh(parts))
        if number in script or not (is_template or markup.TAG.match(text)):
            continue
        if number in moved:
            lines[number] = Line("view", text)  # moved, perhaps out of a condition
        elif markup.SENDS.search(touched):
            lines[number] = Line("logic", touched)
        else:
            lines[number] = Line("view" if markup.DECIDES.search(touched) else "markup", touched)
    return lines


def _moved(side: Side, other: Side) -> set[int]:
    """The lines that the other side has in another place. One that is only indented stays in its hunk."""
    places = {(other.hunks.get(n), other.lines[n - 1].strip()) for n in other.working}
    texts = {text for _, text in places}
    ours = {n: side.lines[n - 1].strip() for n in side.working}
    return {n for n, text in ours.items() if text in texts and (side.hunks.get(n), text) not in places}


def _near_the_edit(line: str, items: _Parts) -> str:
    """Of a long list, its head, the items that changed and their neighbours. Of any other line, all."""
    edited = [index for index, (_, is_fresh) in enumerate(items) if is_fresh]
    if len(line.strip()) <= _LONG or CONDITION.match(line) or not edited:
        return line
    near = {0, *(index + step for index in edited for step in (-1, 0, 1))}
    return ", ".join(item for index, (item, _) in enumerate(items) if index in near)


def _compared(side: Side, other: Side, cut: Callable[[str], list[str]]) -> dict[int, _Parts]:
    """Each working line in parts, with whether this side has that part more often than the other."""
    ours, theirs = (
        {n: list(filter(None, map(str.strip, cut(each.lines[n - 1])))) for n in each.working}
        for each in (side, other)
    )
    extra = Counter(chain(*ours.values())) - Counter(chain(*theirs.values()))
    return {n: [(part, part in extra) for part in parts] for n, parts in ours.items()}


def _fresh(parts: _Parts) -> list[str]:
    return [part for part, is_fresh in parts if is_fresh]


def _words(texts: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts)))
