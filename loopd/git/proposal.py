"""Turning a worker's files into one commit, and carrying that commit between workspaces."""

import shutil
from collections.abc import Collection
from pathlib import PurePosixPath

from loopd.git import tree
from loopd.git.command import Git, GitError, joined, split
from loopd.git.workspace import Workspace
from loopd.text import one_line

MAX_FILES = 10_000
MAX_BYTES = 100 * 1024 * 1024


class Unproposable(Exception):
    """The files cannot become a proposal. The message is an objection for the worker."""


def build(space: Workspace, message: str) -> str:
    """Commit the tree onto the base. Gives the base itself if nothing differs."""
    listing, tracked = space.walk(), space.tracked()
    new = listing.files - tracked.keys()
    ignored = _ignored_by_base(space, [*new, *listing.repositories])
    new -= ignored | _cached(new, tracked)
    submodules = tuple(f"{path}/" for path, mode in tracked.items() if mode == "160000")
    nested = [path for path in listing.repositories if path not in ignored or path.startswith(submodules)]
    if nested := nested or [path for path in new if path.startswith(submodules)]:
        where = one_line(nested[0])
        raise Unproposable(f"{where} is in a nested repository or a submodule. Leave only plain files.")
    if not new and not tracked:
        return space.base
    # Git would look inside another repository, and so run what its configuration names.
    for path in [*listing.repositories, *listing.unusable]:
        tree.remove(space.tree / path)

    # The checkout's own index is left as it was, so that the next checkout sees all that was touched.
    index = space.git_dir / "proposal-index"
    index.unlink(missing_ok=True)
    if space.commit:
        shutil.copy2(space.git_dir / "index", index)
    git = space.git.with_env(GIT_INDEX_FILE=str(index))
    touched = set(split(git.raw("diff-files", "--name-only", "-z"))) if tracked else set()
    present = new | (touched & listing.files)
    _check_size(space, present, new)
    try:
        if gone := touched - present:
            git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
        if present:
            git("update-index", "--add", "--replace", "-z", "--stdin", stdin=joined(sorted(present)))
    except GitError as error:
        if "No space left" in str(error):
            raise
        raise Unproposable(f"Git cannot take these files. {error}") from None
    return _commit(space, git("write-tree"), message)


def _commit(space: Workspace, root: str, message: str) -> str:
    if root == space.git("rev-parse", f"{space.base_tree}^{{tree}}"):
        return space.base
    parents = ["-p", space.base] if space.base else []
    return space.git("commit-tree", *parents, root, stdin=message.encode())


def _check_size(space: Workspace, paths: Collection[str], new: Collection[str]) -> None:
    if len(new) > MAX_FILES:
        raise Unproposable(
            f"There are {len(new):,} new files, over {MAX_FILES:,}. Remove what was generated."
        )
    if sum((space.tree / path).lstat().st_size for path in paths) > MAX_BYTES:
        raise Unproposable("The changed files are over 100 MiB. Remove what was generated.")


def _cached(new: set[str], tracked: Collection[str]) -> set[str]:
    """Tools such as ruff mark their own cache folders, so few repositories list them."""
    marked = [path.removesuffix("CACHEDIR.TAG") for path in new if path.endswith("/CACHEDIR.TAG")]
    caches = tuple(each for each in marked[:100] if not any(path.startswith(each) for path in tracked))
    return {path for path in new if path.startswith(caches) or "/__pycache__/" in f"/{path}"}


def _ignored_by_base(space: Workspace, paths: list[str]) -> set[str]:
    """The base's ignore rules decide, since the worker could write rules that hide its own files."""
    if not paths or not space.base:
        return set()
    folders = {parent for path in paths for parent in PurePosixPath(path).parents}
    names = list(space.git.sizes(f"{space.base}:{folder / '.gitignore'}" for folder in folders))
    if not names:
        return set()
    rules = space.root / "ignore-rules"
    tree.remove(rules)
    for name, content in zip(names, space.git.blobs(names), strict=True):
        file = rules / name.partition(":")[2]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    git = Git(rules, {**space.git.env, "GIT_WORK_TREE": str(rules)})
    asked = joined(f"./{path}" for path in paths)
    found = git.run("check-ignore", "--no-index", "--stdin", "-z", stdin=asked, allow=(0, 1))[1]
    return {path.removeprefix("./") for path in split(found)}


def bundle(space: Workspace, commit: str) -> bytes:
    """The commit as bytes to store: building it again would change its id."""
    (space.git_dir / "refs/heads/proposal").write_text(f"{commit}\n")
    return space.git.raw(
        "bundle", "create", "-q", "-", "proposal", *([f"^{space.base}"] if space.base else [])
    )


def restore(space: Workspace, data: bytes) -> None:
    if data:
        file = space.root / "proposal.bundle"
        file.write_bytes(data)
        space.git("bundle", "unbundle", str(file))


def replay(space: Workspace, commit: str, old_base: str) -> str | None:
    """The same change on the workspace's base, or None if they conflict."""
    # A stand-in child of the old base makes that the merge base, even if history was rewritten.
    moved = space.git("commit-tree", "-p", old_base, "-m", "base", f"{space.base}^{{tree}}")
    conflicts, output = space.git.run("merge-tree", "--write-tree", moved, commit, allow=(0, 1))
    if conflicts:
        return None
    return _commit(space, output.decode().split()[0], space.git("log", "-1", "--format=%B", commit))
