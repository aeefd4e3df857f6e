"""A step's temporary folder, and the label that its processes carry."""

import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from loopd import holder
from loopd.errors import Unavailable
from loopd.sandbox.machine import require_linux, shortages_reported

PREFIX = "loopd-step-"
# Linux ignores this limit, but hands it down through fork, exec, setsid and `env -i`. So it can hold a label.
_RLIMIT_LOCKS = 10


@dataclass(frozen=True)
class Scratch:
    path: Path

    @property
    def label(self) -> int:
        return int(self.path.name.removeprefix(PREFIX), 16)

    @property
    def holder(self) -> Path:
        return self.path / "holder"

    @property
    def boot(self) -> Path:
        return self.path / "boot"

    @property
    def container(self) -> Path:
        """Exists while the step may have a container."""
        return self.path / "container"

    def adopt(self, pid: int) -> None:
        resource.prlimit(pid, _RLIMIT_LOCKS, (self.label, resource.RLIM_INFINITY))

    def kill(self) -> None:
        """End every process that carries the label, and whatever they start meanwhile."""
        killed: set[int] = set()
        while pids := set(self._processes()) - killed:
            for pid in pids:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            for pid in pids:
                _await_exit(pid)
            killed |= pids

    def remove(self) -> None:
        try:
            shutil.rmtree(self.path)
        except (OSError, RecursionError):
            # A step may leave folders that are read-only, or nested deeper than Python recurses.
            script = 'chmod -R u+rwX "$0"; rm -rf "$0"'
            subprocess.run(["/bin/sh", "-c", script, self.path], capture_output=True)

    def _processes(self) -> Iterator[int]:
        label = self.label
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208
            with suppress(OSError):
                if resource.prlimit(pid, _RLIMIT_LOCKS)[0] == label:
                    yield pid


@contextmanager
def new_scratch() -> Iterator[Scratch]:
    """A full disk, here or in the body, raises Unavailable."""
    require_linux("Running a step")
    scratch = Scratch(_temporary_folder() / f"{PREFIX}1{os.urandom(6).hex()}")
    with shortages_reported():
        scratch.path.mkdir(mode=0o700)
        try:
            scratch.holder.write_text(holder.me())
            scratch.boot.write_text(holder.boot())
            yield scratch
        finally:
            scratch.remove()


def _temporary_folder() -> Path:
    try:
        return Path(tempfile.gettempdir())
    except FileNotFoundError as error:
        # tempfile says this when it can write to none, as on a full disk.
        raise Unavailable(f"This machine has no room for a step: {error.strerror}.") from None


def _await_exit(pid: int) -> None:
    """Not psutil's own wait, which would reap another thread's child, and sit out a zombie."""
    import psutil

    deadline = time.monotonic() + 2
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.002)
