"""Running git, with nothing from loopd's environment or the user's configuration that it does not need."""

import os
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event, Thread
from typing import Any

from loopd.errors import LoopdError, Unavailable
from loopd.text import scrub

TIMEOUT = 900
_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_SEALED = {
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


class GitError(Unavailable):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    user_config: bool = False
    """Read the user's git configuration, which knows how to sign in."""
    stop: Event | None = None

    def with_env(self, **env: str) -> "Git":
        return replace(self, env={**self.env, **env})

    def run(self, *args: str, stdin: bytes = b"", allow: tuple[int, ...] = (0,)) -> tuple[int, bytes]:
        env = {"PATH": os.environ.get("PATH", os.defpath), **_SEALED, **self.env}
        env |= {} if self.user_config else _NO_USER_CONFIG
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            process = subprocess.Popen(["git", *args], cwd=self.cwd, env=env, start_new_session=True, **pipes)
        except FileNotFoundError as error:
            if error.filename == "git":
                raise LoopdError("git is not on the PATH. Install git 2.39 or later.") from None
            raise GitError(f"{self.cwd} is not a folder.") from None
        # Not communicate's own timeout, which polls for the exit. Only a remote can hang.
        ended = Event()
        with process:
            if self.user_config:
                Thread(target=self._hang_up, args=[process.pid, ended]).start()
            try:
                out, err = process.communicate(stdin)
            finally:
                ended.set()
        if process.returncode == -signal.SIGKILL:
            raise GitError(f"git {args[0]} was killed, or gave no answer in {TIMEOUT} s.")
        if process.returncode not in allow:
            raise GitError(
                f"git {args[0]} failed: {scrub((err + out[-500:]).decode(errors='replace')).strip()[-1500:]}"
            )
        return process.returncode, out

    def _hang_up(self, group: int, ended: Event) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not ended.wait(1):
            if time.monotonic() > deadline or (self.stop and self.stop.is_set()):
                with suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)

    def raw(self, *args: str, stdin: bytes = b"") -> bytes:
        return self.run(*args, stdin=stdin)[1]

    def __call__(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin)).strip()

    def holds(self, *args: str) -> bool:
        """For the commands that answer yes with exit 0 and no with exit 1."""
        return self.run(*args, allow=(0, 1))[0] == 0

    def sizes(self, names: Iterable[str]) -> dict[str, int]:
        """The size of each of these blobs that exists."""
        wanted = [name for name in dict.fromkeys(names) if "\n" not in name]
        if not wanted:
            return {}
        rows = self.raw("cat-file", "--batch-check=%(objecttype) %(objectsize)", stdin=_lines(wanted))
        pairs = zip(wanted, rows.split(b"\n"), strict=False)
        return {name: int(row[5:]) for name, row in pairs if row.startswith(b"blob ") and row[5:].isdigit()}

    def blobs(self, names: list[str]) -> Iterator[bytes]:
        """The raw bytes of blobs that exist, in order. All are in memory at once: ask in batches."""
        data = (
            self.raw("cat-file", "--batch=%(objectsize)", "--buffer", stdin=_lines(names)) if names else b""
        )
        at = 0
        for _ in names:
            start = data.index(b"\n", at) + 1
            end = start + int(data[at:start])
            yield data[start:end]
            at = end + 1


def _lines(names: list[str]) -> bytes:
    return os.fsencode("".join(f"{name}\n" for name in names))


def split(output: bytes) -> list[str]:
    """The fields of a command run with -z."""
    return os.fsdecode(output).split("\0")[:-1]


def joined(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
