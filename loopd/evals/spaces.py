"""A fresh workspace for each trial.

Checking out and removing folders costs more than a quick trial does. So a small workspace keeps its
folders, and has every file in them, its .git too, written anew from memory.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from loopd.config.fixture import LINK, PLAIN, File
from loopd.evals import work
from loopd.evals.start import Start
from loopd.git import tree
from loopd.git.workspace import Workspace, workspace
from loopd.steps import setup
from loopd.steps.task import Task

SMALL_FILES = 100
SMALL_BYTES = 256 << 10
# Otherwise the index would take a file that was written anew for a changed one.
_BY_TIME_AND_SIZE = "[core]\n    checkStat = minimal\n    trustctime = false\n"


class Spaces:
    def __init__(self, start: Start, task: Task) -> None:
        self._start, self._task = start, task
        is_small = len(start.blobs) <= SMALL_FILES and start.size <= SMALL_BYTES
        self._rewrites = is_small and not task.sandbox.setup and LINK not in dict(start.blobs.values())
        self._idle: list[_Rewritable] = []

    @contextmanager
    def fresh(self) -> Iterator[Workspace]:
        start, parent = self._start, self._task.tree
        if not self._rewrites:
            with workspace(parent, start.objects, start.commit) as space:
                setup.checkout(space, start.commit, replace(self._task, prompt=""), start.git.cwd / "setups")
                made = "".join(f"/{path}\n" for path in sorted(space.provided))
                work.put(space, {".git/info/exclude": File(PLAIN, os.fsencode(made))})
                yield space
            return
        try:
            kept = self._idle.pop()
        except IndexError:
            kept = _Rewritable(Workspace(Path(tempfile.mkdtemp(dir=parent)), start.objects, start.commit))
        yield kept.space
        with suppress(OSError):
            kept.rewrite()
            self._idle.append(kept)


class _Rewritable:
    def __init__(self, space: Workspace) -> None:
        self.space = space
        space.checkout(space.base)
        with (space.tree / ".git/config").open("a") as config:
            config.write(_BY_TIME_AND_SIZE)
        paths = sorted([space.tree, *space.tree.rglob("*")])
        self._folders = {path: path.stat().st_mode for path in paths if path.is_dir()}
        self._files = [(path, path.stat(), path.read_bytes()) for path in paths if path.is_file()]

    def rewrite(self) -> None:
        for folder, mode in self._folders.items():
            if folder.is_symlink() or not folder.is_dir():
                tree.remove(folder)
                folder.mkdir()
            folder.chmod(mode)
            for path in folder.iterdir():
                if path not in self._folders:
                    tree.remove(path)
        for path, status, data in self._files:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode)
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
