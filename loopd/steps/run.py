"""The one function that runs a step: an agent or a command, on a tree, in a sandbox."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

from loopd.errors import LoopdError
from loopd.sandbox.kinds import unavailable
from loopd.steps.ending import result_of
from loopd.steps.room import Room, new_room
from loopd.steps.task import Result, Task
from loopd.text import scrub


def run_step(task: Task) -> Result:
    """Never raises for a step's failure. All text in the result is bounded, inert and free of secrets."""
    try:
        result = _run(task)
    except LoopdError as error:
        result = Result("error", str(error))
    except (OSError, ValueError) as error:
        result = Result("error", f"The step could not be run: {error}")
    scrubbed: Result = _scrubbed(result, [*task.sandbox.env, *task.env])
    return scrubbed


def run_setup(task: Task) -> Result:
    """Run one of `sandbox.setup`'s commands, which have the network."""
    return run_step(replace(task, sandbox=task.sandbox.model_copy(update={"network": ["open"]})))


def _run(task: Task) -> Result:
    if problem := unavailable(task.sandbox):
        return Result("error", problem)
    with new_room(task) as room:
        return _run_command(room, task.step.label)


def _run_command(room: Room, command: str) -> Result:
    return result_of(room, room.run(["/bin/sh", "-c", command], {}))


def _scrubbed(value: Any, passed: list[str]) -> Any:
    if isinstance(value, str):
        return scrub(value, passed)
    if isinstance(value, list):
        return [_scrubbed(each, passed) for each in value]
    if isinstance(value, dict):
        return {_scrubbed(key, passed): _scrubbed(each, passed) for key, each in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _scrubbed(getattr(value, f.name), passed) for f in fields(value)})
    return value
