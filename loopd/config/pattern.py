"""Patterns and paths, as catalogue entries match them. Patterns are RE2, which cannot backtrack."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import re2
from pathspec import PathSpec
from pydantic import AfterValidator

from loopd.config.schema import Text
from loopd.errors import Unavailable

MAX_SECONDS = 10

_FIXES = [
    (r"\(\?<?[=!]", "RE2 has no look-around. Match the wider text, and list what is allowed under unless."),
    (r"\\[1-9]|\(\?P=", "RE2 has no back-references. Spell out each case, or use structure."),
    (r"\\Z", r"Write \z for \Z."),
    (r"\\u", r"Write \x{2014} for \u2014."),
    (r"\(\?[a-z]*x", "RE2 has no verbose mode. Give a list of short patterns."),
    (r"\{\d*,?\d{4}", "RE2 repeats at most 1000 times. Use + or a smaller count."),
    ("", r"Put a backslash before each of ( ) [ ] * + ? that stands for itself."),
]


class Match(NamedTuple):
    first: int
    last: int
    """Line numbers, from 1."""
    text: str


def plain(text: str) -> bytes:
    """A file as patterns see it, however it was saved."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").encode(errors="replace")


def options(**values: Any) -> Any:
    chosen = re2.Options()
    for name, value in {"log_errors": False, **values}.items():
        setattr(chosen, name, value)
    return chosen


@lru_cache(maxsize=4096)
def regex(pattern: str) -> Any:
    """Like grep, a pattern stays within a line unless it asks for more."""
    crosses_lines = re.search(r"\\n|\n|\(\?[a-z]*s", pattern)
    return re2.compile(f"(?m){pattern}".encode(), options(never_nl=not crosses_lines))


def spans(pattern: str, unless: Sequence[str], data: bytes) -> Iterator[tuple[int, int]]:
    """Where the pattern matches. A group named `value` narrows the match to itself."""
    compiled, deadline = regex(pattern), time.monotonic() + MAX_SECONDS
    group = compiled.groupindex.get(b"value", 0)
    for found in compiled.finditer(data):
        # One search takes linear time, but a search for every match may read the file again each time.
        if time.monotonic() > deadline:
            raise Unavailable(f"The pattern took over {MAX_SECONDS} s on one file. Make it more specific.")
        start, end = found.span(group) if found.start(group) >= 0 else found.span()
        if not any(regex(each).search(data[start:end]) for each in unless):
            yield start, end


def matches(pattern: str, unless: Sequence[str], data: bytes) -> Iterator[Match]:
    return by_line(spans(pattern, unless, data), data)


def by_line(ordered: Iterable[tuple[int, int]], data: bytes) -> Iterator[Match]:
    line, counted = 1, 0
    for start, end in ordered:
        text = data[start:end].strip()
        start = data.index(text, start)
        line, counted = line + data.count(b"\n", counted, start), start
        yield Match(line, line + text.count(b"\n"), text.decode(errors="replace"))


@lru_cache(maxsize=1024)
def globs(patterns: tuple[str, ...]) -> PathSpec[Any]:
    return PathSpec.from_lines("gitignore", patterns)


def _pattern(text: str) -> str:
    pattern = text.rstrip("\n")  # a YAML block ends in a line feed
    if "\b" in pattern:
        raise ValueError(r"In double quotes, YAML reads \b as a backspace. Use single quotes.")
    try:
        compiled = regex(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "")[:100]
        fix = next(fix for sign, fix in _FIXES if re.search(sign, pattern))
        raise ValueError(f"Not a valid pattern ({cause}). {fix}") from None
    if compiled.search(b"") and compiled.search(b"\x01"):
        raise ValueError("This pattern matches any text. Look for a stray |, * or ?.")
    return pattern


def _glob(text: str) -> str:
    if re.search(r"\{.*,.*\}|, |\\[\w*]", text):
        raise ValueError(f"'{text}' would match nothing. List each path by itself, with / between folders.")
    glob = re.sub(r"^(!?)\./", r"\1/", text)
    try:
        usable = any(each.regex for each in globs((glob,)).patterns)
    except (ValueError, re.error, re2.error):
        usable = False
    if not usable:
        raise ValueError(f"'{text}' is not a path pattern. Write it as in .gitignore, such as src/**/*.py.")
    return glob


Pattern = Annotated[Text, AfterValidator(_pattern)]
Glob = Annotated[Text, AfterValidator(_glob)]
