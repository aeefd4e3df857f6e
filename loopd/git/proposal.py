"""Turning a worker's files into one commit, and carrying that commit between workspaces."""

import posixpath
from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

from loopd.change import Change
from loopd.git import diff, generated, ignore, lfs, staging, tree
from loopd.git.command import GitError, joined, split
from loopd.git.committer import Committer
from loopd.git.staging import Unproposable as Unproposable
from loopd.git.workspace import Workspace
from loopd.text import one_line

MAX_FILES = 10_000
_PATHS_A_CALL = 200
_UNSIGNED = Committer()


class Built(NamedTuple):
    commit: str
    """The base itself if nothing differs."""
    left_out: list[str]
    """New paths that the base ignores, but for what tools generate. A whole folder ends in a slash."""


def build(space: Workspace, message: str, committer: Committer = _UNSIGNED) -> Built:
    """Commit the tree onto the base."""
    found = staging.survey(space)
    _refuse_nested(space, found)
    if len(found.new) > MAX_FILES:
        count = f"{len(found.new):,} new files, over {MAX_FILES:,}"
        raise Unproposable(f"There are {count}. Remove what was generated.")
    left_out = _left_out(space, found)
    if not found.new and not space.tracked():
        return Built(space.base, left_out)
    for path in found.listing.repositories:
        tree.remove(space.tree / path)
    git = staging.stage(space, found.listing, found.new)
    return Built(_commit(space, git("write-tree"), message, committer), left_out)


def _left_out(space: Workspace, found: staging.Survey) -> list[str]:
    ignored = found.ignored & found.listing.files
    if not ignored:
        return []
    proposed = found.listing.files - ignored
    ignored -= ignore.caches(ignored | found.new, space.tracked())
    ignored -= generated.among(ignored, proposed)

    proposed_folders = {folder for path in proposed for folder in PurePosixPath(path).parents[:-1]}
    groups = defaultdict(list)
    for path in ignored:
        outermost_first = reversed(PurePosixPath(path).parents[:-1])
        top = next((str(folder) for folder in outermost_first if folder not in proposed_folders), path)
        groups[top].append(path)
    return sorted(map(_as_one_path, groups.values()))


def _as_one_path(paths: list[str]) -> str:
    if len(paths) == 1:
        return paths[0]
    return f"{posixpath.commonpath(paths)}/"


def _refuse_nested(space: Workspace, found: staging.Survey) -> None:
    submodules = tuple(f"{path}/" for path in space.submodule_paths())
    repositories = found.listing.repositories
    nested = [path for path in repositories if path not in found.ignored]
    nested += [path for path in [*repositories, *found.new] if path.startswith(submodules)]
    nested += staging.edits_in_submodules(space)
    if nested:
        where = one_line(nested[0])
        fix = "Change only this repository's own files."
        raise Unproposable(f"{where} is in a nested repository or a submodule. {fix}")


def _commit(space: Workspace, root: str, message: str, committer: Committer) -> str:
    changed = diff.paths(space.git, space.base_tree, root)
    if not changed:
        return space.base
    if large := lfs.new_contents(space.git, space.base_tree, root, changed):
        cause = f"{one_line(large[0])} belongs in Git LFS, to which loopd uploads nothing."
        raise Unproposable(f"{cause} Such a file may only be moved or deleted.")
    return committer.commit(space.git, root, space.base, message)


def put_back(space: Workspace, commit: str, changes: list[Change]) -> str:
    """The commit, with these files as the base had them."""
    entries = {change.path: change.blobs[0] for change in changes}
    root = _edited_tree(space, commit, entries)
    return space.git("commit-tree", "-p", commit, "-m", "The base's tests", root)


def _edited_tree(space: Workspace, commit: str, entries: dict[str, str]) -> str:
    """`entries` has a mode and an object id for each path. Mode 0 deletes."""
    git = space.git.with_env(GIT_INDEX_FILE=str(space.git_dir / "scratch-index"))
    git("read-tree", commit)
    rows = [f"{entry}\t{path}" for path, entry in entries.items()]
    git("update-index", "-z", "--index-info", stdin=joined(rows))
    return git("write-tree")


