"""The one function that runs a step: an agent or a command, on a tree, in a sandbox."""

import re
from dataclasses import fields, is_dataclass, replace
from typing import Any, cast

from loopd.agents.adapter import Adapter
from loopd.agents.adapters import ADAPTERS
from loopd.config.step import Step
from loopd.errors import LoopdError
from loopd.sandbox.kinds import kind_of, unavailable
from loopd.sandbox.scratch import new_scratch
from loopd.steps.agent import run_agent, upstream_for
from loopd.steps.ending import result_of
from loopd.steps.folders import Room, new_room
from loopd.steps.proxy.access import Door
from loopd.steps.proxy.bridge import bridge_to, listed_hosts
from loopd.steps.task import Result, Task
from loopd.text import one_line, scrub

_versions: dict[str, str] = {}


def run_step(task: Task) -> Result:
    """Never raises for a step's failure. All text in the result is bounded, inert and free of secrets."""
    try:
        result = _run(task)
    except LoopdError as error:
        result = Result("error", str(error))
    except (OSError, ValueError, RecursionError) as error:
        result = Result("error", f"The step could not be run: {error}")
    try:
        return cast(Result, _scrubbed(result, [*task.sandbox.env, *task.env]))
    except RecursionError:
        return Result("error", "The agent's answer is nested too deeply.")


def run_setup(task: Task) -> Result:
    """Run one of `sandbox.setup`'s commands, which have the network."""
    return run_step(replace(task, sandbox=task.sandbox.model_copy(update={"network": ["open"]})))


def quota(step: Step) -> str:
    """The name of the quota that a step draws on. A command draws on none."""
    return ADAPTERS[step.agent].provider(step.model) if step.agent else ""


def version(task: Task) -> str | None:
    """The version of the step's CLI in its sandbox. None for a command, and for a CLI that does not run."""
    try:
        return _version(task, ADAPTERS[task.step.agent]) if task.step.agent else None
    except (LoopdError, OSError):
        return None


def _version(task: Task, adapter: Adapter) -> str:
    where = f"in the image {task.sandbox.image}" if task.sandbox.kind == "docker" else "on loopd's PATH"
    fix = f"Install it: npm install -g {adapter.package}"
    if not (identity := kind_of(task.sandbox).identity(task.sandbox, adapter.program)):
        raise LoopdError(f"There is no {adapter.program} {where}. {fix}")
    key = f"{task.sandbox.kind} {identity}"
    if key not in _versions:
        with new_scratch() as scratch:
            (empty := scratch.path / "tree").mkdir()
            asking = Step(run=f"{adapter.program} --version")
            bare = task.sandbox.model_copy(update={"env": []})
            said = run_step(Task(asking, empty, bare, task.settings, task.policy, timeout=60))
        if said.exit_code != 0 or not (found := re.search(r"\d+\.\d+\S*", said.stdout)):
            cause = one_line(said.detail or said.stderr or said.stdout)
            raise LoopdError(f"There is no working {adapter.program} {where} ({cause}). {fix}")
        _versions[key] = found[0]
    return _versions[key]


def _run(task: Task) -> Result:
    if problem := unavailable(task.sandbox):
        return Result("error", problem)
    if not task.tree.is_dir():
        return Result("error", f"The step's folder {task.tree} does not exist.")
    with new_room(task) as room:
        return _run_agent(room, ADAPTERS[task.step.agent]) if task.step.agent else _run_command(room)


def _run_command(room: Room) -> Result:
    argv = ["/bin/sh", "-c", room.task.step.label]
    if not (hosts := listed_hosts(room)):
        return result_of(room, room.run(argv, {}))
    with bridge_to(room, Door(hosts)) as bridge:
        return result_of(room, room.run([*bridge.prefix, *argv], bridge.env))


def _run_agent(room: Room, adapter: Adapter) -> Result:
    upstream = upstream_for(room.task, adapter)
    installed = _version(room.task, adapter)
    result = run_agent(room, adapter, upstream)
    result.record.version = installed
    return result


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
