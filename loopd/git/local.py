"""A person's own repository, read without writing to it or running its hooks and filters."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from loopd.errors import LoopdError
from loopd.git import history
from loopd.git.command import Git, GitError, split

# The settings that decide what counts as changed. None of them names a command.
_SETTINGS = r"^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile)$"


@dataclass(frozen=True)
class Local:
    theirs: Git
    """For looking up names and settings only."""
    git: Git
    """A throwaway repository that borrows their objects."""
    top: Path | None
    """The working tree; None in a bare repository."""

    def tree(self, revision: str) -> str:
        if found := self._find(revision):
            return found
        raise LoopdError(f"There is no commit named {revision}. In a shallow clone, fetch it first.")

    def head(self) -> str:
        """Before the first commit, the empty tree."""
        return self._find("HEAD") or self.git("mktree")

    def _find(self, revision: str) -> str:
        args = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")
        return self.theirs.run(*args, allow=(0, 1, 128))[1].decode().strip()

    def between(self, revisions: str) -> tuple[str, str]:
        """The trees of BASE..HEAD. What the base gained since the two parted is not HEAD's doing."""
        base, dots, head = revisions.replace("...", "..").partition("..")
        if not dots:
            raise LoopdError(f"Give a range: {base}..HEAD for all since, or {base}^..{base} for one commit.")
        names = base or "HEAD", head or "HEAD"
        trees = [self.tree(name) for name in names]
        fork = self.theirs.run("merge-base", "--end-of-options", *names, allow=(0, 1, 128))[1].decode()
        return self.tree(fork.strip()) if fork else trees[0], trees[1]

    def commits(self, revisions: str) -> list[str]:
        """Those of BASE..HEAD. A range between trees has none."""
        ends = []
        for name in revisions.replace("...", "..").split("..", 1):
            args = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name or 'HEAD'}^{{commit}}")
            ends.append(self.theirs.run(*args, allow=(0, 1, 128))[1].decode().strip())
        base, head = ends
        if (shallow := _path(self.theirs, "shallow")).is_file():
            shutil.copy2(shallow, self.git.cwd)
        return history.commits(self.git, head, base) if head else []

    def names(self) -> list[str]:
        """What a policy may call this repository: its folder, and the URL of its origin."""
        origin = self.theirs.run("config", "--get", "remote.origin.url", allow=(0, 1))[1]
        return [str(self.top or self.theirs.cwd), os.fsdecode(origin).strip()]

    def uncommitted(self, *, staged: bool) -> str:
        """The tree that would be committed: what is staged, or else every file that is not ignored."""
        if not self.top:
            raise LoopdError("A bare repository has no uncommitted work. Give a range, or --all.")
        index, exclude = _path(self.theirs, "index"), _path(self.theirs, "info/exclude")
        own = self.git.cwd
        (own / "info").mkdir(exist_ok=True)
        shared = {each: each.name for each in index.parent.glob("sharedindex.*")}
        for source, name in {index: "index", exclude: "info/exclude", **shared}.items():
            if source.is_file():
                shutil.copy2(source, own / name)
        if not staged:
            rows = split(self.theirs.run("config", "-z", "--get-regexp", _SETTINGS, allow=(0, 1))[1])
            settings = [word for row in rows for word in ("-c", row.replace("\n", "=", 1))]
            work = Git(self.top, {**_home(), "GIT_DIR": str(own), "GIT_WORK_TREE": str(self.top)})
            work(*settings, "add", "--all")
        return self.git("write-tree", "--missing-ok")

    def files_at(self, path: Path) -> list[str]:
        """The files in a folder, or else the one path, which need not exist yet."""
        if not self.top or not path.resolve().is_relative_to(self.top):
            raise LoopdError(f"{path} is outside the working tree. Name its repository with --repo.")
        name = str(path.resolve().relative_to(self.top))
        listing = ("ls-files", "-z", "--full-name", "-co", "--exclude-standard", "--", f":(literal){path}")
        return split(self.theirs.raw("-c", "core.fsmonitor=false", *listing)) or [name]

    @contextmanager
    def copy(self, tree: str) -> Iterator[Path]:
        """A throwaway checkout, for a command to run in."""
        from loopd.git.checkouts import workspace

        commit = self.git("-c", "user.name=loopd", "-c", "user.email=loopd@localhost", "commit-tree", tree)
        with workspace(self.git.cwd / "copies", _path(self.theirs, "objects"), commit) as space:
            loose = shutil.ignore_patterns("info")
            shutil.copytree(
                self.git.cwd / "objects", space.git_dir / "objects", ignore=loose, dirs_exist_ok=True
            )
            space.checkout(commit)
            yield space.tree


@contextmanager
def local(folder: Path, index: str | None = None) -> Iterator[Local]:
    """`index` is the one that git gives to a hook, which `git commit -a` keeps apart from the usual one."""
    env = {**_home(), "GIT_CONFIG_NOSYSTEM": "0", "GIT_CONFIG_GLOBAL": _global_config()}
    theirs = Git(folder, env | ({"GIT_INDEX_FILE": index} if index else {}))
    try:
        in_tree, hashing = theirs("rev-parse", "--is-inside-work-tree", "--show-object-format").split()
    except GitError as error:
        raise LoopdError(f"Cannot read a repository at {folder}; name one with --repo. {error}") from None
    with TemporaryDirectory(prefix="loopd-check-") as scratch:
        git = Git(Path(scratch), {"GIT_DIR": scratch})
        git("init", "--quiet", "--bare", "--template=", f"--object-format={hashing}")
        (git.cwd / "objects/info/alternates").write_bytes(bytes(_path(theirs, "objects")) + b"\n")
        yield Local(theirs, git, Path(theirs("rev-parse", "--show-toplevel")) if in_tree == "true" else None)


def _path(git: Git, name: str) -> Path:
    return Path(git("rev-parse", "--path-format=absolute", "--git-path", name))


def _home() -> dict[str, str]:
    return {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}


def _global_config() -> str:
    home = Path(os.environ.get("HOME", os.devnull))
    places = [home / ".gitconfig", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git/config")]
    return os.environ.get("GIT_CONFIG_GLOBAL") or str(next(filter(os.path.isfile, places), os.devnull))
