"""A name for this process, by which another can tell that it has died."""

import os
import sys
from functools import cache
from pathlib import Path

from loopd.text import digest


def me() -> str:
    pid = os.getpid()
    if sys.platform != "linux":
        return f"{os.uname().nodename}:{pid}"
    return f"{os.uname().nodename}:{pid}:{_started(pid)}:{_pid_space()}"


def boot() -> str:
    """Changes each time the machine starts."""
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def is_dead(holder: str) -> bool:
    """True only when sure: a holder on another machine, or in another container, may be alive."""
    try:
        host, pid, started, space = holder.rsplit(":", 3)
        if (host, space) != (os.uname().nodename, _pid_space()):
            return False
        return _is_gone(int(pid)) or _started(int(pid)) != started
    except (ValueError, OverflowError, OSError):
        return False


def _is_gone(pid: int) -> bool:
    """Asks the kernel, since /proc may hide other people's processes."""
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError) as error:
        return isinstance(error, ProcessLookupError)
    return False


def _started(pid: int) -> str | None:
    """In clock ticks since boot, which no change of the clock moves. None for a zombie."""
    state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return None if state in (b"Z", b"X") else fields[18].decode()


@cache
def _pid_space() -> str:
    return digest(f"{boot()}{Path('/proc/self/ns/pid').readlink()}")[:8]
