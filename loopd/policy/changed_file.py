"""A change to one file, with what every domain asks about it worked out once."""

import re
from collections.abc import Iterator, Sequence

from loopd.change import Change
from loopd.policy import edits
from loopd.policy.file_kind import TEST_CASE, Kind, kind, loads_tests
from loopd.policy.markup import PAGE
from loopd.policy.outline import Side
from loopd.policy.vocabulary import split

# What in a template can do more than show things: conditions, forms, scripts, other hosts and long numbers.
_ACTS = re.compile(
    r"\b(if|unless|else|els?if|script|form)|://|\d{4}|\b(required|disabled|readonly)\b|\bon[a-z]{4,}="
    r"|(?<![\w-])(action|method|pattern|m(in|ax)(length)?|name|value) *+=",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"\s*+(</?[A-Za-z]|/?>|%[a-z]|[\w:.-]++=[\"{])")
_ASSERTS = re.compile(r"assert|expect|should|\bmust|raises|throws", re.IGNORECASE)
_SKIPS = re.compile(r"skip|xfail|\b(x(it|describe)|pending)\b|@(Ignore|Disabled)|assert\w*[ (][Tt]rue\b")
_MINIFIED = 1000


class ChangedFile:
    def __init__(self, change: Change, kind: Kind, beside_code: bool) -> None:
        self.change, self.kind = change, kind
        self.name = split(change.path.replace("\n", " "))
        self.new, self.old = edits.sides(change)
        edited = bool(change.old and change.new and change.added + change.removed)
        self.inert = kind == "prose" or (edited and not self.new.working and not self.old.working)
        """Nothing that it does has changed."""
        self.shallow = self._is_shallow(beside_code)
        """Its path and the code around say little about the change: only what is `edited` counts."""

    def edited(self, side: Side) -> dict[int, str]:
        """By line: all of a template's, and elsewhere only the names that the change brings or takes away."""
        other = self.old if side is self.new else self.new
        if self.kind == "template":
            return {line: side.lines[line - 1] for line in edits.fresh_lines(side, other)}
        names = edits.fresh_names(side, other)
        if self.kind == "test" and TEST_CASE.search(self.old.text or self.new.text):
            helpers = [n for n in names if side.defines(n) and not TEST_CASE.search(side.lines[n - 1])]
            return {line: names[line] for line in helpers}
        return names

    def only_shows(self, side: Side, number: int) -> bool:
        """Is the line markup that does nothing? Then the block around it says nothing about it."""
        line = side.lines[number - 1]
        return bool(PAGE.search(self.change.path) and _MARKUP.match(line)) and not _ACTS.search(line)

    def _is_shallow(self, beside_code: bool) -> bool:
        new, old = self.new, self.old
        added = [new.lines[line - 1] for line in edits.fresh_lines(new, old)]
        removed = [old.lines[line - 1] for line in edits.fresh_lines(old, new)]
        if not added + removed:
            return False  # lines were only moved
        if self.kind == "test":
            gained, lost = (len(list(filter(_ASSERTS.search, lines))) for lines in (added, removed))
            return not (beside_code or lost > gained or any(map(_SKIPS.search, added)))
        if self.kind == "template":
            return not (any(map(_ACTS.search, added + removed)) or _in_script(new) or _in_script(old))
        is_minified = all(
            len(side.lines[line - 1]) > _MINIFIED for side in (new, old) for line in side.working
        )
        return self.change.path.endswith(".js") and bool(removed) and is_minified


def _in_script(side: Side) -> bool:
    working, inside = set(side.working), False
    for number, line in enumerate(side.lines, 1):
        if inside and number in working:
            return True
        inside = (inside or "<script" in line) and "</script" not in line
    return False


def read(changes: Sequence[Change]) -> Iterator[ChangedFile]:
    kinds = [kind(change) for change in changes]
    if any(map(loads_tests, changes)):
        kinds = ["code" if each == "test" else each for each in kinds]
    beside_code = "code" in kinds
    return (ChangedFile(*pair, beside_code) for pair in zip(changes, kinds, strict=True))
