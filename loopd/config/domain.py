"""An entry under `domains:` in a policy file."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator

from loopd.config.pattern import Glob, Pattern
from loopd.config.schema import Many, Model, Text, matching
from loopd.text import one_line


def _adds(glob: str) -> str:
    if glob.startswith("!"):
        raise ValueError("A domain's paths cannot start with !. To narrow it, add an entry under exceptions.")
    if re.search(r"^\s|\n|(^|/)\.\.?(/|$)|//|^~/|^/$|(?<!\\)\[[^\]]*$", glob):
        raise ValueError(
            f"'{one_line(glob, 60)}' would match nothing. Give one path from the repository's root "
            "for each item of the list, such as src/ledger/**."
        )
    return glob


def _as_one_line(text: str) -> str:
    return " ".join(text.split())


Word = Annotated[
    Text,
    matching(r".{1,200}", "is over 200 characters. Give one word or phrase for each item of the list."),
    matching(r".*?[^\W_].*", "holds no letter or digit. Write a word, such as settlement."),
    matching(r"[^*|\\,、\n]*\n?", "is not a plain word or phrase. Give one for each item of the list."),
]

IdentifierKind = Literal["card", "iban", "national-id"]


class Domain(Model):
    """A team's entry adds to the built-in one of the same name."""

    description: Annotated[Text, AfterValidator(_as_one_line)] | None = None
    """What the domain covers, in one line. The classifier judges changes by it."""
    paths: Many[Annotated[Glob, AfterValidator(_adds)]] = []
    """Globs, as in .gitignore but in any case. Every change to such a file counts."""
    words: Many[Word] = []
    """Words and phrases that count in every file, in any identifier style."""
    terms: Many[Word] = []
    """Like `words`, but they do not count in documents, comments and lock files."""
    in_pages: Many[Word] = []
    """The same as `terms`."""
    hints: Many[Word] = []
    """Everyday words, which count only where other evidence agrees."""
    packages: Many[Word] = []
    """Names of libraries and services. They are `terms` that count in lock files too."""
    patterns: Many[Pattern] = []
    """RE2 patterns for changed lines of code. The name of a group, if there is one, is the hit's reason."""
    contents: Many[Pattern] = []
    """RE2 patterns for a whole file. Every change to the code of a file that holds one counts."""
    identifiers: Many[IdentifierKind] = []
    """Numbers that count in any file, if they pass their checksum."""

    @property
    def all_terms(self) -> list[str]:
        return self.terms + self.in_pages

    @property
    def reads_lines(self) -> bool:
        """Whether more than a file's path can show it."""
        words = self.words + self.all_terms + self.hints + self.packages
        return bool(words or self.patterns or self.contents or self.identifiers)

    def plus(self, other: "Domain") -> "Domain":
        """Nothing is replaced, not even the description: only an exception narrows a domain."""
        added = {}
        for key in other.model_fields_set - {"description"}:
            added[key] = getattr(self, key) + getattr(other, key)
        if other.description:
            added["description"] = f"{self.description or ''} {other.description}".strip()
        return self.model_copy(update=added)
