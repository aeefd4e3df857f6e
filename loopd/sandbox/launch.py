"""What every kind of sandbox is given, and what it gives back."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from loopd.config.step import Sandbox
from loopd.sandbox.scratch import Scratch

MAX_PROCESSES = 2048
TICK = 0.1
"""How often a waiting step looks whether it should stop. Its end wakes it at once."""
_TOKEN = (string.ascii_letters + string.digits + "+/=_-.").encode()

Stream = Literal["stdout", "stderr"]
Watch = Callable[[Stream, bytes], None]
"""Told of what a program prints, as it is read. It must not block."""


class Places(NamedTuple):
    """A step's folders, as the host sees them or as the step does."""

    tree: Path
    handoff: Path
    home: Path
    tmp: Path
    given: Path
    """Read-only: the prompt, the guard's hook, the proxy's socket."""
    out: Path


SEALED = Places(*map(Path, "/workspace /loopd/handoff /loopd/home /tmp /loopd/given /loopd/out".split()))  # noqa: SIM905


class Mount(NamedTuple):
    source: Path
    target: Path
    read_only: bool


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str]
    sandbox: Sandbox
    scratch: Scratch
    places: Places
    read_only: bool
    timeout: float
    stopped: Callable[[], bool]
    limit: int
    """How many bytes of each stream to keep."""
    watch: Watch | None = None

    @property
    def memory(self) -> int:
        count, unit = re.findall(r"(\d+) ?([mg])", self.sandbox.memory.lower())[0]
        return int(count) << (20 if unit == "m" else 30)

    def mounts(self, uid: int, gid: int) -> list[Mount]:
        """The step's folders, and account files that name its user and nobody else."""
        locked = {SEALED.given, SEALED.tree} if self.read_only else {SEALED.given}
        pairs = zip(self.places, SEALED, strict=True)
        mounts = [Mount(source, target, target in locked) for source, target in pairs if source.exists()]
        accounts = {"passwd": f"loopd:x:{uid}:{gid}::{SEALED.home}:/bin/bash\n", "group": f"loopd:x:{gid}:\n"}
        for name, text in accounts.items():
            (self.scratch.path / name).write_text(text)
            (self.scratch.path / name).chmod(0o644)
            mounts.append(Mount(self.scratch.path / name, Path("/etc", name), True))
        return mounts


@dataclass(frozen=True)
class Finished:
    exit_code: int
    stdout: bytes = b""
    stderr: bytes = b""
    timed_out: bool = False
    truncated: bool = False
    """The middle of stdout was left out."""
    exhausted: bool = False
    """Killed for passing the sandbox's limit on memory or processes."""


class Capture:
    """Both ends of a stream, in bounded memory."""

    def __init__(self, limit: int, stream: Stream = "stdout", watch: Watch | None = None) -> None:
        self._limit = limit
        self._stream = stream
        self._watch = watch
        self._kept = bytearray()
        self._size = 0

    @property
    def truncated(self) -> bool:
        return self._size > self._limit

    def add(self, chunk: bytes) -> None:
        if self._watch:
            self._watch(self._stream, chunk)
        self._size += len(chunk)
        self._kept += chunk
        if len(self._kept) > 2 * self._limit:
            del self._kept[self._limit // 2 : -self._limit // 2]

    def __bytes__(self) -> bytes:
        if not self.truncated:
            return bytes(self._kept)
        half = max(self._limit // 2 - 20, 1)
        # Cut between words: half of a secret would no longer be recognised as one.
        head, tail = bytes(self._kept[:half]).rstrip(_TOKEN), bytes(self._kept[-half:]).lstrip(_TOKEN)
        return b"%b\n[%d bytes cut]\n%b" % (head, self._size - len(head) - len(tail), tail)
