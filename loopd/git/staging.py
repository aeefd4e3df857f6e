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


def stage(space: Workspace, listing: tree.Listing, new: set[str]) -> Git:
    """Gives git with an index that holds the tracked files as they are now, and the `new` ones."""
    _remove_hazards(space, listing)
    # The checkout's own index is left as it was, so that the next checkout sees all that was touched.
    index = space.git_dir / "proposal-index"
    index.unlink(missing_ok=True)
    git = space.git.with_env(GIT_INDEX_FILE=str(index))
    touched: set[str] = set()
    if space.commit:
        shutil.copy2(space.git_dir / "index", index)
        touched.update(split(git.raw("diff-files", "--name-only", "-z")))
    present = new | (touched & listing.files)
    _check_size(space, present)
    try:
        if gone := touched - present:
            git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
        if present:
            git("update-index", "--add", "--replace", "-z", "--stdin", stdin=joined(sorted(present)))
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