def bundle(space: Workspace, commit: str) -> bytes:
    """The commit as bytes to store: building it again would change its id.

    `git bundle create` would store files as differences from the base's, which may not last.
    """
    object_format = "sha256" if len(commit) == 64 else "sha1"
    header = f"# v3 git bundle\n@object-format={object_format}\n"
    revisions = f"{commit}\n"
    if space.base:
        header += f"-{space.base}\n"
        revisions += f"^{space.base}\n"
    pack = space.git.raw("pack-objects", "-q", "--revs", "--stdout", stdin=revisions.encode())
    return f"{header}{commit} refs/heads/proposal\n\n".encode() + pack


def restore(space: Workspace, data: bytes) -> None:
    if data:
        file = space.root / "proposal.bundle"
        file.write_bytes(data)
        space.git("bundle", "unbundle", str(file))


def transplant(space: Workspace, data: bytes, commit: str, paths: list[str]) -> str | None:
    """These paths of a stored commit on the workspace's base, or None if that needs more of the old one."""
    if not paths:
        return space.base
    try:
        space.git("index-pack", "--stdin", "--fix-thin", stdin=data.partition(b"\n\n")[2])
        root = _edited_tree(space, space.base, _entries_in(space, commit, paths))
    except GitError:
        return None
    return space.git("commit-tree", "-p", space.base, "-m", "Earlier work", root)


def _entries_in(space: Workspace, commit: str, paths: list[str]) -> dict[str, str]:
    """For `_edited_tree`: these paths as that commit has them, or lacks them."""
    entries = dict.fromkeys(paths, f"0 {'0' * len(commit)}")
    git = space.git.with_env(GIT_LITERAL_PATHSPECS="1")
    for start in range(0, len(paths), _PATHS_A_CALL):
        for row in split(git.raw("ls-tree", "-rz", commit, "--", *paths[start : start + _PATHS_A_CALL])):
            entry, _, path = row.partition("\t")
            entries[path] = entry
    return entries


def merged(space: Workspace, commit: str) -> str | None:
    """What merging it into the workspace's base gives, as one commit on that. None if they conflict."""
    merge = ("merge-tree", "--write-tree", "--allow-unrelated-histories", space.base, commit)
    status, output = space.git.run(*merge, allow=(0, 1))
    if status == 1:
        return None
    return space.git("commit-tree", "-p", space.base, "-m", f"Merge {commit}", output.decode().split()[0])


def replay(space: Workspace, commit: str, old_base: str, message: str, committer: Committer) -> str | None:
    """The same change on the workspace's base, or None if they conflict."""
    merge = _merge_onto_base(space, commit, old_base)
    return None if merge.conflicts else _commit(space, merge.root, message, committer)


def replay_what_fits(space: Workspace, commit: str, old_base: str) -> str | None:
    """The same, with each file that conflicts as the workspace's base has it. None if none does."""
    merge = _merge_onto_base(space, commit, old_base)
    if not merge.paths:
        return None
    root = _edited_tree(space, merge.root, _entries_in(space, space.base, merge.paths))
    if root == space.git("rev-parse", f"{space.base}^{{tree}}"):
        return space.base
    return space.git("commit-tree", "-p", space.base, "-m", "Earlier work", root)


class _Merge(NamedTuple):
    root: str
    conflicts: bool
    paths: list[str]
    """Those that conflict. A folder that both sides moved names none."""


def _merge_onto_base(space: Workspace, commit: str, old_base: str) -> _Merge:
    # A stand-in child of the old base makes that the merge base, even if history was rewritten.
    moved = space.git("commit-tree", "-p", old_base, "-m", "base", f"{space.base}^{{tree}}")
    merge = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", moved, commit)
    status, output = space.git.run(*merge, allow=(0, 1))
    root, *paths = split(output)
    return _Merge(root, status == 1, paths)
