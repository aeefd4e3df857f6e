"""A sandbox's `setup` commands.

They run once on the base commit, and what they made is laid into each checkout.
For a proposal that changes what they install, they run again.
"""

import json
import os
import subprocess
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from loopd.config.step import Step
from loopd.errors import LoopdError, Refused, Unavailable
from loopd.git import tree
from loopd.git.workspace import Workspace
from loopd.locks import locked
from loopd.steps.run import run_setup, run_step
from loopd.steps.task import Result, Task
from loopd.text import clip, digest, one_line, secret_values

KEPT = 8
_FILES = "files"
_MANIFEST = "made.json"
"""Written last, so a cache entry that has it is whole."""
_PATHS_A_COPY = 500


class SetupFailed(Unavailable):
    """One of the commands failed or timed out, as when a registry is down."""


def checkout(space: Workspace, commit: str, task: Task, cache: Path) -> None:
    """Check out a commit, with an untouched copy of what `task.sandbox.setup` makes."""
    space.checkout(commit)
    if task.sandbox.setup:
        entry = cache / _cache_key(space, task)
        _provide(space, commit, entry, lambda: _build(space, space.base, task, entry, run_setup))
        _evict(cache)
    _require_submodules(space)


def checkout_with_own(space: Workspace, commit: str, task: Task, key: str) -> None:
    """Check out a commit, with what `setup` makes of that very commit.

    That runs code which nobody has read. So it gets what a worker gets, and its result
    stays in this workspace, where commits with the same `key` share it.
    """
    space.checkout(commit)
    entry = space.root / "setups" / digest(key)[:24]
    task = replace(task, with_services=False)
    _provide(space, commit, entry, lambda: _build(space, commit, task, entry, run_step))


def _provide(space: Workspace, commit: str, entry: Path, build: Callable[[], None]) -> None:
    entry.mkdir(parents=True, exist_ok=True)
    entry.touch()
    with locked(entry):
        if not (entry / _MANIFEST).exists():
            build()
            space.checkout(commit)
    with locked(entry, shared=True):
        made = json.loads((entry / _MANIFEST).read_text())
        free = [path for path in made if _is_free(space, path)]
        _copy(free, entry / _FILES, space.tree)
        space.provide(made)


def _require_submodules(space: Workspace) -> None:
    """A check that passes without them proves little."""
    for path, cause in space.unfetched.items():
        if not any(each.startswith(f"{path}/") for each in space.provided):
            raise Refused(
                f"The submodule {path} is empty. {cause} Let loopd read it, fetch it in "
                "sandbox.setup, or give it `update = none` in .gitmodules."
            )
    for inner in space.submodules.values():
        _require_submodules(inner)


def _cache_key(space: Workspace, task: Task) -> str:
    # What is built on the host holds its own absolute path. A sandbox's never changes.
    place = "" if task.is_sealed else str(space.tree)
    inputs = [space.base, task.sandbox.model_dump_json(), place, sorted(space.unfetched)]
    return digest(repr(inputs))[:24]


def _build(space: Workspace, commit: str, task: Task, entry: Path, run: Callable[[Task], Result]) -> None:
    if space.commit != commit:
        space.checkout(commit)
    space.provide([])
    for command in task.sandbox.setup:
        result = run(replace(task, step=Step(run=command), tree=space.tree))
        if result.outcome != "done" or result.exit_code:
            printed = clip(result.stdout + result.stderr, 2000)
            cause = result.detail or f"it exited {result.exit_code}.\n{printed}"
            message = f"setup failed at `{command}`: {cause}"
            if result.outcome == "error":
                raise LoopdError(message)
            if result.outcome in ("done", "timed-out"):
                raise SetupFailed(message)
            raise Unavailable(message)
    made = _made(space)
    tree.remove(entry / _FILES)
    (entry / _FILES).mkdir()
    _copy(made, space.tree, entry / _FILES)
    _refuse_secrets(task, entry / _FILES)
    draft = entry / uuid.uuid4().hex
    draft.write_text(json.dumps(made))
    draft.rename(entry / _MANIFEST)


def _refuse_secrets(task: Task, files: Path) -> None:
    """What `setup` makes is shown to every step."""
    for name in sorted(set(task.sandbox.setup_env) - set(task.sandbox.env)):
        # Of a secret with several lines, such as a key, the longest stands for the whole.
        lines = [max(each.splitlines(), key=len) for each in secret_values([name], only_passed=True)]
        command = ["grep", "-rlF", "-f", "-", "."]
        found = subprocess.run(command, cwd=files, input=os.fsencode("\n".join(lines)), capture_output=True)
        if found.stdout:
            tree.remove(files)
            path = one_line(os.fsdecode(found.stdout.splitlines()[0]).removeprefix("./"))
            fix = "Have it write that file in $HOME, or remove it at the end."
            raise LoopdError(
                f"setup left a secret of {name} in {path}, where every step could read it. {fix}"
            )


def _made(space: Workspace) -> list[str]:
    """New files, and new folders as a whole."""
    tracked = space.tracked()
    known = {".", *space.submodule_paths()}
    for path in tracked:
        known.update(str(parent) for parent in PurePosixPath(path).parents)
    submodules = tuple(f"{path}/" for path in space.submodule_paths())
    listing = space.walk()
    new = {*listing.files, *listing.folders} - tracked.keys() - known
    made = [path for path in new if str(PurePosixPath(path).parent) in known]
    for folder, inner in space.intact_submodules().items():
        made += [f"{folder}/{path}" for path in _made(inner)]
    # A submodule's .git that is a file points into the top one, which is thrown away.
    for path in listing.repositories:
        file = space.tree / path
        if file.is_file() and path.startswith(submodules):
            file.unlink()
    return sorted(made)


def _is_free(space: Workspace, path: str) -> bool:
    target = space.tree / path
    return space.is_inside(path) and not target.is_symlink() and not target.exists()


def _copy(paths: list[str], source: Path, target: Path) -> None:
    command = ["cp", "-a", "--reflink=auto", "--parents", "-t", str(target), "--"]
    for start in range(0, len(paths), _PATHS_A_COPY):
        done = subprocess.run(
            command + paths[start : start + _PATHS_A_COPY],
            cwd=source,
            capture_output=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            raise Unavailable(f"Cannot copy what setup made: {clip(done.stderr, 500)}")


def _evict(cache: Path) -> None:
    with suppress(FileNotFoundError):
        oldest_first = sorted(cache.iterdir(), key=lambda path: path.stat().st_mtime)
        for entry in oldest_first[:-KEPT]:
            with suppress(BlockingIOError), locked(entry, wait=False):
                (entry / _MANIFEST).unlink(missing_ok=True)
                tree.remove(entry)
