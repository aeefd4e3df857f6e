"""Which sensitive domains a change touches, and where."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from loopd.change import Change
from loopd.config import pattern
from loopd.config.domain import Domain
from loopd.config.policy import Policy
from loopd.policy.domains import evidence
from loopd.policy.domains.changed_file import ChangedFile, read
from loopd.policy.domains.vocabulary import fold


class Hit(NamedTuple):
    domain: str
    path: str
    line: int
    """0 for the whole file."""
    reason: str
    """Quotes the policy's words, never the file's values."""
    removed: bool = False
    """The line is in the old text."""


def detect(changes: Sequence[Change], policy: Policy) -> list[Hit]:
    hits: list[Hit] = []
    passes = {name: _passes(name, domain) for name, domain in policy.domains.items()}
    for file in read(changes):
        for name, domain in policy.domains.items():
            if not policy.excepts(name, file.change.path):
                hits += islice(_once_a_line(_hits(name, domain, passes[name], file)), evidence.MAX_HITS)
    return hits


def unmatched(paths: Sequence[str], files: Iterable[str]) -> list[str]:
    """The globs that match none of the files."""
    folded = [fold(file) for file in files]
    return [glob for glob in paths if not _listed([glob], folded)]


def _listed(globs: Iterable[str], folded: Iterable[str]) -> bool:
    return any(pattern.globs(_folded(tuple(globs))).match_files(folded))


@lru_cache(maxsize=256)
def _folded(globs: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(fold, globs))


def _once_a_line(hits: Iterable[Hit]) -> Iterator[Hit]:
    seen = set()
    for hit in hits:
        if (hit.line, hit.removed) not in seen:
            seen.add((hit.line, hit.removed))
            yield hit


def _passes(name: str, domain: Domain) -> list[tuple[Domain, bool]]:
    """Each vocabulary to look for, with whether it counts where a page only shows it."""
    # To show a person's data or hide a button is a decision. To show a price does not set it.
    passes = [(domain, name != "payments")]
    if domain.in_pages:
        passes.append((Domain(terms=domain.in_pages, packages=domain.packages), True))
    return passes


def _hits(name: str, domain: Domain, passes: list[tuple[Domain, bool]], file: ChangedFile) -> Iterator[Hit]:
    path = file.change.path
    if name == "opaque" and file.change.opaque:
        yield Hit(name, path, 0, f"its lines do not tell the whole change: {file.change.opaque}")
    if domain.paths and _listed(domain.paths, [fold(path).replace("\n", " ")]):
        yield Hit(name, path, 0, "the policy lists this path")
    for vocabulary, shown in passes:
        search = evidence.Search(vocabulary, file, shown)
        if word := search.in_path():
            yield Hit(name, path, 0, f"the path names '{word}'")
        for side in file.new, file.old:
            yield from (Hit(name, path, *sign, side is file.old) for sign in search.in_text(side))
