"""One reason to think that a change is about a domain."""

from typing import NamedTuple

WHOLE_FILE = 0


class Sign(NamedTuple):
    line: int
    """From 1, or WHOLE_FILE."""
    reason: str
    """Quotes the policy's words, never the file's values."""
