"""Finding what a worker changed in a workspace, and putting that in an index."""

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from loopd.git import generated, ignore, lfs, tree
from loopd.git.command import Git, GitError, joined, split
from loopd.git.workspace import Workspace

MAX_BYTES = 100 * 1024 * 1024


class Unproposable(Exception):
    """The files cannot become a proposal. The message is an objection for the worker."""


@dataclass(frozen=True)
class Survey:
    listing: tree.Listing
    new: set[str]
    """The files that the last checkout lacked, but for those that are ignored."""
    ignored: set[str]
    """New files and repositories that the base ignores, and tools' caches."""


def survey(space: Workspace) -> Survey:
    listing = space.walk()
    new = listing.files - space.tracked().keys()
    ignored = ignore.by_base(space, [*new, *listing.repositories])
    ignored |= ignore.caches(new, space.tracked())
    return Survey(listing, new - ignored, ignored)


@dataclass(frozen=True)
class Edits:
    present: set[str]
    """New files, and tracked ones that were touched, though perhaps not changed."""
    gone: set[str]
    pointers: list[str] = field(default_factory=list)
    """Index entries for LFS files, which are not among `present`."""


def stage(space: Workspace, listing: tree.Listing, new: set[str]) -> Git:
    """Gives git with an index that holds the tracked files as they are now, and the `new` ones."""
    return stage_edits(space, find_edits(space, listing, new))


def find_edits(space: Workspace, listing: tree.Listing, new: set[str]) -> Edits:
    _remove_hazards(space, listing)
    touched: set[str] = set()
    if space.commit:
        touched.update(split(space.git.raw("diff-files", "--name-only", "-z")))
    present = new | (touched & listing.files)
    pointers = _pointers(space, present)
    plain = present - pointers.keys()
    _check_size(space, plain)
    return Edits(plain, touched - present, list(pointers.values()))


def stage_edits(space: Workspace, edits: Edits) -> Git:
    # The checkout's own index is left as it was, so that the next checkout sees all that was touched.
    index = space.git_dir / "proposal-index"
    index.unlink(missing_ok=True)
    git = space.git.with_env(GIT_INDEX_FILE=str(index))
    if space.commit:
        shutil.copy2(space.git_dir / "index", index)
    try:
        if edits.gone:
            git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(edits.gone))
        if edits.present:
            git("update-index", "--add", "--replace", "-z", "--stdin", stdin=joined(sorted(edits.present)))
        if edits.pointers:
            git("update-index", "--replace", "-z", "--index-info", stdin=joined(edits.pointers))
    except GitError as error:
        if "No space left" in str(error):
            raise
        raise Unproposable(f"Git cannot take these files. {error}") from None
    return git


def edits_in_submodules(space: Workspace) -> list[str]:
    """What tools generate there is no edit."""
    edits = [path for path, was in space.stamps.items() if tree.stamp(space.tree / path) != was]
    for folder, inner in space.intact_submodules().items():
        found = survey(inner)
        new = found.new - generated.among(found.new, set(inner.tracked()))
        git = stage(inner, found.listing, set())
        changed = split(git.raw("diff-index", "--cached", "--name-only", "-z", inner.base))
        edits += [f"{folder}/{path}" for path in [*changed, *new, *edits_in_submodules(inner)]]
    return sorted(edits)


def _pointers(space: Workspace, paths: set[str]) -> dict[str, str]:
    """An index entry for each LFS file that is as it was checked out, or only moved."""
    if not space.large_files:
        return {}
    by_size = defaultdict(list)
    for each in space.large_files.values():
        by_size[each.size].append(each)
    entries = {}
    for path in lfs.among(space.git, space.base, paths) | (paths & space.large_files.keys()):
        if pointer := lfs.pointer_to(space.tree / path, by_size):
            is_program = os.lstat(space.tree / path).st_mode & stat.S_IXUSR
            mode = "100755" if is_program else "100644"
            entries[path] = f"{mode} {pointer.blob}\t{path}"
    return entries


def _remove_hazards(space: Workspace, listing: tree.Listing) -> None:
    """Git would wait on a pipe, and run what a repository at a tracked path has in its configuration."""
    space.remove_submodules_git()
    for path in listing.unusable:
        tree.remove(space.tree / path)
    for path in listing.repositories:
        if str(PurePosixPath(path).parent) in space.tracked():
            tree.remove(space.tree / path)


def _check_size(space: Workspace, paths: Collection[str]) -> None:
    if sum((space.tree / path).lstat().st_size for path in paths) > MAX_BYTES:
        raise Unproposable("The changed files are over 100 MiB. Remove what was generated.")
