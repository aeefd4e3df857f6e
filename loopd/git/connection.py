"""Running a git command that talks to a remote, and hanging up once the remote falls silent."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import NamedTuple

from loopd.errors import Unavailable, service_at
from loopd.git.command import Git

MAX_SILENCE = 30.0
MAX_STANDSTILL = 900.0
"""For a remote that keeps the line alive and gets nowhere, as while a hook of its own hangs."""
LOOK_EVERY = 1.0
BUSY = 0.5
"""This much processor time shows that git is working, as it does on a large download, and not waiting."""


class Answer(NamedTuple):
    succeeded: bool
    stdout: str
    stderr: str


def talk(git: Git, *args: str, url: str, stop: Event | None = None) -> Answer:
    """A transfer must be given --progress, which is how it shows that it moves."""
    # Files and not pipes: their sizes can be watched, and an ssh that lingers cannot hold them up.
    with TemporaryDirectory(prefix="loopd-git-") as scratch:
        folder = Path(scratch)
        traced = git.with_env(GIT_TRACE_PACKET=str(folder / "packets"), GIT_LFS_PROGRESS=str(folder / "lfs"))
        with (folder / "stdout").open("wb") as stdout, (folder / "stderr").open("wb") as stderr:
            process = traced.start(*args, stdin=DEVNULL, stdout=stdout, stderr=stderr)
        watch = _Watch(process.pid, folder, git.cwd / "objects/pack", stop or Event())
        ended = Event()
        watcher = Thread(target=watch.until, args=[ended])
        watcher.start()
        try:
            process.wait()
        except BaseException:
            watch.hang_up("was left")
            raise
        finally:
            ended.set()
            watcher.join()
        if process.returncode and watch.complaint:
            raise Unavailable(f"{url} {watch.complaint}.", service=service_at(url))
        said = (folder / "stderr").read_bytes().decode(errors="replace")
        return Answer(process.returncode == 0, os.fsdecode((folder / "stdout").read_bytes()), said)


@dataclass
class _Watch:
    group: int
    folder: Path
    downloads: Path
    stop: Event
    complaint: str = ""

    def until(self, ended: Event) -> None:
        last_heard = last_moved = time.monotonic()
        packets = output = 0
        worked = 0.0
        while not ended.wait(LOOK_EVERY):
            now = time.monotonic()
            if (size := _size(self.folder / "packets")) != packets:
                packets = size
                last_heard = now
            if (
                size := _size(self.folder / "stderr", self.folder / "lfs", *self.downloads.glob("*"))
            ) != output:
                output = size
                last_heard = last_moved = now
            if abs((seconds := _processor_time(self.group)) - worked) >= BUSY:
                worked = seconds
                last_heard = last_moved = now

            if self.stop.is_set():
                self.hang_up("had not answered when loopd stopped")
            elif now - last_heard > MAX_SILENCE:
                self.hang_up(f"sent nothing for {MAX_SILENCE:g} seconds")
            elif now - last_moved > MAX_STANDSTILL:
                self.hang_up(f"made no progress for {MAX_STANDSTILL:g} seconds")

    def hang_up(self, complaint: str) -> None:
        self.complaint = complaint
        with suppress(ProcessLookupError):
            os.killpg(self.group, signal.SIGKILL)


def _size(*files: Path) -> int:
    total = 0
    for file in files:
        with suppress(OSError):
            total += file.stat().st_size
    return total


def _processor_time(pid: int) -> float:
    import psutil

    total = 0.0
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        for process in [leader, *leader.children(recursive=True)]:
            times = process.cpu_times()
            total += times.user + times.system
    return total
