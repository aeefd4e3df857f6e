"""JSON with comments, in which some agents keep their settings."""

import re

_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*+[}\]])")


def without_comments(text: str) -> str:
    """Each line keeps its number."""
    return _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


def without_last_commas(text: str) -> str:
    """`text` has no comments."""
    return _LAST_COMMA.sub(lambda found: found[1] or "", text)
