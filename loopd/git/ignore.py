"""The new files that are no part of a worker's change."""

from collections.abc import Collection
from pathlib import PurePosixPath

from loopd.git import tree
from loopd.git.command import Git, joined, split
from loopd.git.workspace import Workspace

MAX_CACHES = 100


def caches(new: set[str], tracked: Collection[str]) -> set[str]:
    """Tools such as ruff mark their own cache folders, so few repositories list them."""
    marked = [path.removesuffix("CACHEDIR.TAG") for path in new if path.endswith("/CACHEDIR.TAG")]
    folders = tuple(each for each in marked[:MAX_CACHES] if not _holds_any(each, tracked))
    return {path for path in new if path.startswith(folders) or "/__pycache__/" in f"/{path}"}


def _holds_any(folder: str, paths: Collection[str]) -> bool:
    return any(path.startswith(folder) for path in paths)


def by_base(space: Workspace, paths: list[str]) -> set[str]:
    """The base's ignore rules decide, since the worker could write rules that hide its own files."""
    names = _rule_files(space, paths)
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


def _rule_files(space: Workspace, paths: list[str]) -> list[str]:
    """Each .gitignore of the base that lies above one of the paths, as COMMIT:PATH."""
    if not paths or not space.base:
        return []
    folders = {parent for path in paths for parent in PurePosixPath(path).parents}
    files = [str(folder / ".gitignore") for folder in folders]
    if space.commit == space.base:
        files = [file for file in files if file in space.tracked()]
    return list(space.git.sizes(f"{space.base}:{file}" for file in files))
