"""Running a process to its end, and leaving none of its descendants behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path
from threading import Thread

from loopd.sandbox.launch import TICK, Capture, Finished, Watch
from loopd.sandbox.scratch import Scratch

# Nothing runs until the process has its label.
_GATE = ["/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "sh"]
_CHUNK = 1 << 20


def run_process(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    scratch: Scratch,
    timeout: float,
    stopped: Callable[[int], bool],
    limit: int,
    watch: Watch | None = None,
) -> Finished:
    """`stopped` is asked, with the process's id, whether to kill it early."""
    out = Capture(limit, "stdout", watch)
    err = Capture(limit, "stderr", watch)
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*_GATE, *argv], 0, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        assert process.stdin and process.stdout and process.stderr
        streams = {process.stdout.fileno(): out, process.stderr.fileno(): err}
        try:
            scratch.adopt(process.pid)
            process.stdin.write(b"\n")
            in_time = _follow(process.pid, streams, time.monotonic() + timeout, stopped)
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            scratch.kill()
        for stream, capture in streams.items():
            os.set_blocking(stream, False)
            with suppress(BlockingIOError):
                capture.add(os.read(stream, _CHUNK))
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    return Finished(code, bytes(out), bytes(err), not in_time, out.truncated)


def _follow(pid: int, streams: dict[int, Capture], deadline: float, stopped: Callable[[int], bool]) -> bool:
    """Read until the process exits, though its children may hold the pipes open. False if time ran out."""
    with selectors.PollSelector() as selector, _closed_at_exit(pid) as exited:
        for source in (*streams, exited.fileno()):
            selector.register(source, selectors.EVENT_READ)
        while not stopped(pid):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            for key, _ in selector.select(min(left, TICK)):
                if key.fd not in streams:
                    return True
                if chunk := os.read(key.fd, 1 << 16):
                    streams[key.fd].add(chunk)
                else:
                    selector.unregister(key.fd)
    return True


def _closed_at_exit(pid: int) -> FileIO:
    """A pipe that ends when the child does. A pidfd would do, but some builds of Python lack it."""
    reading, writing = os.pipe()

    def close_at_exit() -> None:
        # WNOWAIT leaves the child unreaped, so that its id is still its own when its group is killed.
        with FileIO(writing, "w"), suppress(ChildProcessError):
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)

    Thread(target=close_at_exit, daemon=True).start()
    return FileIO(reading)
