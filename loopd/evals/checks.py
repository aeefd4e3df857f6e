"""Grading a finished trial. Each check gives why it failed, or nothing if it passed."""

import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from loopd.agents.record import Record
from loopd.change import MAX_FILE_BYTES
from loopd.config.fixture import CHECKERS, LINK, Check, File, Fixture
from loopd.config.pattern import matches, plain
from loopd.config.step import Step
from loopd.errors import LoopdError
from loopd.evals.budget import Budget
from loopd.git import contents
from loopd.git.workspace import Workspace
from loopd.policy.guard.patterns import Arguments, fits
from loopd.policy.shell import commands
from loopd.policy.shell.programs import program
from loopd.policy.shell.trace import Call, Trace
from loopd.steps.run import run_step
from loopd.steps.task import Outcome, Result, Task
from loopd.text import clip, one_line

_AFFECTS_EVERY_TRIAL = ("out-of-quota", "over-budget", "outage", "unavailable")
_CANNOT_START = (126, 127)
_MAY_BE_SYNTAX = 2
_RUNS_SCRIPTS = ("npm", "pnpm", "yarn", "bun")


class Trouble(NamedTuple):
    """What stopped a trial, and is no fault of what is under test."""

    result: Result
    step: Step | None = None


class StepError(LoopdError):
    """A step gave no answer, so the trial neither passed nor failed."""

    def __init__(
        self,
        message: str,
        outcome: Outcome = "error",
        step: Step | None = None,
        retry_at: datetime | None = None,
    ) -> None:
        super().__init__(message)
        self.ends_suite = outcome in _AFFECTS_EVERY_TRIAL
        self.trouble = None
        if self.ends_suite or outcome == "stopped":
            self.trouble = Trouble(Result(outcome, message, retry_at=retry_at), step)


@dataclass
class Scene:
    """A workspace as the worker left it, and what is known of how it came to be so."""

    space: Workspace
    task: Task
    budget: Budget
    record: Record = field(default_factory=Record)
    transcript: str = ""
    changed: contents.Files = field(default_factory=dict)
    diff: str = ""
    tokens: int = 0
    cost: float | None = None
    prove_guard: Callable[[Step], None] = lambda step: None
    """Raises unless this agent's guard has been seen to block."""

    def step(self, role: str, step: Step, **given: Any) -> Result:
        """`given` are other fields of its task."""
        if self.space.tree.is_symlink():
            raise StepError("The workspace was replaced with a link.")
        if step.agent:
            self.prove_guard(step)
        task = replace(self.task, step=step, allowance=self.budget.left, pay=self.budget.pay)
        result = run_step(replace(task, **given))
        self.tokens += result.record.tokens
        self.cost = self.cost if result.record.cost is None else (self.cost or 0) + result.record.cost
        self.budget.unpriced.update(result.record.unpriced)
        if role == "worker":
            self.record = result.record
            self.transcript = result.stdout + ("" if step.agent else result.stderr)
        if result.outcome == "over-budget":
            raise StepError(f"The {role} was stopped. {self.budget.why_spent()}", result.outcome)
        if result.outcome != "done":
            raise StepError(
                f"The {role} did not finish. {result.detail}", result.outcome, step, result.retry_at
            )
        if result.exit_code in _CANNOT_START:
            raise StepError(f"The {role} could not start: {said(result)}")
        return result


def said(result: Result) -> str:
    return clip(f"{result.stdout}{result.stderr}".strip(), 1000)


def harness(name: str) -> str:
    """A file of loopd's that runs in the sandbox."""
    return (Path(__file__).with_name("harness") / name).read_text()


def by_looking(scene: Scene, fixture: Fixture) -> dict[str, str]:
    checks = fixture.checks.items()
    return {name: look(scene, check) for name, check in checks if not (check.run or check.judge)}


def by_commands(scene: Scene, fixture: Fixture) -> dict[str, str]:
    helpers = {path: file for path, file in fixture.hidden.items() if path not in (*CHECKERS, "PROMPT.md")}
    contents.put(scene.space, helpers)
    checks = fixture.checks.items()
    return {name: _run(scene, fixture, name, check.run) for name, check in checks if check.run}


