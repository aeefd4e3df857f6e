"""No sandbox at all: the owner's own commands, and steps under `sandbox: host`."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from threading import Event

from loopd.config.step import Sandbox
from loopd.sandbox.launch import Finished, Launch, Watch
from loopd.sandbox.process import run_process
from loopd.sandbox.scratch import new_scratch

_CANNOT_RUN = 126


def require(sandbox: Sandbox) -> None:
    """The host is always there."""


def identity(sandbox: Sandbox, program: str) -> str | None:
    """Changes when the program does. None if it is not on the PATH."""
    if not (found := shutil.which(program, path=search_path())):
        return None
    path = Path(found).resolve()
    return f"{path} {path.stat().st_ctime_ns}"


def search_path() -> str:
    """loopd's PATH without relative entries, which would find programs in the workspace."""
    return os.pathsep.join(folder for folder in os.get_exec_path() if folder.startswith("/"))


def run(launch: Launch) -> Finished:
    env = {"PATH": search_path(), **launch.env}
    tree = launch.places.tree
    return run_process(
        launch.argv,
        tree,
        env,
        launch.scratch,
        launch.timeout,
        lambda _: launch.stopped(),
        launch.limit,
        launch.watch,
    )


def run_on_host(
    command: str,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stop: Event | None = None,
    limit: int = 64 << 20,
    watch: Watch | None = None,
) -> Finished:
    """Run one of the owner's commands with exactly `env`. One that cannot start exits 126."""
    stopped = (stop or Event()).is_set
    try:
        with new_scratch() as scratch:
            argv = ["/bin/sh", "-c", command]
            return run_process(argv, cwd, env, scratch, timeout, lambda _: stopped(), limit, watch)
    except (OSError, ValueError) as error:
        return Finished(_CANNOT_RUN, stderr=f"The command could not start: {error}".encode(errors="replace"))
