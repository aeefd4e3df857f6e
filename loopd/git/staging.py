"""Finding what a worker changed in a workspace, and putting that in an index."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from loopd.git import ignore, tree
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


def stage(space: Workspace, listing: tree.Listing, new: set[str]) -> Git:
    """Gives git with an index that holds the tracked files as they are now, and the `new` ones."""
    return stage_edits(space, find_edits(space, listing, new))


def find_edits(space: Workspace, listing: tree.Listing, new: set[str]) -> Edits:
    _remove_hazards(space, listing)
    touched: set[str] = set()
    if space.commit:
        touched.update(split(space.git.raw("diff-files", "--name-only", "-z")))
    present = new | (touched & listing.files)
    _check_size(space, present)
    return Edits(present, touched - present)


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
    except GitError as error:
        if "No space left" in str(error):
            raise
        raise Unproposable(f"Git cannot take these files. {error}") from None
    return git


def _remove_hazards(space: Workspace, listing: tree.Listing) -> None:
    """Git would wait on a pipe, and run what a repository at a tracked path has in its configuration."""
    for path in listing.unusable:
        tree.remove(space.tree / path)
    for path in listing.repositories:
        if str(PurePosixPath(path).parent) in space.tracked():
            tree.remove(space.tree / path)


def _check_size(space: Workspace, paths: Collection[str]) -> None:
    if sum((space.tree / path).lstat().st_size for path in paths) > MAX_BYTES:
        raise Unproposable("The changed files are over 100 MiB. Remove what was generated.")
