"""The one function that runs a step: an agent or a command, on a tree, in a sandbox."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, cast

from loopd.agents.adapter import Adapter
from loopd.agents.adapters import ADAPTERS
from loopd.config.step import Step
from loopd.errors import LoopdError, Unavailable
from loopd.sandbox.kinds import kind_of, require
from loopd.sandbox.scratch import new_scratch
from loopd.steps import services
from loopd.steps.agent import run_agent
from loopd.steps.folders import StepFolders, step_folders
from loopd.steps.program import not_run, result_of, run_program
from loopd.steps.proxy.access import ProxyAccess
from loopd.steps.proxy.bridge import open_bridge
from loopd.steps.task import Result, Task
from loopd.steps.upstream import upstream_for
from loopd.text import one_line, scrub

_versions: dict[str, str] = {}


def run_step(task: Task) -> Result:
    """Never raises for a step's failure.

    All text in the result is bounded, inert and free of secrets.
    """
    try:
        result = _run(task)
    except (LoopdError, OSError, ValueError, RecursionError) as error:
        result = not_run(error)
    try:
        return cast(Result, _scrubbed(result, [*task.sandbox.env, *task.env]))
    except RecursionError:
        return Result("error", "The agent's answer is nested too deeply.")


def run_setup(task: Task) -> Result:
    """Run one of `sandbox.setup`'s commands, which have the network and `setup_env`."""
    variables = [*task.sandbox.env, *task.sandbox.setup_env]
    online = task.sandbox.model_copy(update={"network": ["open"], "env": variables})
    return run_step(replace(task, sandbox=online, with_services=False))


def quota(step: Step) -> str:
    """The name of the quota that a step draws on. A command draws on none."""
    if not step.agent:
        return ""
    return ADAPTERS[step.agent].provider(step.model)


def version(task: Task) -> str | None:
    """The version of the step's CLI in its sandbox.

    None for a command, and for a CLI that does not run.
    """
    if not task.step.agent:
        return None
    try:
        return _installed_version(task, ADAPTERS[task.step.agent])
    except (LoopdError, OSError):
        return None


def _run(task: Task) -> Result:
    require(task.sandbox)
    task = replace(task, timeout=task.step.timeout or task.timeout)
    if not task.blind:
        return _run_on_tree(task)
    with _empty_tree() as tree:
        return _run_on_tree(replace(task, tree=tree, env={}))


@contextmanager
def _empty_tree() -> Iterator[Path]:
    with new_scratch() as scratch:
        tree = scratch.path / "tree"
        tree.mkdir()
        yield tree


def _run_on_tree(task: Task) -> Result:
    if not task.tree.is_dir():
        return Result("error", f"The step's folder {task.tree} does not exist.")
    with services.turn(task), step_folders(task) as folders:
        if task.step.agent:
            result = _run_agent(task, folders, ADAPTERS[task.step.agent])
        else:
            result = _run_command(task, folders)
        return services.judged(task, folders, result)


def _run_command(task: Task, folders: StepFolders) -> Result:
    argv = [*services.prefix(task, folders), "/bin/sh", "-c", task.step.label]
    if task.listed_hosts:
        with open_bridge(task, folders, ProxyAccess(task.listed_hosts)) as bridge:
            finished = run_program(task, folders, [*bridge.prefix, *argv], bridge.env)
    else:
        finished = run_program(task, folders, argv, {})
    return result_of(task, folders, finished)


def _run_agent(task: Task, folders: StepFolders, adapter: Adapter) -> Result:
    upstream = upstream_for(task, adapter)
    installed = _installed_version(task, adapter)
    return run_agent(task, folders, adapter, upstream, installed)


def _installed_version(task: Task, adapter: Adapter) -> str:
    """Each install is asked once."""
    where = "on loopd's PATH"
    if task.sandbox.kind == "docker":
        where = f"in the image {task.sandbox.image}"
    fix = f"Install it: npm install -g {adapter.package}"
    identity = kind_of(task.sandbox).identity(task.sandbox, adapter.program)
    if not identity:
        raise LoopdError(f"There is no {adapter.program} {where}. {fix}")
    install = f"{task.sandbox.kind} {identity}"
    if install not in _versions:
        said = _ask_version(task, adapter.program)
        if said.outcome in ("unavailable", "timed-out"):
            raise Unavailable(f"{adapter.program} did not start. {said.detail}")
        found = re.search(r"\d+\.\d+\S*", said.stdout)
        if said.exit_code != 0 or not found:
            cause = one_line(said.detail or said.stderr or said.stdout)
            problem = f"There is no working {adapter.program} {where} ({cause})."
            raise LoopdError(f"{problem} {fix}")
        _versions[install] = found[0]
    return _versions[install]


def _ask_version(task: Task, program: str) -> Result:
    """In an empty folder, and with none of the loop's variables."""
    step = Step(run=f"{program} --version")
    sandbox = task.sandbox.model_copy(update={"env": [], "services": {}})
    with _empty_tree() as tree:
        return run_step(Task(step, tree, sandbox, task.settings, task.policy, timeout=60))


def _scrubbed(value: Any, variables: list[str]) -> Any:
    """A copy with `scrub` applied to every text in it."""
    if isinstance(value, str):
        return scrub(value, variables)
    if isinstance(value, list):
        return [_scrubbed(each, variables) for each in value]
    if isinstance(value, dict):
        copy = {}
        for key, each in value.items():
            copy[_scrubbed(key, variables)] = _scrubbed(each, variables)
        return copy
    if is_dataclass(value) and not isinstance(value, type):
        changes = {}
        for field in fields(value):
            changes[field.name] = _scrubbed(getattr(value, field.name), variables)
        return replace(value, **changes)
    return value
