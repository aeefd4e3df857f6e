"""Which sensitive domains a change touches, and where."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from loopd.change import NOT_COMPARED, Change
from loopd.config import pattern
from loopd.config.domain import Domain
from loopd.config.policy import Policy
from loopd.policy.domains import evidence
from loopd.policy.domains.changed_file import ChangedFile, read
from loopd.policy.domains.sign import WHOLE_FILE
from loopd.policy.domains.vocabulary import fold
from loopd.results import Hit

MAX_HITS = 1000
"""For each file and domain. One more hit then says that there are others."""


def detect(changes: Sequence[Change], policy: Policy) -> list[Hit]:
    hits: list[Hit] = []
    for file in read([_without_bulk(change) for change in changes]):
        for name, domain in policy.domains.items():
            if not policy.excepts(name, file.change.path):
                hits += _one_a_line(_hits(name, domain, file))
    return hits


def _without_bulk(change: Change) -> Change:
    """No reading could clear a file whose removed lines are unknown, so it is not read."""
    if change.opaque == NOT_COMPARED:
        return replace(change, new=change.new and "", added=[])
    return change


def unmatched(paths: Sequence[str], files: Iterable[str]) -> list[str]:
    """The globs that match none of the files."""
    folded = [fold(file) for file in files]
    return [glob for glob in paths if not _listed([glob], folded)]


def _listed(globs: Iterable[str], folded: Iterable[str]) -> bool:
    return any(pattern.globs(_folded(tuple(globs))).match_files(folded))


@lru_cache(maxsize=256)
def _folded(globs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(fold, globs))


def _one_a_line(hits: Iterable[Hit]) -> list[Hit]:
    """The first hit on each line, which has the strongest reason."""
    kept: dict[tuple[int, bool], Hit] = {}
    for hit in hits:
        place = (hit.line, hit.removed)
        if place in kept:
            continue
        if len(kept) == MAX_HITS:
            reason = f"more lines are sensitive than the {MAX_HITS:,} that are marked"
            return [*kept.values(), Hit(hit.domain, hit.path, WHOLE_FILE, reason)]
        kept[place] = hit
    return list(kept.values())


def _hits(name: str, domain: Domain, file: ChangedFile) -> Iterator[Hit]:
    path = file.change.path
    if name == "opaque" and file.change.opaque:
        reason = f"its lines do not tell the whole change: {file.change.opaque}"
        yield Hit(name, path, WHOLE_FILE, reason)
    if domain.paths and _listed(domain.paths, [fold(path).replace("\n", " ")]):
        yield Hit(name, path, WHOLE_FILE, "the policy lists this path")
    for sign in evidence.in_path(domain, file):
        yield Hit(name, path, sign.line, sign.reason)
    if file.change.opaque == NOT_COMPARED and domain.reads_lines:
        yield Hit(name, path, WHOLE_FILE, "the change is too large to rule it out")
    for side in file.new, file.old:
        for sign in evidence.in_text(domain, file, side):
            removed = side is file.old and sign.line != WHOLE_FILE
            yield Hit(name, path, sign.line, sign.reason, removed)
