"""A sandbox of Linux namespaces, with the host's own programs in it, read-only."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from loopd.config.step import Sandbox
from loopd.errors import LoopdError, Unavailable
from loopd.sandbox import host, toolchain
from loopd.sandbox.launch import MAX_PROCESSES, SEALED, Finished, Launch
from loopd.sandbox.machine import names_a_shortage
from loopd.sandbox.process import run_process
from loopd.text import one_line

_USER = 1000
_SEAL = (
    *("--unshare-all", "--unshare-user", "--uid", str(_USER), "--gid", str(_USER), "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--hostname", "localhost", "--proc", "/proc", "--dev", "/dev"),
)
_WEIGH_EVERY = 0.5
_working: set[str] = set()

identity = host.identity


def require(sandbox: Sandbox) -> None:
    if not (bwrap := _bwrap()):
        fix = "Install it (apt install bubblewrap), or choose another sandbox."
        raise LoopdError(f"bubblewrap is not installed. {fix}")
    if bwrap in _working:
        return
    argv = [bwrap, *_SEAL, *_system(), "--size", "4096", "--tmpfs", "/dev/shm", "/bin/sh", "-c", ":"]
    tried = subprocess.run(argv, env={}, capture_output=True)
    if tried.returncode:
        raise _not_started(tried.stderr)
    _working.add(bwrap)


def run(launch: Launch) -> Finished:
    scales = _Scales(launch.memory)
    finished = run_process(
        [_bwrap(), *_SEAL, *_system(), *_view(launch), *launch.argv],
        launch.scratch.path,  # Not the tree, whose path on the host would show inside as $PWD.
        {"PATH": host.search_path(), **launch.env},
        launch.scratch,
        launch.timeout,
        lambda pid: launch.stopped() or scales.tipped_by(pid),
        launch.limit,
        launch.watch,
    )
    if finished.exit_code == 1 and finished.stderr.startswith(b"bwrap: "):
        raise _not_started(finished.stderr)
    return replace(finished, exhausted=scales.tipped)


def _not_started(stderr: bytes) -> LoopdError:
    said = one_line(stderr.decode(errors="replace"))
    if names_a_shortage(said):
        return Unavailable(f"The sandbox did not start: {said}")
    needs = "It needs version 0.7 or later, and a system that lets this account make user namespaces."
    return LoopdError(f"bubblewrap does not work here ({said}). {needs}")


def _bwrap() -> str:
    return shutil.which("bwrap", path=host.search_path()) or ""


def _system() -> Iterator[str]:
    for path in toolchain.SYSTEM:
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), str(path))
        else:
            yield from ("--ro-bind-try", str(path), str(path))


def _view(launch: Launch) -> Iterator[str]:
    for source, target, read_only in launch.mounts(_USER, _USER):
        yield from ("--ro-bind" if read_only else "--bind", str(source), str(target))
    for path in toolchain.hidden(launch.places.tree):
        yield from ("--tmpfs", str(path), "--remount-ro", str(path))
    for path in toolchain.visible(launch.places.tree):
        if not path.is_relative_to(SEALED.tree):
            yield from ("--ro-bind-try", str(path), str(path))
    yield from ("--size", str(launch.memory), "--tmpfs", "/dev/shm")
    yield from ("--remount-ro", "/dev", "--remount-ro", "/")
    yield from ["--share-net"] if "open" in launch.sandbox.network else []
    yield from ("--chdir", str(SEALED.tree), "--")
    if prlimit := shutil.which("prlimit", path="/usr/bin:/bin"):
        yield from (prlimit, f"--nproc={MAX_PROCESSES}", "--")


class _Scales:
    """An ordinary account has no control group to give a step, so its processes are weighed as they run."""

    def __init__(self, memory: int) -> None:
        self.tipped = False
        self._memory = memory
        self._due = time.monotonic() + _WEIGH_EVERY

    def tipped_by(self, pid: int) -> bool:
        if time.monotonic() >= self._due:
            sizes = list(_sizes(pid))
            self.tipped = sum(sizes) > self._memory or len(sizes) > MAX_PROCESSES
            self._due = time.monotonic() + _WEIGH_EVERY
        return self.tipped


def _sizes(pid: int) -> Iterator[int]:
    import psutil

    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                memory = process.memory_info()
                yield memory.rss - memory.shared
