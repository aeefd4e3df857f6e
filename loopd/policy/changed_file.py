"""A change to one file, with what every domain asks about it worked out once."""

import re
from collections.abc import Iterator, Sequence

from loopd.change import Change
from loopd.policy import edits
from loopd.policy.file_kind import Kind, kind, loads_tests
from loopd.policy.outline import Side
from loopd.policy.vocabulary import split

# What in a template can do more than show things: conditions, forms, scripts, other hosts and long numbers.
_ACTS = re.compile(
    r"\b(if|unless|else|els?if|script|form)|://|\d{4}|\b(required|disabled|readonly)\b|\bon[a-z]{4,}="
    r"|(?<![\w-])(action|method|pattern|m(in|ax)(length)?|name|value) *+=",
    re.IGNORECASE,
)
_ASSERTS = re.compile(r"assert|expect|should|\bmust", re.IGNORECASE)
_SKIPS = re.compile(r"skip|xfail|\b(x(it|describe)|pending)\b|@(Ignore|Disabled)")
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
        """Its path and the code around say little: only the names that it gains or loses count."""

    def other(self, side: Side) -> Side:
        return self.old if side is self.new else self.new

    def _is_shallow(self, beside_code: bool) -> bool:
        added, removed = ({side.lines[n - 1].strip() for n in side.working} for side in (self.new, self.old))
        if self.kind == "test":
            weakened = any(map(_ASSERTS.search, removed - added)) or any(map(_SKIPS.search, added - removed))
            return not (beside_code or weakened)
        if self.kind == "template":
            return added != removed and not any(map(_ACTS.search, added ^ removed))  # equal sets are a move
        bundle = self.change.path.endswith(".js") and bool(removed)
        return bundle and all(len(line) > _MINIFIED for line in added | removed)


def read(changes: Sequence[Change]) -> Iterator[ChangedFile]:
    kinds = [kind(change) for change in changes]
    if any(map(loads_tests, changes)):
        kinds = ["code" if each == "test" else each for each in kinds]
    beside_code = "code" in kinds
    return (ChangedFile(*pair, beside_code) for pair in zip(changes, kinds, strict=True))
