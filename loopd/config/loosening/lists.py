"""Comparing the lists of two versions, and naming their items."""

from collections.abc import Iterable, Sequence

from loopd.text import one_line

MAX_NAMED = 10


def missing(items: Iterable[object], others: Iterable[object]) -> list[str]:
    """Those of `items` that are not among `others`, as text."""
    kept = set(map(str, others))
    return [each for each in dict.fromkeys(map(str, items)) if each not in kept]


def named(items: Sequence[str]) -> str:
    text = ", ".join(f"`{one_line(each, 120)}`" for each in items[:MAX_NAMED])
    if len(items) > MAX_NAMED:
        text += f" and {len(items) - MAX_NAMED:,} more"
    return text
