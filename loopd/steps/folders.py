"""One step's folders and variables, ready to run a program in its sandbox."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loopd.errors import LoopdError
from loopd.sandbox.kinds import kind_of
from loopd.sandbox.launch import SEALED, Finished, Launch, Places
from loopd.sandbox.scratch import Scratch, new_scratch
from loopd.steps.task import Task

MAX_OUTPUT = 1 << 20
_GIT_IDENTITY = "[user]\nname = loopd\nemail = loopd@localhost\n"


@dataclass(frozen=True)
class Room:
    task: Task
    scratch: Scratch
    outside: Places
    inside: Places

    @property
    def has_own_network(self) -> bool:
        kind, network = self.task.sandbox.kind, self.task.sandbox.network
        return kind != "host" and not (kind == "bubblewrap" and "open" in network)

    @property
    def paths(self) -> dict[str, str]:
        """The variables that name a file or a folder."""
        paths = {name: self.inside.given / name for name in [*self.task.files, "LOOPD_PROMPT"]}
        paths["LOOPD_OUTPUT"] = self.inside.out / "output"
        paths |= {"LOOPD_HANDOFF": self.inside.handoff} if self.task.handoff else {}
        return {name: str(path) for name, path in paths.items()}

    def give(self, name: str, text: str) -> str:
        """Write a file that the step can read and not change. Returns its path as the step sees it."""
        _write(self.outside.given / name, text)
        return str(self.inside.given / name)

    def put_at_home(self, name: str, content: str | Path) -> None:
        _write(self.outside.home / name, content)

    def run(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        limit: int = MAX_OUTPUT,
        halted: Callable[[], bool] = lambda: False,
    ) -> Finished:
        task = self.task
        launch = Launch(
            argv=argv,
            env={**self._variables(), **env},
            sandbox=task.sandbox,
            scratch=self.scratch,
            places=self.outside,
            read_only=task.read_only and bool(task.step.agent),
            timeout=task.timeout,
            stopped=lambda: task.stop.is_set() or halted(),
            limit=limit,
        )
        return kind_of(task.sandbox).run(launch)

    def output(self) -> str:
        """What the step left in $LOOPD_OUTPUT. By now none of its processes is left to swap the file."""
        path = self.outside.out / "output"
        if not os.path.lexists(path):
            return ""
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or self.outside.out.is_symlink():
            raise LoopdError("$LOOPD_OUTPUT is no longer a plain file. Write to it; do not replace it.")
        if status.st_size > MAX_OUTPUT:
            raise LoopdError("$LOOPD_OUTPUT is over 1 MiB. Write less to it, and put the rest in the tree.")
        return path.read_bytes().decode("utf-8-sig", errors="replace")

    def _variables(self) -> dict[str, str]:
        task, inside = self.task, self.inside
        return {
            "LANG": "C.UTF-8",
            **{name: os.environ[name] for name in task.sandbox.env},
            "HOME": str(inside.home),
            "TMPDIR": str(inside.tmp),
            **task.env,
            **self.paths,
        }


@contextmanager
def new_room(task: Task) -> Iterator[Room]:
    with new_scratch() as scratch:
        own = [scratch.path / name for name in ("home", "tmp", "given", "out")]
        for folder in own:
            folder.mkdir()
        if task.handoff:
            task.handoff.mkdir(parents=True, exist_ok=True)
        outside = Places(task.tree.resolve(), (task.handoff or scratch.path / "none").resolve(), *own)
        room = Room(task, scratch, outside, outside if task.sandbox.kind == "host" else SEALED)
        room.put_at_home(".gitconfig", _GIT_IDENTITY)
        for name, text in {**task.files, "LOOPD_PROMPT": task.prompt}.items():
            room.give(name, text)
        _write(outside.out / "output", task.output)
        yield room


def _write(path: Path, content: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    else:
        path.write_bytes(content.encode(errors="replace"))
