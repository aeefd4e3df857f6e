"""Running git, with nothing from loopd's environment or the user's configuration that it does not need."""

import os
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from loopd.errors import LoopdError, Unavailable
from loopd.text import scrub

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
    on_failure: Callable[[], None] | None = None

    def with_env(self, **env: str) -> "Git":
        return replace(self, env={**self.env, **env})

    def start(self, *args: str, **streams: Any) -> subprocess.Popen[bytes]:
        env = {"PATH": os.environ.get("PATH", os.defpath), **_SEALED, **self.env}
        if not self.user_config:
            env |= _NO_USER_CONFIG
        try:
            return subprocess.Popen(["git", *args], cwd=self.cwd, env=env, start_new_session=True, **streams)
        except FileNotFoundError as error:
            if error.filename == "git":
                raise LoopdError("git is not on the PATH. Install git 2.39 or later.") from None
            raise GitError(f"{self.cwd} is not a folder.") from None

    def run(self, *args: str, stdin: bytes = b"", allow: tuple[int, ...] = (0,)) -> tuple[int, bytes]:
        """For work on this machine. `connection.talk` is for a remote, which may never answer."""
        with self.start(*args, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
            out, err = process.communicate(stdin)
        if process.returncode in allow:
            return process.returncode, out
        if self.on_failure:
            self.on_failure()
        said = scrub((err + out[-500:]).decode(errors="replace")).strip()[-1500:]
        raise GitError(f"git {args[0]} failed: {said or f'it ended with {process.returncode}.'}")

    def succeeds(self, *args: str) -> bool:
        """For a command whose every failure is an answer."""
        return self.start(*args, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL).wait() == 0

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
