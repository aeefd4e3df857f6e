"""Starting an agent's CLI behind its proxy and its guard."""

import json
import re
from contextlib import suppress
from pathlib import Path

from loopd.agents import mentions
from loopd.agents.adapter import SEALED_VARIABLE, TOOLS_VARIABLE, Adapter, Brief
from loopd.config import environment
from loopd.errors import LoopdError, Unavailable
from loopd.sandbox.launch import Finished
from loopd.steps import services
from loopd.steps.agent_result import agent_result
from loopd.steps.folders import StepFolders
from loopd.steps.hook import StepGuard, hook_command
from loopd.steps.program import not_run, require_program, result_of, run_program
from loopd.steps.proxy.access import ProxyAccess, Upstream
from loopd.steps.proxy.bridge import Bridge, open_bridge
from loopd.steps.proxy.meter import Meter
from loopd.steps.proxy.tool_access import ToolAccess, tools_for
from loopd.steps.task import Result, Task

MAX_TRANSCRIPT = 64 << 20


def run_agent(
    task: Task,
    folders: StepFolders,
    adapter: Adapter,
    upstream: Upstream | None,
    version: str,
) -> Result:
    meter = upstream.meter if upstream else Meter(task.allowance, task.settings.prices)
    guard = StepGuard(task.policy, str(folders.inside.tree), adapter.shell_tool)
    tools = tools_for(task)
    access = ProxyAccess(task.listed_hosts, upstream, guard.answer, tools)
    try:
        with open_bridge(task, folders, access) as bridge, adapter.tidily(folders.outside.tree):
            finished = _run_cli(task, folders, adapter, bridge, upstream, tools)
        result = result_of(task, folders, finished)
        if tools.halt and result.outcome == "done":
            result = result.ended_by(tools.halt)
    except (LoopdError, OSError) as error:  # As when Docker goes down: what was spent still counts.
        result = not_run(error)
    result = agent_result(task, adapter, version, result, guard, meter)
    result.record.tool_calls = tools.calls
    if task.pay:
        with suppress(Unavailable):
            meter.settle(task.pay)
    return result


def _run_cli(
    task: Task,
    folders: StepFolders,
    adapter: Adapter,
    bridge: Bridge,
    upstream: Upstream | None,
    tools: ToolAccess,
) -> Finished:
    invocation = adapter.invoke(_brief(task, folders, bridge, upstream, tools))
    for name, text in invocation.given.items():
        folders.give(name, text)
    for name, content in invocation.at_home.items():
        folders.put_at_home(name, content)

    env = bridge.env | invocation.env
    env["LOOPD_PROMPT"] = folders.give("prompt", _prompt(task, folders, adapter))
    if task.is_sealed:
        env[SEALED_VARIABLE] = "1"
    if tools.servers:
        env[TOOLS_VARIABLE] = tools.stand_in
    env |= _login_variables(task, folders, upstream)

    lines = [require_program(program) for program in ("curl", *adapter.needs)]
    lines.append('exec "$@" <"$LOOPD_PROMPT"')
    shell = ["/bin/sh", "-c", "\n".join(lines), "sh"]
    argv = [*bridge.prefix, *services.prefix(task, folders), *shell, adapter.program, *invocation.args]

    def is_halted() -> bool:
        if tools.halt:
            return True
        if not upstream:
            return False
        if task.pay:
            with suppress(Unavailable):  # It is paid at the next look, or at the end.
                upstream.meter.settle(task.pay)
        return upstream.meter.halt is not None

    return run_program(task, folders, argv, env, MAX_TRANSCRIPT, is_halted)


def _brief(
    task: Task,
    folders: StepFolders,
    bridge: Bridge,
    upstream: Upstream | None,
    tools: ToolAccess,
) -> Brief:
    inside = folders.inside
    usable = [inside.given, inside.out]
    if task.handoff:
        usable.append(inside.handoff)
    return Brief(
        model=task.step.model,
        url=bridge.url if upstream else None,
        key=upstream.token if upstream else "",
        hook=hook_command(task, bridge),
        home=inside.home,
        given=inside.given,
        folders=usable,
        sealed=task.is_sealed,
        online=task.is_online and not task.blind,
        read_only=task.read_only or task.blind,
        no_tools=task.blind,
        answer_schema=task.answer_schema,
        tree=folders.outside.tree,
        tools={name: f"{bridge.url}/tools/{name}" for name in tools.servers},
        tools_pass=tools.stand_in,
    )


def _prompt(task: Task, folders: StepFolders, adapter: Adapter) -> str:
    """An agent's file tools expand no variables, so it is told the paths."""
    prompt = task.prompt
    if adapter.mention:
        top_level = [each.name for each in folders.outside.tree.iterdir()]
        prompt = mentions.as_text(prompt, adapter.mention, task.step.prompt, top_level)
    paragraphs = [prompt]
    mentioned = set(re.findall(r"\$\{?(\w+)", task.prompt))
    for name, path in folders.variables.items():
        if name in mentioned:
            paragraphs.append(f"${name} is {path}")
    if task.answer_schema and not adapter.takes_schema:
        ask = "End with nothing but JSON that fits this schema:"
        paragraphs.append(f"{ask}\n{json.dumps(task.answer_schema)}")
    return "\n\n".join(paragraphs)


def _login_variables(
    task: Task,
    folders: StepFolders,
    upstream: Upstream | None,
) -> dict[str, str]:
    if not upstream:
        return {
            "HOME": str(Path.home()),
            "GIT_CONFIG_GLOBAL": str(folders.inside.home / ".gitconfig"),
        }
    # A loop may pass the real key for its checks. The agent still gets the stand-in.
    vendor = upstream.vendor
    keys = (upstream.key_variable, vendor.key_variable, vendor.token_variable)
    return {name: upstream.token for name in environment.passed(task.sandbox.env) if name in keys}
