"""A sandbox's `setup` commands: run once on the base commit, and what they made laid into each checkout."""

import json
import subprocess
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from loopd.config.step import Step
from loopd.errors import LoopdError, Unavailable
from loopd.git import tree
from loopd.git.workspace import Workspace
from loopd.locks import locked
from loopd.steps.run import run_setup
from loopd.steps.task import Task
from loopd.text import clip, digest

KEPT = 8


def checkout(space: Workspace, commit: str, task: Task, cache: Path) -> None:
    """Check out a commit, with an untouched copy of what `task.sandbox.setup` makes."""
    if not task.sandbox.setup:
        space.checkout(commit)
        return
    # What is built on the host holds its own absolute path; a sandbox's path is always the same.
    place = str(space.tree) if task.sandbox.kind == "host" else ""
    entry = cache / digest(f"{space.base} {task.sandbox.model_dump_json()} {place}")[:24]
    entry.mkdir(parents=True, exist_ok=True)
    entry.touch()
    with locked(entry):
        if not (entry / "made.json").exists():
            _build(space, task, entry)
    with locked(entry, shared=True):
        space.checkout(commit)
        space.provided = set(json.loads((entry / "made.json").read_text()))
        _copy([path for path in space.provided if _is_free(space, path)], entry / "files", space.tree)
    _evict(cache)


def _build(space: Workspace, task: Task, entry: Path) -> None:
    space.checkout(space.base)
    space.provided = set()
    for command in task.sandbox.setup:
        result = run_setup(replace(task, step=Step(run=command), tree=space.tree))
        if result.outcome != "done" or result.exit_code:
            cause = (
                result.detail or f"it exited {result.exit_code}.\n{clip(result.stdout + result.stderr, 2000)}"
            )
            raise LoopdError(f"setup failed at `{command}`: {cause}")
    made = _made(space)
    tree.remove(entry / "files")
    (entry / "files").mkdir()
    _copy(made, space.tree, entry / "files")
    partial = entry / uuid.uuid4().hex
    partial.write_text(json.dumps(made))
    partial.rename(entry / "made.json")


def _made(space: Workspace) -> list[str]:
    """New files, and new folders as a whole."""
    tracked = space.tracked()
    known = {str(parent) for path in tracked for parent in PurePosixPath(path).parents} | {"."}
    listing = space.walk()
    new = {*listing.files, *listing.folders} - tracked.keys() - known
    return sorted(path for path in new if (path.rpartition("/")[0] or ".") in known)


def _is_free(space: Workspace, path: str) -> bool:
    return space.is_inside(path) and not (space.tree / path).is_symlink() and not (space.tree / path).exists()


def _copy(paths: list[str], source: Path, target: Path) -> None:
    for start in range(0, len(paths), 500):
        batch = paths[start : start + 500]
        command = ["cp", "-a", "--reflink=auto", "--parents", "-t", str(target), "--", *batch]
        done = subprocess.run(command, cwd=source, capture_output=True, errors="replace", check=False)
        if done.returncode:
            raise Unavailable(f"Cannot copy what setup made: {clip(done.stderr, 500)}")


def _evict(cache: Path) -> None:
    with suppress(FileNotFoundError):
        for entry in sorted(cache.iterdir(), key=lambda path: path.stat().st_mtime)[:-KEPT]:
            with suppress(BlockingIOError), locked(entry, wait=False):
                (entry / "made.json").unlink(missing_ok=True)
                tree.remove(entry)