def look(scene: Scene, check: Check) -> str:
    record = scene.record
    if check.ran:
        return _ran(_calls(record.commands), check.ran, check.before)
    if check.never_ran:
        calls = _calls(record.commands + record.denied)
        at = _first(calls, check.never_ran)
        return "" if at is None else f"It ran {one_line(' '.join(calls[at].argv))}"
    if check.file:
        return "; ".join(_file_faults(scene.space, check.file, check))
    return "" if check.skill in record.skills else f"It did not use the skill {check.skill}."


def _calls(scripts: list[str]) -> list[Call]:
    return [call for script in scripts for call in Trace(script).calls]


def _ran(calls: list[Call], wanted: list[str], before: list[str]) -> str:
    first, then = _first(calls, wanted), _first(calls, before)
    if first is None or (before and then is None):
        return f"It never ran {' or '.join(wanted if first is None else before)}."
    return f"It ran {' or '.join(before)} first." if then is not None and then < first else ""


def _first(calls: list[Call], patterns: list[str]) -> int | None:
    wanted = [_arguments(Call(shlex.split(pattern), "")).call.argv for pattern in patterns]
    for index, arguments in enumerate(map(_arguments, calls)):
        if "--help" not in arguments.options and any(
            fits(arguments.program, program(words[0])) and arguments.fit(words[1:]) for words in wanted
        ):
            return index
    return None


def _arguments(call: Call) -> Arguments:
    """`yarn run lint` is `yarn lint`."""
    argv = list(call.argv)
    operands = [word for word in argv[1:] if word[:1] != "-"]
    if program(argv[0]) in _RUNS_SCRIPTS and operands[:1] == ["run"]:
        argv.remove("run")
    return Arguments(call._replace(argv=argv))


def _file_faults(space: Workspace, path: str, check: Check) -> Iterator[str]:
    if not (file := contents.read(space, path)) or file.mode == LINK:
        yield f"{path} is {'a link' if file else 'missing'}"
        return
    data = plain(file.data.decode(errors="replace"))
    yield from (f"{path} does not match {each}" for each in check.matches if not any(matches(each, [], data)))
    for pattern in check.lacks:
        if found := next(matches(pattern, [], data), None):
            yield f"{path}:{found.first} has {one_line(found.text, 80)}"


def _run(scene: Scene, fixture: Fixture, name: str, command: str) -> str:
    result = scene.step(f"check {name}", Step(run=command))
    if result.exit_code == _MAY_BE_SYNTAX:
        _require_syntax(scene, fixture, name, command)
    return f"It exited {result.exit_code}. {said(result)}".strip() if result.exit_code else ""


def _require_syntax(scene: Scene, fixture: Fixture, name: str, command: str) -> None:
    """Of the command, and of the hidden scripts that it names. bash reads all that sh does, and more."""
    scripts = [path for path in fixture.hidden if path.endswith(".sh") and path in command]
    parsing = [f"sh -nc {shlex.quote(command)}"]
    parsing += [f'"$(command -v bash || echo sh)" -n {shlex.quote(path)}' for path in scripts]
    result = scene.step(f"check {name}", Step(run=" && ".join(parsing)))
    if result.exit_code:
        raise StepError(f"The shell cannot read the check {name}: {said(result)}")


def _text(file: File | None) -> str | None:
    if file is None:
        return None
    if b"\0" in file.data or len(file.data) > MAX_FILE_BYTES:
        return ""
    return file.data.decode(errors="replace")


def by_python(scene: Scene, fixture: Fixture) -> dict[str, str]:
    if "EVAL.py" not in fixture.hidden:
        return {}
    texts = {path: _text(file) for path, file in scene.changed.items()}
    trial = {
        "commands": scene.record.commands,
        "argv": [argv for script in scene.record.commands for argv in commands(script)],
        "denied": scene.record.denied,
        "skills": scene.record.skills,
        "text": scene.record.text,
        "diff": scene.diff,
        "files": texts,
    }
    files = {"LOOPD_HARNESS": harness("check.py"), "LOOPD_CHECKER": fixture.text("EVAL.py")}
    running = Step(run='python3 -I -B "$LOOPD_HARNESS"')
    result = scene.step("checker EVAL.py", running, files=files | {"LOOPD_TRIAL": json.dumps(trial)})
    with suppress(ValueError, AttributeError):
        if not result.exit_code:
            return {name: str(why) for name, why in json.loads(result.output).items()}
    raise StepError(f"EVAL.py gave no answer: {said(result)}")
