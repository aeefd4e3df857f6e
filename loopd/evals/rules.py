"""A repository's rule files and skills, and a suite that has them laid over its fixtures."""

import os
import posixpath
import re
from collections.abc import Iterator

from loopd.agents.adapters import is_rule_file
from loopd.agents.rule_files import AT_PATH
from loopd.config.fixture import LINK, MAX_BYTES, MAX_FILES, File, Fixture
from loopd.config.suite import Loaded
from loopd.errors import LoopdError
from loopd.git.command import Git, split

Rules = dict[str, File | None]
"""None for a path that only another side has."""
_Listing = dict[str, tuple[str, str]]
"""Each path's mode and blob."""
# Code that a rule file imports is the fixture's business: today's may hold the task's answer.
_PROSE = (".md", ".mdx", ".txt")


def read(git: Git, trees: dict[str, str]) -> dict[str, Rules]:
    """Those of each tree, by the same names. All have the same paths."""
    listings = {name: _listing(git, tree) for name, tree in trees.items()}
    paths = {path for listing in listings.values() for path in _paths(git, listing)}
    return {
        name: dict.fromkeys(paths) | _files(git, listing, paths & listing.keys())
        for name, listing in listings.items()
    }


def laid_over(loaded: Loaded, sides: dict[str, Rules], fixtures: list[Fixture]) -> Loaded:
    """A variant for each side: the suite's first gated one, with these rules in place of its own."""
    variants = loaded.suite.variants
    first = min(variants, key=lambda name: not variants[name].gate)
    own = {path: file for path, file in loaded.files[first].items() if not is_rule_file(path)}
    made = {}
    files = {}
    for name, rules in sides.items():
        gone = {path: None for path, file in rules.items() if file is None}
        made[name] = variants[first].model_copy(update={"files": variants[first].files | gone})
        files[name] = own | {path: file for path, file in rules.items() if file}
    suite = loaded.suite.model_copy(update={"variants": made})
    preambles = dict.fromkeys(sides, loaded.preambles[first])
    return Loaded(loaded.name, suite, fixtures, files, preambles, replaces_rules=True)


def _listing(git: Git, tree: str) -> _Listing:
    listing = {}
    for row in split(git.raw("ls-tree", "-r", "-z", "--full-tree", tree)):
        meta, _, path = row.partition("\t")
        mode, kind, blob = meta.split()
        if kind == "blob":
            listing[path] = mode, blob
    return listing


def _paths(git: Git, listing: _Listing) -> set[str]:
    """With all that they lead to."""
    found: set[str] = set()
    new = {
        path
        for path, (mode, _) in listing.items()
        if is_rule_file(path) or (mode == LINK and is_rule_file(f"{path}/"))
    }
    while new:
        found |= new
        places = {place for path, file in _files(git, listing, new).items() for place in _named(path, file)}
        folders = tuple(f"{place}/" for place in places)
        new = {path for path in listing if path in places or path.startswith(folders)} - found
    return found


def _named(path: str, file: File) -> Iterator[str]:
    """Where a link leads, what a rule file imports, and the folder of a skill."""
    folder = posixpath.dirname(path)
    if file.mode == LINK:
        yield posixpath.normpath(posixpath.join(folder, os.fsdecode(file.data)))
    elif path.endswith(_PROSE):
        for written in re.findall(AT_PATH, file.data.decode(errors="replace")):
            imported = written.rstrip(".,;:)")
            if imported.endswith(_PROSE):
                yield posixpath.normpath(posixpath.join(folder, imported))
    if re.search(r"(^|/)skills/[^/]+/SKILL\.md$", path):
        yield folder


def _files(git: Git, listing: _Listing, wanted: set[str]) -> dict[str, File]:
    paths = sorted(wanted)
    blobs = [listing[path][1] for path in paths]
    sizes = git.sizes(blobs)
    if len(paths) > MAX_FILES or sum(sizes[blob] for blob in blobs) > MAX_BYTES:
        raise LoopdError("The rule files and skills are over 10,000 files or 100 MiB. No eval can take them.")
    return {path: File(listing[path][0], data) for path, data in zip(paths, git.blobs(blobs), strict=True)}
