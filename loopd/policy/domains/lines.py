"""What the edit touches on each working line, and what kind of work the line does."""

import re
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from loopd.policy.domains import markup
from loopd.policy.domains.outline import Side
from loopd.policy.domains.vocabulary import normalised

Role = Literal["display", "view", "logic"]
"""In pages and browser code, a display shows something and a view decides what. All the rest is logic."""
_Hunks = dict[int | None, dict[int, str]]

_NAME = re.compile(r"\w++(?:(?:\??\.|->|::|\[['\":]|-)\w++)*+")
_LONG = 160
_REACH = 60
_COMPUTES = re.compile(r" [-*/]=? | \+= |[\w)] \+ [\w(]|Math\.|://")
_SENDS = re.compile(r"\bawait |fetch|post|mutat|submit|\.(put|patch|delete)\(", re.IGNORECASE)
_LITERAL = re.compile(r"\b(\d[\d_]*+|true|false)\b")


class Line(NamedTuple):
    role: Role
    touched: str
    """The line, without the far parts that stay as they were."""
    fresh: str = ""
    """The names on it that its counterpart lacks."""
    shifted: bool = False
    """It is only moved or indented."""


def working_lines(side: Side, other: Side, is_template: bool) -> dict[int, Line]:
    ours, theirs = _by_hunk(side), _by_hunk(other)
    counterparts, moved = _counterparts(ours, theirs), _moved(ours, theirs)
    script = dict(markup.in_script(side.lines)) if is_template else {}
    in_browser = markup.runs_in_browser(side.path, side.text)
    requests = _requests(side) if in_browser or script else set()
    lines = {}
    for n in side.working:
        line, was = side.lines[n - 1].strip(), counterparts.get(n, "")
        if side.is_page and n not in script and (is_template or markup.TAG.match(line)):
            lines[n] = _markup(line, was, n in moved)
        else:
            lines[n] = _code(line, was, script.get(n, in_browser) and not (n in moved or n in requests))
        if n in moved:
            lines[n] = lines[n]._replace(shifted=True)
    return lines


def _requests(side: Side) -> set[int]:
    """The lines that send something, and those inside them."""
    lines = enumerate(side.lines, 1)
    sending = {n for n, line in lines if _SENDS.search(line) and not markup.TAG.match(line)}
    return sending | side.within(sending).keys()


def _markup(line: str, was: str, moved: bool) -> Line:
    if moved:  # perhaps out of a condition
        return Line("view", line)
    touched = " ".join(_lacking(markup.parts(line), markup.parts(was)))
    if markup.SETTLES.search(touched):
        return Line("logic", touched)
    return Line("view" if markup.DECIDES.search(touched) else "display", touched)


def _code(line: str, was: str, in_browser: bool) -> Line:
    touched = _near_the_edit(line, was) if len(line) > _LONG and line != was else line
    fresh = " ; ".join(_lacking(_NAME.findall(normalised(touched)), _NAME.findall(normalised(was))))
    only_decides = in_browser and not (_COMPUTES.search(touched) or _LITERAL.search(fresh))
    return Line("view" if only_decides else "logic", touched, fresh, line == was)


def _near_the_edit(line: str, was: str) -> str:
    """The start of the line, which says what it is, and the stretch around what differs."""
    start, end = _shared(line, was), len(line) - _shared(line[::-1], was[::-1])
    start, end = min(start, end), max(start, end) + _REACH
    if (bracket := line.rfind("[", 0, start)) > line.rfind("]", 0, start):
        start = bracket  # what a list is called stands before its first item
    start -= _REACH
    return line[:end] if start <= _REACH else f"{line[:_REACH]} ; {line[start:end]}"


def _shared(one: str, other: str) -> int:
    """How many characters both start with."""
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _counterparts(ours: _Hunks, theirs: _Hunks) -> dict[int, str]:
    """What each line was or becomes, where that is plain. No edit elsewhere may stand in for it."""
    found: dict[int, str] = {}
    for hunk in ours.keys() & theirs.keys():
        same = set(ours[hunk].values()) & set(theirs[hunk].values())
        found |= {n: line for n, line in ours[hunk].items() if line in same}
        here, there = ([n for n, line in each[hunk].items() if line not in same] for each in (ours, theirs))
        if len(here) == len(there):
            found |= {n: theirs[hunk][was] for n, was in zip(here, there, strict=True)}
    return found


def _moved(ours: _Hunks, theirs: _Hunks) -> set[int]:
    """The lines that the other side has in another place. One that is only indented stays in its hunk."""
    places = {(hunk, text) for hunk, lines in theirs.items() for text in lines.values()}
    texts = {text for _, text in places}
    return {
        n
        for hunk, lines in ours.items()
        for n, text in lines.items()
        if text in texts and (hunk, text) not in places
    }


def _by_hunk(side: Side) -> _Hunks:
    hunks: _Hunks = defaultdict(dict)
    for n in side.working:
        hunks[side.hunks.get(n)][n] = side.lines[n - 1].strip()
    return hunks


def _lacking(ours: list[str], theirs: list[str]) -> list[str]:
    """Those of ours that they have less often."""
    if not theirs:
        return ours
    extra = Counter(map(str.strip, ours)) - Counter(map(str.strip, theirs))
    return [each for each in ours if each.strip() in extra]
