"""Blocks and definitions in any language, told from indentation and a few keywords."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from loopd.policy.domains.comments import without_comments
from loopd.policy.domains.markup import is_page, working_parts
from loopd.policy.domains.vocabulary import split, without_lookalikes
from loopd.policy.domains.wording import without_labels, without_translations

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
_TAG_OR_OUTPUT = re.compile(r"\s*+(</?[A-Za-z]|%[a-z]|\{[{!]|<\?=.*\?>|@csrf|\{% csrf)")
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
    def is_page(self) -> bool:
        return is_page(self.path, self.text)

    @cached_property
    def code(self) -> str:
        """The text with its comments, wording and looks emptied."""
        text = without_comments(self.path, self.text.removeprefix("\ufeff").replace("\r\n", "\n"))
        text = without_labels(without_translations(text))
        return working_parts(text) if self.is_page else text

    @cached_property
    def lines(self) -> list[str]:
        return self.code.split("\n")

    @cached_property
    def words(self) -> bytes:
        return split(self.text)

    @cached_property
    def code_words(self) -> bytes:
        return split(without_lookalikes(self.code))

    @cached_property
    def hunks(self) -> dict[int, int]:
        """For each changed line, a number that its hunk has on both sides: the unchanged lines above."""
        return {line: line - count for count, line in enumerate(self.changed, 1)}

    @cached_property
    def size(self) -> int:
        return sum(1 for line in self.lines if line.strip())

    def defines(self, number: int) -> bool:
        """Does the line name a function, class or test case, or stand at the top level?"""
        line = self.lines[number - 1]
        return bool(_DEFINITION.match(line)) and not IMPORT.match(line)

    def head(self, number: int) -> str:
        """What says what a whole block is for: a definition's name, and nothing of a condition or a tag."""
        line = self.lines[number - 1]
        if line.rstrip().endswith(("||", "&&", " or", " and")):
            return line  # the rest of the condition is in its block
        if CONDITION.match(line) or (self.is_page and _TAG_OR_OUTPUT.match(line)):
            return ""
        name = None if _ACCESS_RULES.search(line) else _HEAD.match(line)
        return name[0] if name else line

    @cached_property
    def functions(self) -> dict[int, str]:
        """The last word of each function's name, by the line that defines it."""
        found = enumerate(map(_FUNCTION.match, self.lines), 1)
        names = {n: match[1] or match[2] or match[3] for n, match in found if match}
        return {n: split(name).rpartition(b"-")[2].decode() for n, name in names.items()}

    def distance(self, first: int, last: int) -> int:
        """In lines of code: not blanks, comments or lone brackets."""
        return self._counts[last - 1] - self._counts[first - 1]

    @cached_property
    def _counts(self) -> list[int]:
        return list(accumulate(int(bool(line.strip("\t {}()[];"))) for line in self.lines))

    def conditions(self, lines: Iterable[int]) -> dict[int, int]:
        """The `if` lines that decide whether one of these lines runs, each with that line."""
        parents = {self._parents[line - 1]: line for line in lines}
        return {n: line for n, line in parents.items() if n and CONDITION.match(self.lines[n - 1])}

    def annotated(self, lines: Iterable[int]) -> dict[int, int]:
        """The decorators and attributes that stand just above these lines, each with its line."""
        found = {}
        for line in lines:
            if _ANNOTATION.match(self.lines[line - 1]):
                continue  # one annotation says nothing about the next
            above = line - 1
            while above not in found and above in self._annotations:
                found[above], above = line, above - 1
        return found

    @cached_property
    def _annotations(self) -> set[int]:
        """With the further lines of those that have several."""
        first = {n for n, line in enumerate(self.lines, 1) if _ANNOTATION.match(line)}
        return first | {n for n, parent in enumerate(self._parents, 1) if parent in first}

    def beside(self, number: int, lines: Collection[int]) -> list[int]:
        """Those of the lines that are within three of this one, in its block. The top level is no block."""
        block = self._parents[number - 1]
        return [n for n in range(number - 3, number + 4) if n in lines and self._parents[n - 1] == block > 0]

    def within(self, openers: Collection[int]) -> dict[int, int]:
        """The lines inside a block that one of `openers` opens, each with the nearest such line."""
        found: dict[int, int] = {}
        for number, parent in enumerate(self._parents, 1) if openers else ():
            if opener := parent if parent in openers else found.get(parent):
                found[number] = opener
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
            while code and blocks[-1][0] >= (depth if opens else depth + 1):
                blocks.pop()
            parents.append(blocks[-1][1])
            if opens:
                blocks.append((depth, number))
        return parents
