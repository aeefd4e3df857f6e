"""A disposable checkout. The agent's `.git` is a copy to play with; loopd uses a git directory of its own."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from loopd.errors import Refused
from loopd.git import agents_git, attributes, directory, files, lfs, mirror, submodules, touched, tree
from loopd.git.command import Git, joined, split
from loopd.git.remote import Remote

KEPT_FROM_FILES = 500
KEPT_FROM_BYTES = 10 << 20

Waiting = Callable[[], AbstractContextManager[None]]


class Workspace:
    def __init__(self, root: Path, objects: Path | None, base: str, folder: Path | None = None) -> None:
        self.root = root
        self.objects = objects
        self.base = base
        self.tree = folder or root / "tree"
        self.git_dir = root / "git"
        self.git = Git(self.tree, {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.tree)})
        self.commit: str | None = None
        """What was checked out last. Empty, like `base`, where there is no repository."""
        self.provided: set[str] = set()
        """Paths that `setup` made, which no proposal holds."""
        self.remote: Remote | None = None
        """With one, a checkout has the base's line endings, submodules and LFS files."""
        self.waiting_on_remote: Waiting = nullcontext
        """Entered while those are fetched."""
        self.submodules: dict[str, Workspace] = {}
        self.unfetched: dict[str, str] = {}
        """Why each of the other submodules was left empty."""
        self.large_files: dict[str, lfs.Pointer] = {}
        self.stamps: dict[str, tuple[int, int] | None] = {}
        """Of the files that `setup` put into an empty submodule."""
        self._trusted = base
        """The commit whose URLs may be followed."""
        self._depth = 0
        self._attributes = directory.NO_ATTRIBUTES
        self._has_attributes = False
        self._has_submodules = False
        self._tracked: dict[str, str] | None = None
        self.has_used_its_tree = False
        self._spare: Spare | None = None
        self._packs: agents_git.Copies = {}
        self._clean_at = 0
        """When the last checkout ended."""
        self.tree.mkdir(exist_ok=True)
        directory.create(self.git_dir, base, bare=False)
        if objects:
            self.git = replace(self.git, on_failure=partial(mirror.unseal, objects.parent))
            (self.git_dir / "objects/info/alternates").write_text(f"{objects}\n")
            agents_git.copy_from_mirror(objects, "shallow", self.git_dir)

    @property
    def base_tree(self) -> str:
        return self.base or directory.empty_tree(self.base)

    def checkout(self, commit: str) -> None:
        """Make the tree hold exactly this commit, whatever was done to it since the last time."""
        self.has_used_its_tree = True
        wanted = self._prepare(commit)
        if not self._make_ready_for(commit) and (commit or self.commit):
            self.git("read-tree", "--reset", "-u", commit or self.base_tree)
        if commit != self.commit:
            self.commit = commit
            self._tracked = None
        self.stamps = {}
        self._lay_out_submodules(wanted)
        if self.remote and self._has_attributes and lfs.is_installed():
            pointers = lfs.pointers(self.git, commit)
            self.large_files = {path: pointers[path] for path in pointers if self._is_file(path)}
            with self.waiting_on_remote():
                lfs.lay_out(self.git, self.remote, self._trusted, self.large_files)
        self._renew_own_git()
        self._clean_at = touched.moment(self.root)

    def _make_ready_for(self, commit: str) -> bool:
        """Leave only what was last checked out. True if that is all of this commit."""
        if self.commit is not None:
            return not self._undo_steps() and commit == self.commit
        if self._spare is None:
            return False
        # Files that are the same in both commits would keep their old line endings.
        if self._spare.attributes != self._attributes.hex():
            tree.clear(self.tree)
            return False
        return commit == self._spare.commit

    def _prepare(self, commit: str) -> dict[str, submodules.Submodule]:
        """Gives the commit's submodules. Any other is then left for plain files."""
        if not self.remote:
            return {}
        if self.commit is None:
            paths = files.paths(self.git, self.base)
            self._has_submodules = ".gitmodules" in paths
            self._has_attributes = any(path.endswith(attributes.FILE) for path in paths)
            self._attributes += attributes.line_endings(self.git, self.base, paths)
            (self.git_dir / "info/attributes").write_bytes(self._attributes)
        if not self._has_submodules:
            return {}
        wanted = submodules.of(self.git, commit, self._trusted)
        self.submodules = {
            path: inner
            for path, inner in self.intact_submodules().items()
            if path in wanted and wanted[path].commit == inner.base
        }
        return wanted

    def _lay_out_submodules(self, wanted: dict[str, submodules.Submodule]) -> None:
        self.unfetched = {path: why for path, why in self.unfetched.items() if path in wanted}
        for path, submodule in wanted.items():
            if path not in self.submodules and path not in self.unfetched:
                self._add_submodule(path, submodule)
        for inner in self.submodules.values():
            inner.checkout(inner.base)

    def _add_submodule(self, path: str, submodule: submodules.Submodule) -> None:
        assert self.remote
        try:
            with self.waiting_on_remote():
                remote = submodules.fetch(self.remote, submodule, self._depth + 1)
        except Refused as error:  # `setup` may be let in where the host is not.
            self.unfetched[path] = str(error)
            return
        if not self.is_folder(path):
            return
        root = Path(tempfile.mkdtemp(prefix="submodule-", dir=self.root))
        inner = Workspace(root, remote.objects, submodule.commit, self.tree / path)
        inner.remote = remote
        inner.waiting_on_remote = self.waiting_on_remote
        inner._trusted = submodule.trusted
        inner._depth = self._depth + 1
        self.submodules[path] = inner

    def intact_submodules(self) -> dict[str, "Workspace"]:
        """Those whose folder is still one."""
        return {path: inner for path, inner in self.submodules.items() if self.is_folder(path)}

    def remove_submodules_git(self) -> None:
        """Git would run what such a repository has in its configuration."""
        for inner in self.intact_submodules().values():
            tree.open_up(inner.tree)
            tree.remove(inner.tree / ".git")

    def provide(self, paths: Iterable[str]) -> None:
        """Take note of what `setup` made, once that is in the tree."""
        self.provided = set(paths)
        self.stamps = {}
        for path in self.submodule_paths():
            prefix = f"{path}/"
            inside = [each.removeprefix(prefix) for each in self.provided if each.startswith(prefix)]
            if path in self.submodules:
                self.submodules[path].provide(inside)
            elif inside and self.is_folder(path):
                for file in tree.walk(self.tree / path).files:
                    self.stamps[prefix + file] = tree.stamp(self.tree / path / file)

    def submodule_paths(self) -> list[str]:
        return [path for path, mode in self.tracked().items() if mode == submodules.MODE]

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
        return tree.walk(self.tree, skip={".git", *self.provided, *self.intact_submodules()})

    def _undo_steps(self) -> bool:
        """False if there was nothing to undo."""
        listing = self.walk()
        self.remove_submodules_git()
        for path in self.provided:
            if self.is_inside(path):
                tree.remove(self.tree / path)
        # If the clock has gone back, anything may have been touched.
        start = self._clean_at if touched.moment(self.root) >= self._clean_at else 0
        return touched.undo(self.tree, listing, set(self.tracked()), start, self.root.stat().st_mode)

    def is_inside(self, path: str) -> bool:
        """Whether every folder on the way to `path` is a real one, not a symlink."""
        folders = [self.tree / parent for parent in reversed(Path(path).parents)]
        return all(not folder.is_symlink() and folder.is_dir() for folder in folders)

    def _is_file(self, path: str) -> bool:
        return self.is_inside(path) and not (self.tree / path).is_symlink()

    def is_folder(self, path: str) -> bool:
        return not self.tree.is_symlink() and self.is_inside(f"{path}/any")

    def renew_git(self) -> None:
        """Give the tree a new `.git`, at the last checkout, that shares no file with the mirror."""
        for inner in self.intact_submodules().values():
            inner.renew_git()
        self._renew_own_git()

    def _renew_own_git(self) -> None:
        throwaway = self.tree / ".git"
        self._packs = agents_git.clear(throwaway, self.root.stat().st_mode, self._packs, self.objects)
        directory.create(
            throwaway, self.base, bare=False, head="ref: refs/heads/work", attributes=self._attributes
        )
        if self.objects:
            self._packs = agents_git.copy_history(throwaway, self.objects, self._packs)
            (throwaway / "refs/heads/base").write_text(f"{self.base}\n")
        if self.commit:
            own = shutil.ignore_patterns("info")
            shutil.copytree(self.git_dir / "objects", throwaway / "objects", ignore=own, dirs_exist_ok=True)
            shutil.copy2(self.git_dir / "index", throwaway / "index")
            (throwaway / "refs/heads/work").write_text(f"{self.commit}\n")
        if self.large_files:
            # With no filter, the agent's git would take each for changed.
            theirs = self.git.with_env(GIT_INDEX_FILE=str(throwaway / "index"))
            command = ("update-index", "--assume-unchanged", "-z", "--stdin")
            theirs(*command, stdin=joined(self.large_files))

    def is_worth_keeping(self) -> bool:
        """For the next job on this repository. A small one is checked out again as quickly."""
        if self.commit is None or self.objects is None or self._has_submodules or self.large_files:
            return False
        history = sum(path.stat().st_size for path in self.objects.glob("pack/*.pack"))
        return len(self.tracked()) >= KEPT_FROM_FILES or history >= KEPT_FROM_BYTES

    def leave(self) -> "Spare":
        """Strip it of all that this job brought, down to a plain checkout of the base."""
        # The checkout would copy the job's commits into the tree's `.git`.
        tree.clear(self.git_dir / "objects", {"info"}, self.root.stat().st_mode, {"info/alternates"})
        self.checkout(self.base)
        self.tidy()
        return Spare(self.base, self._attributes.hex(), self._packs)

    def tidy(self) -> None:
        """Remove all but the tree and its index."""
        tree.clear(self.git_dir, files={"index"})
        for path in list(self.root.iterdir()):
            if path not in (self.tree, self.git_dir):
                tree.remove(path)

    def take_over(self, spare: "Spare") -> None:
        self._spare = spare
        self._packs = spare.packs


@dataclass(frozen=True)
class Spare:
    """A checkout that an earlier job left for the next."""

    commit: str
    attributes: str
    packs: agents_git.Copies
