"""A step that is an agent."""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from loopd.agents import vendors
from loopd.agents.adapter import SEALED_VARIABLE, Adapter, Brief, answer_in
from loopd.agents.record import Record
from loopd.errors import LoopdError, Unavailable
from loopd.sandbox.launch import Finished
from loopd.steps.ending import needing, result_of
from loopd.steps.folders import Room
from loopd.steps.hook import Guard, hook_command
from loopd.steps.proxy.access import Door, Upstream
from loopd.steps.proxy.bridge import Bridge, bridge_to, listed_hosts
from loopd.steps.proxy.meter import Halt, Meter
from loopd.steps.task import Result, Task
from loopd.text import clip, one_line, redact

MAX_TRANSCRIPT = 64 << 20
_KEPT_TRANSCRIPT = 4 << 20


def run_agent(room: Room, adapter: Adapter, upstream: Upstream | None) -> Result:
    task = room.task
    meter = upstream.meter if upstream else Meter("", task.max_tokens)
    guard = Guard(task.policy, str(room.inside.tree))
    door = Door(listed_hosts(room), upstream, guard)
    with bridge_to(room, door) as bridge, adapter.tidily(room.outside.tree):
        finished = _launch(room, adapter, bridge, upstream, meter)
    result = result_of(room, finished)
    record, complete = adapter.record(result.stdout)
    _complete(record, task, guard, meter)
    result = replace(
        result,
        stdout=clip(redact(result.stdout, task.sandbox.env), _KEPT_TRANSCRIPT),
        truncated=len(result.stdout) > _KEPT_TRANSCRIPT,
        record=record,
    )
    halt = meter.halt
    if not halt and result.outcome == "done":
        is_whole = complete and not finished.truncated
        halt = _failure(adapter, result, meter, is_whole) or _unguarded(record, guard)
    return replace(result, **halt._asdict()) if halt else result


def upstream_for(task: Task, adapter: Adapter) -> Upstream | None:
    """None where the CLI is to use its own login."""
    provider = adapter.provider(task.step.model)
    vendor, url = vendors.VENDORS[provider], task.settings.upstreams.get(provider)
    if key := (task.key or os.environ.get(vendor.key_variable, "")).strip():
        meter = Meter(vendor.key_variable, task.max_tokens)
        return Upstream(vendor, url or vendor.url, key, meter, task.is_online)
    if task.sandbox.kind == "host" and not url:
        return None
    fix = f"Set {vendor.key_variable} in loopd's environment"
    other = "to any value if the upstream needs none" if url else "or use its own login with sandbox: host"
    raise LoopdError(f"{task.step.agent} has no key. {fix}, {other}.")


def _launch(
    room: Room, adapter: Adapter, bridge: Bridge, upstream: Upstream | None, meter: Meter
) -> Finished:
    invocation = adapter.invoke(_brief(room, bridge, upstream))
    for name, text in invocation.given.items():
        room.give(name, text)
    for name, content in invocation.at_home.items():
        room.put_at_home(name, content)
    env = bridge.env | invocation.env | {"LOOPD_PROMPT": room.give("prompt", _prompt(room, adapter))}
    env |= {SEALED_VARIABLE: "1"} if room.task.sandbox.kind != "host" else {}
    if not upstream:
        env |= {"HOME": str(Path.home()), "GIT_CONFIG_GLOBAL": str(room.inside.home / ".gitconfig")}
    elif upstream.vendor.key_variable in room.task.sandbox.env:  # The loop's checks may need the real one.
        env[upstream.vendor.key_variable] = upstream.token
    script = "\n".join([*map(needing, ("curl", *adapter.needs)), 'exec "$@" <"$LOOPD_PROMPT"'])
    argv = [*bridge.prefix, "/bin/sh", "-c", script, "sh", adapter.program, *invocation.args]

    def halted() -> bool:
        if room.task.pay:
            with suppress(Unavailable):  # paid at the next look, or at the end
                meter.settle(room.task.pay)
        return meter.halt is not None

    return room.run(argv, env, MAX_TRANSCRIPT, halted)


def _brief(room: Room, bridge: Bridge, upstream: Upstream | None) -> Brief:
    task, inside = room.task, room.inside
    return Brief(
        model=task.step.model,
        url=bridge.url if upstream else None,
        key=upstream.token if upstream else "",
        hook=hook_command(room, bridge),
        home=inside.home,
        given=inside.given,
        folders=[inside.given, inside.out, *([inside.handoff] if task.handoff else [])],
        sealed=task.sandbox.kind != "host",
        online=task.is_online,
        read_only=task.read_only,
        answer_schema=task.answer_schema,
    )


def _prompt(room: Room, adapter: Adapter) -> str:
    """An agent's file tools expand no variables, so it is told the paths that its prompt mentions."""
    task = room.task
    mentioned = set(re.findall(r"\$\{?(\w+)", task.prompt))
    notes = [f"${name} is {path}" for name, path in room.paths.items() if name in mentioned]
    if task.answer_schema and not adapter.takes_schema:
        notes.append(f"End with nothing but JSON that fits this schema:\n{json.dumps(task.answer_schema)}")
    return "\n\n".join([task.prompt, *notes])


def _complete(record: Record, task: Task, guard: Guard, meter: Meter) -> None:
    """The proxy's count also covers calls that the CLI does not report."""
    meter.spend(0 if meter.tokens else record.tokens)
    record.tokens, record.denied = meter.tokens, guard.denied
    record.model = meter.model or record.model or task.step.model
    for files in (record.files_read, record.files_modified):
        files[:] = dict.fromkeys(path.removeprefix(f"{guard.workspace}/") for path in files)
    if task.answer_schema and record.answer is None:
        record.answer = answer_in(record.text)


def _failure(adapter: Adapter, result: Result, meter: Meter, complete: bool) -> Halt | None:
    errors = result.record.errors
    if not (errors or result.exit_code):
        unreadable = f"What {adapter.program} printed cannot be read. Use the version in loopd's Dockerfile."
        return None if complete else Halt("error", unreadable)
    said = " ".join(errors) or result.stderr[-600:] or result.stdout[-600:]
    if vendors.is_usage_limit(" ".join(errors)):
        return Halt("out-of-quota", one_line(said, 600), vendors.reset_time(said, {}))
    failed = f"{adapter.program} failed (exit {result.exit_code}): {one_line(said, 600)}"
    return meter.trouble or Halt("error", failed)


def _unguarded(record: Record, guard: Guard) -> Halt | None:
    """Hooks can fail open, so the transcript is held against the guard's answers."""
    if len(record.commands) <= guard.allowed:
        return None
    fix = "Its hook is not working: run loopd doctor."
    return Halt("error", f"The agent ran commands that the guard did not allow. {fix}")
