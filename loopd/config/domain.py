"""An entry under `domains:` in a policy file."""

import re
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator

from loopd.config.schema import Many, Model, Text, matching
from loopd.text import one_line

_NEVER_MATCHES = {
    r"^!": "starts with !. To narrow a domain, add an entry under exceptions.",
    r"^\s|\s$|\n": "has a space at one end, or a line break. Give one glob for each item of the list.",
    r"(^|/)\.\.?(/|$)|//|^~/": "is not a path from the repository's root. Write it as src/ledger/**.",
    r"\\[\w.]|\w\\\*": "holds a backslash. Separate folders with /.",
    r"\{.*,.*\}|, ": "lists alternatives. Give one glob for each item of the list.",
}


def _glob(glob: str) -> str:
    for pattern, fix in _NEVER_MATCHES.items():
        if re.search(pattern, glob):
            raise ValueError(f"'{one_line(glob, 60)}' {fix}")
    try:
        if all(pattern.include for pattern in GitIgnoreSpec.from_lines([glob], backend="simple").patterns):
            return glob
    except (ValueError, re.error):
        pass
    raise ValueError(f"'{one_line(glob, 60)}' is not a glob. Write it as in .gitignore: src/ledger/**.")


_Short = Annotated[Text, matching(r".{1,200}", "is over 200 characters. Shorten it.")]
Glob = Annotated[_Short, AfterValidator(_glob)]
Word = Annotated[
    _Short,
    matching(r".*[^\W_].*", "holds no letter or digit. Write a word, such as settlement."),
    matching(r"[^*|\\,、]*", "is not a plain word or phrase. Give one for each item of the list."),
]


class Domain(Model):
    """Every field is a list: a team's entry is appended to the built-in one of the same name."""

    paths: Many[Glob] = []
    """Globs, as in .gitignore but in any case. Every change to such a file counts."""
    words: Many[Word] = []
    """Words and phrases that count in every file, in any identifier style."""
    terms: Many[Word] = []
    """Like `words`, but they do not count in prose, styles, translations and lock files."""
    hints: Many[Word] = []
    """Everyday words, which count only where other evidence agrees."""
    packages: Many[Word] = []
    """Names of libraries and services. They are `terms` that count in lock files too."""
