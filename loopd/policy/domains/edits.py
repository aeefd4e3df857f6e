"""Which lines of a change can alter what a file does."""

from collections.abc import Iterator

from loopd.policy.domains.outline import Side

_COMMENT_OPENERS = ("/*", "<!--", "{#", "{{--", "=begin")
_COMMENT_CLOSERS = ("*/", "-->", "#}", "--}}", "=end")


def mark_working(new: Side, old: Side) -> None:
    """Fill in the working lines of the file after and before the change."""
    new.working = list(new.changed)
    old.working = list(old.changed)
    # Quotes put around a line make a comment of it, and leave it out of the diff.
    for now, was in zip(_unchanged(new), _unchanged(old), strict=False):
        if new.line(now).strip() != old.line(was).strip():
            new.working.append(now)
            old.working.append(was)
    for side in new, old:
        numbers = {*side.working, *_commented_out(side)}
        side.working = sorted(n for n in numbers if side.line(n).strip())


def fresh_lines(side: Side, other: Side) -> list[int]:
    """The working lines that are not just moved or indented."""
    theirs = {other.line(n).strip() for n in other.working}
    return [n for n in side.working if side.line(n).strip() not in theirs]


def _unchanged(side: Side) -> list[int]:
    if not side.text:
        return []
    changed = set(side.changed)
    return [n for n in range(1, len(side.lines) + 1) if n not in changed]


def _commented_out(side: Side) -> Iterator[int]:
    """The lines under a block comment that the change opens or removes."""
    working = set(side.working)
    inside = False
    for number, line in enumerate(side.lines, 1):
        if number in working and line.strip() in _COMMENT_OPENERS:
            inside = True
        if inside:
            yield number
        if line.rstrip().endswith(_COMMENT_CLOSERS):
            inside = False
