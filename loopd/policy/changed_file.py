"""A change to one file, with what every domain asks about it worked out once."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from loopd.change import Change
from loopd.policy import edits
from loopd.policy.file_kind import TEST_CASE, Kind, kind, loads_tests
from loopd.policy.markup import DECIDES, PAGE, SENDS, TAG, in_script
from loopd.policy.outline import Side
from loopd.policy.vocabulary import split

_ASSERTS = re.compile(r"assert|expect|should|\bmust|raises|throws", re.IGNORECASE)
_SKIPS = re.compile(r"skip|xfail|\b(x(it|describe)|pending)\b|@(Ignore|Disabled)|assert\w*[ (][Tt]rue\b")
_MINIFIED = 1000


class ChangedFile:
    def __init__(self, change: Change, kind: Kind, beside_code: bool) -> None:
        self.change, self.kind = change, kind
        self.name = split(change.path.replace("\n", " "))
        self.is_page = bool(PAGE.search(change.path))
        self.new = Side(change.path, change.new or "", change.added if change.new else [])
        self.old = Side(change.path, change.old or "", change.removed if change.old else [])
        if kind != "prose":
            edits.mark_working(self.new, self.old)
        edited = bool(change.old and change.new and change.added + change.removed)
        self.inert = kind == "prose" or (edited and not self.new.working and not self.old.working)
        """Nothing that it does has changed."""
        self.shallow = self._is_shallow(beside_code)
        """Its path and the code around say little about the change: only what is `edited` counts."""

    @cached_property
    def only_displays(self) -> bool:
        """Is it a page whose edit touches no form, script, URL or long number?"""
        sides = self.new, self.old
        lines = [side.lines[line - 1] for side in sides for line in side.working]
        if not (lines and self.is_page) or any(map(SENDS.search, lines)):
            return False
        if self.kind == "template":
            return not any(in_script(side.lines, side.working) for side in sides)
        return all(map(TAG.match, lines))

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

    def is_plain_markup(self, side: Side, number: int) -> bool:
        line = side.lines[number - 1]
        return bool(self.is_page and TAG.match(line)) and not (SENDS.search(line) or DECIDES.search(line))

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
            return self.only_displays and not any(map(DECIDES.search, added + removed))
        is_minified = all(
            len(side.lines[line - 1]) > _MINIFIED for side in (new, old) for line in side.working
        )
        return self.change.path.endswith(".js") and bool(removed) and is_minified


def read(changes: Sequence[Change]) -> Iterator[ChangedFile]:
    kinds = [kind(change) for change in changes]
    if any(map(loads_tests, changes)):
        kinds = ["code" if each == "test" else each for each in kinds]
    beside_code = "code" in kinds
    return (ChangedFile(*pair, beside_code) for pair in zip(changes, kinds, strict=True))
