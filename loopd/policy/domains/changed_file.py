"""A change to one file, with what every domain asks about it worked out once."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from loopd.change import Change
from loopd.policy.domains import edits
from loopd.policy.domains.file_kind import Kind, is_product, kind, loads_tests
from loopd.policy.domains.outline import Side
from loopd.policy.domains.vocabulary import split
from loopd.policy.identifiers import Identifier

_ASSERTS = re.compile(r"assert|expect|should|\bmust|raises|throws", re.IGNORECASE)
_SKIPS = re.compile(
    r"[.@][Ss]kip|\bskip\(|xfail|Skipped\(|@Ignore|@Disabled"
    r"|^\s*+(skip|pending|xit|xdescribe)\b(?!\s*+[=:])"
)


class ChangedFile:
    def __init__(self, change: Change, kind: Kind, beside_product: bool) -> None:
        self.change = change
        self.kind = kind
        self.beside_product = beside_product
        self.name = split(change.path.replace("\n", " "))
        self.new = _side(change.path, change.new, list(change.added))
        self.old = _side(change.path, change.old, list(change.removed))
        if kind != "document":
            edits.mark_working(self.new, self.old)

    @cached_property
    def has_effect(self) -> bool:
        """Can the change alter what the product does, or what its tests let through?"""
        if self.kind == "test":
            return self.beside_product or self._weakens_a_test()
        return self.kind != "document"

    def counts(self, identifier: Identifier) -> bool:
        """A test has to use some card number, so a plainly made-up one is left alone."""
        return not (self.kind == "test" and identifier.is_sample)

    def fresh_lines(self, side: Side) -> list[int]:
        """The side's working lines that are not just moved or indented."""
        if side is self.new:
            return edits.fresh_lines(self.new, self.old)
        return edits.fresh_lines(self.old, self.new)

    def _weakens_a_test(self) -> bool:
        if not self.old.text:
            return False
        removed = map(self.old.line, self.fresh_lines(self.old))
        added = map(self.new.line, self.fresh_lines(self.new))
        return any(map(_ASSERTS.search, removed)) or any(map(_SKIPS.search, added))


def read(changes: Sequence[Change]) -> Iterator[ChangedFile]:
    beside_product = any(map(is_product, changes))
    tests_are_code = any(map(loads_tests, changes))
    for change in changes:
        its_kind = kind(change)
        if its_kind == "test" and tests_are_code:
            its_kind = "code"
        yield ChangedFile(change, its_kind, beside_product)


def _side(path: str, text: str | None, changed: list[int]) -> Side:
    if not text:
        return Side(path, "", [])
    return Side(path, text, changed)
