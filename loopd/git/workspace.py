"""A disposable checkout. The agent's `.git` is a copy to play with; loopd uses a git directory of its own."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from loopd.git import directory, mirror, tree
from loopd.git.command import Git, split
from loopd.locks import locked

_GIT_FOLDERS = ("info", "objects", "objects/info", "objects/pack", "refs", "refs/heads", "refs/tags")
_IN_EVERY_WORKSPACE = {
    *("tree", "git", "tree/.git"),
    *(f"git/{name}" for name in _GIT_FOLDERS),
    *(f"tree/.git/{name}" for name in _GIT_FOLDERS),
}


class Workspace:
    def __init__(self, root: Path, objects: Path | None, base: str) -> None:
        self.root = root
        self.objects = objects
        self.base = base
        self.tree = root / "tree"
        self.git_dir = root / "git"
        self.git = Git(self.tree, {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.tree)})
        self.commit: str | None = None
        """What was checked out last. Empty, like `base`, where there is no repository."""
        self.provided: set[str] = set()
        """Paths that `setup` made, which no proposal holds."""
        self._tracked: dict[str, str] | None = None
        self.tree.mkdir(exist_ok=True)
        directory.create(self.git_dir, base, bare=False)
        if objects:
            self.git = replace(self.git, on_failure=partial(mirror.unseal, objects.parent))
            (self.git_dir / "objects/info/alternates").write_text(f"{objects}\n")
            self._copy_from_source("shallow", self.git_dir)

    @property
    def base_tree(self) -> str:
        return self.base or directory.empty_tree(self.base)

    def checkout(self, commit: str) -> None:
        """Make the tree hold exactly this commit, whatever was done to it since the last time."""
        if self.commit is not None:
            self._remove_untracked()
        if commit or self.commit:
            self.git("read-tree", "--reset", "-u", commit or self.base_tree)
        if commit != self.commit:
            self.commit = commit
            self._tracked = None
        self.renew_git()

    def tracked(self) -> dict[str, str]:
        """The mode of each path in the last checkout."""
        if self._tracked is None:
            rows = split(self.git.raw("ls-files", "--stage", "-z")) if self.commit else []
            self._tracked = {row.partition("\t")[2]: row[:6] for row in rows}
        return self._tracked

    def know_tracked(self, modes: dict[str, str]) -> None:
        """Spares `tracked` its git process, for a caller that checks out one commit many times."""
        self._tracked = modes

    def walk(self) -> tree.Listing:
        if self.tree.is_symlink() or not self.tree.is_dir():
            tree.remove(self.tree)
            self.tree.mkdir()
        return tree.walk(self.tree, skip={".git", *self.provided})

    def _remove_untracked(self) -> None:
        listing = self.walk()
        # Git minds only the executable bit, and a check might pass over a file that it cannot read.
        locked_up = {
            path for path in listing.files if os.lstat(f"{self.tree}/{path}").st_mode & 0o600 != 0o600
        }
        extra = listing.files - self.tracked().keys() | locked_up
        for path in [*extra, *listing.repositories, *listing.unusable]:
            tree.remove(self.tree / path)
        for path in self.provided:
            if self.is_inside(path):
                tree.remove(self.tree / path)
        for folder in reversed(listing.folders):
            with suppress(OSError):
                (self.tree / folder).rmdir()

    def is_inside(self, path: str) -> bool:
        """Whether every folder on the way to `path` is a real one, not a symlink."""
        folders = [self.tree / parent for parent in reversed(Path(path).parents)]
        return all(not folder.is_symlink() and folder.is_dir() for folder in folders)

    def renew_git(self) -> None:
        """Give the tree a new `.git`, at the last checkout, that shares no file with the mirror."""
        throwaway = self.tree / ".git"
        mode = self.root.stat().st_mode
        if os.path.lexists(throwaway) and throwaway.lstat().st_mode == mode:
            tree.clear(throwaway, _GIT_FOLDERS, mode)
        else:
            tree.remove(throwaway)
        directory.create(throwaway, self.base, bare=False, head="ref: refs/heads/work")
        if self.objects:
            with locked(self.objects, shared=True):
                shutil.copytree(self.objects, throwaway / "objects", dirs_exist_ok=True)
                for name in ("shallow", "refs/tags"):
                    self._copy_from_source(name, throwaway)
            (throwaway / "refs/heads/base").write_text(f"{self.base}\n")
        if self.commit:
            own = shutil.ignore_patterns("info")
            shutil.copytree(self.git_dir / "objects", throwaway / "objects", ignore=own, dirs_exist_ok=True)
            shutil.copy2(self.git_dir / "index", throwaway / "index")
            (throwaway / "refs/heads/work").write_text(f"{self.commit}\n")

    def _copy_from_source(self, name: str, git_dir: Path) -> None:
        assert self.objects
        source = self.objects.parent / name
        if source.is_dir():
            shutil.copytree(source, git_dir / name, dirs_exist_ok=True)
        elif source.exists():
            shutil.copyfile(source, git_dir / name)


@contextmanager
def workspace(
    parent: Path, objects: Path | None = None, base: str = "", *, keep_folders: bool = False
) -> Iterator[Workspace]:
    """A workspace in the first free numbered folder. Paths recur, so a virtual environment can be reused.

    `keep_folders` leaves the empty folders that every workspace has to the next one. On a busy disk,
    removing them takes longer than all else in a quick trial.
    """
    empty = _remove_contents if keep_folders else _empty
    with ExitStack() as stack:
        for number in itertools.count():
            root = parent.resolve() / str(number)
            root.mkdir(parents=True, exist_ok=True)
            with suppress(BlockingIOError):
                stack.enter_context(locked(root, wait=False))
                break
        empty(root)
        stack.callback(empty, root)
        yield Workspace(root, objects, base)


def clear_abandoned(parent: Path) -> None:
    for root in parent.glob("*"):
        with suppress(BlockingIOError), locked(root, wait=False):
            _empty(root)


def _remove_contents(root: Path) -> None:
    tree.clear(root, _IN_EVERY_WORKSPACE, root.stat().st_mode)


def _empty(root: Path) -> None:
    for path in list(root.iterdir()) if root.exists() else ():
        tree.remove(path)
