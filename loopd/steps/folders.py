"""The folders that one step is given beside its tree."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loopd.errors import LoopdError
from loopd.sandbox.launch import SEALED, Places
from loopd.sandbox.scratch import Scratch, new_scratch
from loopd.steps.task import Task

MAX_OUTPUT = 1 << 20
_GIT_IDENTITY = "[user]\nname = loopd\nemail = loopd@localhost\n"


@dataclass(frozen=True)
class StepFolders:
    scratch: Scratch
    outside: Places
    """As loopd sees them."""
    inside: Places
    """As the step sees them."""
    variables: dict[str, str]
    """The step's variables that name a file or a folder."""

    def give(self, name: str, text: str) -> str:
        """Write a file that the step can only read. Returns its path for the step."""
        _write(self.outside.given / name, text)
        return str(self.inside.given / name)

    def put_at_home(self, name: str, content: str | Path) -> None:
        """A path is linked to."""
        _write(self.outside.home / name, content)

    def read_output(self) -> str:
        """What the step left in $LOOPD_OUTPUT."""
        data = self.read("output", "$LOOPD_OUTPUT")
        if len(data) > MAX_OUTPUT:
            fix = "Write less to it, and put the rest in the tree."
            raise LoopdError(f"$LOOPD_OUTPUT is over 1 MiB. {fix}")
        return data.decode("utf-8-sig", errors="replace")

    def read_question(self) -> str:
        if "LOOPD_QUESTION" not in self.variables:
            return ""
        data = self.read("question", "$LOOPD_QUESTION")
        return data.decode("utf-8-sig", errors="replace").strip()

    def read(self, name: str, variable: str) -> bytes:
        """For once the step has ended, when no process is left to swap the file."""
        path = self.outside.out / name
        if not os.path.lexists(path):
            return b""
        if not stat.S_ISREG(path.lstat().st_mode) or self.outside.out.is_symlink():
            fix = "Write to it; do not replace it."
            raise LoopdError(f"{variable} is no longer a plain file. {fix}")
        with path.open("rb") as file:
            return file.read(MAX_OUTPUT + 1)


@contextmanager
def step_folders(task: Task) -> Iterator[StepFolders]:
    """Filled with the task's files. All but the tree and the handoff go afterwards."""
    with new_scratch() as scratch:
        outside = _make_places(task, scratch.path)
        inside = SEALED if task.is_sealed else outside
        folders = StepFolders(scratch, outside, inside, _variables(task, inside))
        folders.put_at_home(".gitconfig", _GIT_IDENTITY)
        for name, text in task.files.items():
            folders.give(name, text)
        folders.give("LOOPD_PROMPT", task.prompt)
        _write(outside.out / "output", task.output)
        if task.may_ask:
            _write(outside.out / "question", "")
        yield folders


def _make_places(task: Task, scratch: Path) -> Places:
    handoff = task.handoff or scratch / "none"
    if task.handoff:
        handoff.mkdir(parents=True, exist_ok=True)
    places = Places(
        tree=task.tree.resolve(),
        handoff=handoff.resolve(),
        home=scratch / "home",
        tmp=scratch / "tmp",
        given=scratch / "given",
        out=scratch / "out",
    )
    for folder in (places.home, places.tmp, places.given, places.out):
        folder.mkdir()
    return places


def _variables(task: Task, inside: Places) -> dict[str, str]:
    variables = {name: str(inside.given / name) for name in task.files}
    variables["LOOPD_PROMPT"] = str(inside.given / "LOOPD_PROMPT")
    variables["LOOPD_OUTPUT"] = str(inside.out / "output")
    if task.may_ask:
        variables["LOOPD_QUESTION"] = str(inside.out / "question")
    if task.handoff:
        variables["LOOPD_HANDOFF"] = str(inside.handoff)
    return variables


def _write(path: Path, content: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    else:
        path.write_bytes(content.encode(errors="replace"))
