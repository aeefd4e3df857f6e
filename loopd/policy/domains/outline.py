"""Blocks and definitions in any language, told from indentation and a few keywords."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from loopd.policy import identifiers
from loopd.policy.domains.comments import without_comments
from loopd.policy.domains.vocabulary import normalised, split, without_lookalikes

IMPORT = re.compile(r"\s*+(import|from|require|use|using)\b|.{0,200}\b(require\(|from ['\"])")
NAMESPACE = re.compile(r"(namespace|package) [\w.\\]++[ ;{]*+$")
"""Names the project as much as the file, and the project may be called `AcmePay`."""
CONDITION = re.compile(r"\W*+(php )?(else ?|els?)?(if|unless)\b|\s*+\{.{0,200}&& \($")
_DEFINITION = re.compile(
    r"\S|\s*+((async |export )?(def|function|func|fn|fun|class|public|private|static)|describe|it|test)\b[ (]"
)
_HEAD = re.compile(
    r"[^(=]{0,200}\b(class [\w:]++|(def|function|func|public|private|protected) [^(=]{0,200}\w(?=\())"
)
_FUNCTION = re.compile(
    r"\s*+(?:[a-z()]++ ){0,3}(?:defp?|function|fun|fn|func(?: \([^)]{0,200}\))?) (?:self\.)?(\w++)"
    r"|\s*+(?:public|private|protected) (?:[^(=]{0,200} )?(\w++)\("
    r"|\s*+(?:[\w<>]++ ){0,2}(\w++)"
    r"(?: = (?:async )?)?\([^()]*+\)[^(){]{0,80}\{$"
)
_ACCESS_RULES = re.compile(r"(Policy|Permission|CanActivate|Voter|Devise|PassesTest\w*+)\b")
"""Base classes whose every method is a rule."""
_ANNOTATION = re.compile(r"\s*+(@[\w.]++(\(|$)|(#\[\w|\[[A-Z])[\w\\]*+[(,\]])")
_CONTINUES = re.compile(r"\{(?![%{#/$\w])|[)\]#]|//|\"\"\"|'''")


@dataclass
class Side:
    """A file's text before or after a change. Lines count from 1."""

    path: str
    text: str
    changed: Sequence[int]
    working: list[int] = field(default_factory=list)
    """The changed lines that can alter what the file does."""

    @cached_property
    def code(self) -> str:
        """The text with its comments emptied."""
        text = self.text.removeprefix("\ufeff").replace("\r\n", "\n")
        return without_comments(self.path, text)

    @cached_property
    def lines(self) -> list[str]:
        return self.code.split("\n")

    def line(self, number: int) -> str:
        return self.lines[number - 1]

    @cached_property
    def words(self) -> bytes:
        return split(self.text)

    @cached_property
    def code_words(self) -> bytes:
        return split(without_lookalikes(self.code))

    @cached_property
    def changed_identifiers(self) -> list[identifiers.Identifier]:
        """The card numbers and the like on changed lines, in comments too."""
        changed = set(self.changed)
        lines = enumerate(self.text.split("\n"), 1)
        text = "\n".join(line if number in changed else "" for number, line in lines)
        return list(identifiers.find(normalised(text)))

    @cached_property
    def size(self) -> int:
        return sum(1 for line in self.lines if line.strip())

    def defines(self, number: int) -> bool:
        """Does the line name a function, class or test case, or stand at the top level?"""
        line = self.line(number)
        return bool(_DEFINITION.match(line)) and not IMPORT.match(line)

    def head(self, number: int) -> str:
        """The part of a line that says what its whole block is for."""
        line = self.line(number)
        if line.rstrip().endswith(("||", "&&", " or", " and")):
            return line  # the rest of the condition is in its block
        if CONDITION.match(line):
            return ""
        definition = _HEAD.match(line)
        if definition and not _ACCESS_RULES.search(line):
            return definition[0]  # without its parameters and base classes
        return line

    @cached_property
    def functions(self) -> dict[int, str]:
        """The last word of each function's name, by the line that defines it."""
        found = {}
        for number, line in enumerate(self.lines, 1):
            if match := _FUNCTION.match(line):
                name = split(match[1] or match[2] or match[3])
                found[number] = name.rpartition(b"-")[2].decode()
        return found

    def distance(self, first: int, last: int) -> int:
        """In lines of code: not blanks, comments or lone brackets."""
        return self._counts[last - 1] - self._counts[first - 1]

    @cached_property
    def _counts(self) -> list[int]:
        return list(accumulate(int(bool(line.strip("\t {}()[];"))) for line in self.lines))

    def conditions(self, lines: Iterable[int]) -> dict[int, int]:
        """The `if` lines that decide whether one of these lines runs, each with that line."""
        found = {}
        for line in lines:
            parent = self._parents[line - 1]
            if parent and CONDITION.match(self.line(parent)):
                found[parent] = line
        return found

    def annotated(self, lines: Iterable[int]) -> dict[int, int]:
        """The decorators and attributes that stand just above these lines, each with its line."""
        found = {}
        for line in lines:
            if _ANNOTATION.match(self.line(line)):
                continue  # one annotation says nothing about the next
            above = line - 1
            while above not in found and above in self._annotations:
                found[above] = line
                above -= 1
        return found

    @cached_property
    def _annotations(self) -> set[int]:
        """With the further lines of those that have several."""
        first = {n for n, line in enumerate(self.lines, 1) if _ANNOTATION.match(line)}
        return first | {n for n, parent in enumerate(self._parents, 1) if parent in first}

    def beside(self, number: int, lines: Collection[int]) -> list[int]:
        """Those of the lines that are within three of this one, in its block. The top level is no block."""
        block = self._parents[number - 1]
        if not block:
            return []
        near = range(number - 3, number + 4)
        return [n for n in near if n in lines and self._parents[n - 1] == block]

    def within(self, openers: Collection[int]) -> dict[int, int]:
        """The lines inside a block that one of `openers` opens, each with the nearest such line."""
        found: dict[int, int] = {}
        if not openers:
            return found
        for number, parent in enumerate(self._parents, 1):
            if parent in openers:
                found[number] = parent
            elif parent in found:
                found[number] = found[parent]
        return found

    @cached_property
    def _parents(self) -> list[int]:
        """For each line, the line that opens its block, by indentation; 0 at the top level."""
        parents = []
        blocks = [(-1, 0)]
        for number, line in enumerate(self.lines, 1):
            code = line.lstrip()
            depth = len(line[: len(line) - len(code)].expandtabs(4))
            opens = code and not _CONTINUES.match(code)
            if not opens:
                depth += 1  # a bracket or a comment belongs to the block at its depth
            while code and blocks[-1][0] >= depth:
                blocks.pop()
            parents.append(blocks[-1][1])
            if opens:
                blocks.append((depth, number))
        return parents
