"""The parts of a rule file or a skill."""

import re

SUFFIXES = (".md", ".mdc")
_FRONT_MATTER = re.compile(r"\A--- *\n(.*?)^--- *$", re.DOTALL | re.MULTILINE)
_NOT_PROSE = re.compile(r"<!--.*?(?:-->|\Z)|(```|~~~).*?(?:\1|\Z)|`[^`\n]*`", re.DOTALL)


def front_matter(text: str) -> str:
    found = _FRONT_MATTER.match(text)
    return found[1] if found else ""


def body(text: str) -> str:
    return _FRONT_MATTER.sub("", text)


def prose(text: str) -> str:
    """Without comments and code."""
    return _NOT_PROSE.sub("\n", text)
