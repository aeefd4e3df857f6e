"""Which changed lines can alter what a file does: not those that only format, comment or reword it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from loopd.policy.domains import imports
from loopd.policy.domains.outline import Side
from loopd.policy.domains.spelling import tokens


def mark_working(new: Side, old: Side) -> None:
    """Fill in the working lines of the file after and before the change."""
    hunks: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    tidied = imports.only_tidied(new, old)
    for half, side in enumerate((new, old)):
        harmless = imports.lines(side) if tidied else set()
        for line, hunk in side.hunks.items():
            if side.lines[line - 1].strip() and line not in harmless:
                hunks[hunk][half].append(line)
    is_shell = re.match(r"#!.*\b(ba)?sh\n", new.text[:200])
    suffix = "sh" if is_shell else new.path.rpartition(".")[2]
    for added, removed in hunks.values():
        after, before = [new.lines[n - 1] for n in added], [old.lines[n - 1] for n in removed]
        if not (after and before) or tokens(after, suffix) != tokens(before, suffix):
            new.working += added
            old.working += removed
    # Quotes put around a line make a comment of it, and leave it out of the diff.
    for line, was in zip(_unchanged(new), _unchanged(old), strict=False):
        if new.lines[line - 1].strip() != old.lines[was - 1].strip():
            new.working.append(line)
            old.working.append(was)
    for side in new, old:
        side.working = sorted(n for n in {*side.working, *_commented_out(side)} if side.lines[n - 1].strip())


def _commented_out(side: Side) -> Iterator[int]:
    """The lines under a block comment that the change opens or removes."""
    working, inside = set(side.working), False
    for number, line in enumerate(side.lines, 1):
        inside = inside or (number in working and line.strip() in ("/*", "<!--", "{#", "{{--", "=begin"))
        if inside:
            yield number
            inside = not line.rstrip().endswith(("*/", "-->", "#}", "--}}", "=end"))


def _unchanged(side: Side) -> list[int]:
    return sorted(set(range(1, len(side.lines) + 1)) - set(side.changed)) if side.text else []


def fresh_lines(side: Side, other: Side) -> list[int]:
    """The working lines that are not just moved or indented."""
    theirs = {other.lines[line - 1].strip() for line in other.working}
    return [line for line in side.working if side.lines[line - 1].strip() not in theirs]
