"""A change to one file, with what every domain asks about it worked out once."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from loopd.change import Change
from loopd.policy.domains import edits
from loopd.policy.domains.file_kind import Kind, kind, loads_tests
from loopd.policy.domains.lines import Line, working_lines
from loopd.policy.domains.outline import Side
from loopd.policy.domains.vocabulary import split

_ASSERTS = re.compile(r"assert|expect|should|\bmust|raises|throws", re.IGNORECASE)
_SKIPS = re.compile(r"skip|xfail|\b(x(it|describe)|pending)\b|@(Ignore|Disabled)|assert\w{0,40}[ (][Tt]rue\b")
_MINIFIED = 1000


class ChangedFile:
    def __init__(self, change: Change, kind: Kind, beside_code: bool) -> None:
        self.change, self.kind = change, kind
        self.name = split(change.path.replace("\n", " "))
        self.new = Side(change.path, change.new or "", change.added if change.new else [])
        self.old = Side(change.path, change.old or "", change.removed if change.old else [])
        if kind != "prose":
            edits.mark_working(self.new, self.old)
        edited = bool(change.old and change.new and change.added + change.removed)
        self.inert = kind == "prose" or (edited and not self.new.working and not self.old.working)
        """Nothing that it does has changed."""
        self.shallow = self._is_shallow(beside_code)
        """Its path and the code around say little about the change: only fresh names count."""

    def lines(self, side: Side) -> dict[int, Line]:
        return self._lines[side is self.old]

    @cached_property
    def _lines(self) -> tuple[dict[int, Line], dict[int, Line]]:
        is_template = self.kind == "template"
        return working_lines(self.new, self.old, is_template), working_lines(self.old, self.new, is_template)

    @cached_property
    def adds_comment(self) -> bool:
        lines = self.new.text.split("\n")
        return any(re.search(r"(^|\s)(#|//)", lines[n - 1]) for n in self.new.changed)

    def _is_shallow(self, beside_code: bool) -> bool:
        new, old = self.new, self.old
        added = [new.lines[line - 1] for line in edits.fresh_lines(new, old)]
        removed = [old.lines[line - 1] for line in edits.fresh_lines(old, new)]
        if not added + removed:
            return False  # lines were only moved
        if self.kind == "test":
            gained, lost = (len(list(filter(_ASSERTS.search, lines))) for lines in (added, removed))
            return not (beside_code or lost > gained or any(map(_SKIPS.search, added)))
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
