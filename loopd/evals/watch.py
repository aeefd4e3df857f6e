"""What a `run:` worker really ran. Its text would not tell: it has branches, and calls scripts."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from loopd.config.fixture import Fixture
from loopd.config.step import Step
from loopd.errors import LoopdError
from loopd.evals.checks import harness
from loopd.git import contents, tree
from loopd.policy.shell.programs import SHELLS, program
from loopd.policy.shell.trace import Trace
from loopd.text import scrub

_READS_COMMANDS = re.compile(r"commands|argv|o11y", re.IGNORECASE)
# These mean something else inside a function, which is where an alias would put them.
_THE_SHELLS_OWN = re.compile(
    r"\.|break|continue|eval|exec|exit|export|readonly|return|set|shift|trap|unset|local|declare|source|command"
)


def is_needed(fixture: Fixture) -> bool:
    """Watching costs more than a quick trial does, so it is done only for a checker that looks."""
    return bool(_programs(fixture)) or any(_READS_COMMANDS.search(fixture.text(n)) for n in fixture.checkers)


def prepare(script: str, fixture: Fixture, folder: Path) -> dict[str, Any]:
    """The fields of a watched task. `folder` keeps its stand-ins for the next trial, and nothing else."""
    for path in folder.glob("*"):
        if path.name != ".programs":
            tree.remove(path)
    return {
        "step": Step(run=f'. "$LOOPD_WATCH"\n{script}'),
        "handoff": folder,
        "files": {"LOOPD_WATCH": harness("watch.sh"), "LOOPD_STAND_IN": harness("stand-in.sh")},
        "env": {"LOOPD_PROGRAMS": ":".join(_programs(fixture)), "LOOPD_ALIASES": " ".join(_aliases(script))},
    }


def commands(folder: Path, passed: list[str]) -> Iterator[str]:
    """In order, without the secrets among the variables that were `passed`."""
    log = folder / ".commands"
    file = contents.read_path(log) if log.exists() else None
    words = iter(file.data.decode(errors="replace").split("\0")[:-1] if file else ())
    for count in words:
        if not count.isdigit():
            raise LoopdError("The note of the worker's commands is garbled. Run its longest ones one by one.")
        argv = list(islice(words, int(count)))
        # What `sh -c` runs is noted by itself. Its text would bring the branches back.
        if not any(program(word) in SHELLS and re.fullmatch(r"-\w*c", then) for word, then in pairwise(argv)):
            yield shlex.join(scrub(word, passed) for word in argv)


def _programs(fixture: Fixture) -> set[str]:
    lists = [each for check in fixture.checks.values() for each in (check.ran, check.before, check.never_ran)]
    return {name for each in lists for pattern in each or () for name in shlex.split(pattern)[0].split("|")}


def _aliases(script: str) -> set[str]:
    trace = Trace(script)
    # `command -v` would answer with the alias.
    asked = {word for call in trace.calls if call.argv[0] in ("command", "type") for word in call.argv}
    names = {call.argv[0] for call in trace.calls if re.fullmatch(r"[\w./][\w./+-]*", call.argv[0])}
    return {name for name in names - asked - trace.functions.keys() if not _THE_SHELLS_OWN.fullmatch(name)}
