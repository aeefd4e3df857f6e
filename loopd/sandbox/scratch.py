"""A step's temporary folder, and the label that its processes carry."""

import os
import resource
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from loopd import holder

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
    scratch = Scratch(Path(tempfile.gettempdir(), f"{PREFIX}1{os.urandom(6).hex()}"))
    scratch.path.mkdir(mode=0o700)
    try:
        scratch.holder.write_text(holder.me())
        yield scratch
    finally:
        scratch.remove()


def _await_exit(pid: int) -> None:
    with suppress(OSError), FileIO(os.pidfd_open(pid)) as exited:
        waiting = select.poll()
        waiting.register(exited, select.POLLIN)
        waiting.poll(2000)
