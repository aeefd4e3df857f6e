"""Codex."""

import json
import shlex
from contextlib import suppress

from loopd.agents.adapter import HOOK_SECONDS, Adapter, Brief, Event, Invocation
from loopd.agents.record import Record, ToolKind

_KEY = "LOOPD_MODEL_KEY"
_QUIET = [
    'approval_policy="never"',
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
    "feedback.enabled=false",
    "features.plugins=false",
    "features.apps=false",
    "features.unbounded_connection_retries=false",
    # A login shell would replace the PATH that the step was given.
    "allow_login_shell=false",
]
# What is typed into a running terminal never reaches a hook.
_HOOKS_ON = ["--enable", "hooks", "--dangerously-bypass-hook-trust", "--disable", "unified_exec_tty"]
_TOOLS: dict[str, ToolKind] = {
    "web_search": "web_search",
    "mcp_tool_call": "unknown",
    "collab_tool_call": "agent_task",
}


def invoke(brief: Brief) -> Invocation:
    hook = f'{{type="command",command={json.dumps(brief.hook)},timeout={HOOK_SECONDS},onFailure="block"}}'
    config = [*_QUIET, f'hooks.PreToolUse=[{{matcher=".*",hooks=[{hook}]}}]']
    config += [] if brief.online else ['web_search="disabled"']
    if brief.url:
        provider = f'{{name="loopd",base_url="{brief.url}/v1",wire_api="responses",env_key="{_KEY}"}}'
        config += ['model_provider="loopd"', f"model_providers.loopd={provider}"]
    # Codex's own sandbox cannot start inside loopd's, and would keep a worker from committing.
    access = "read-only" if brief.read_only and not brief.sealed else "danger-full-access"
    args = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", access, *_HOOKS_ON]
    args += [word for setting in config for word in ("-c", setting)]
    args += ["--model", brief.model] if brief.model else []
    # OpenAI refuses a schema that leaves room for other keys. The prompt asks for the JSON in any case.
    if (brief.answer_schema or {}).get("additionalProperties") is False:
        args += ["--output-schema", str(brief.given / "schema.json")]
    env = {_KEY: brief.key} if brief.url else {}
    return Invocation([*args, "-"], env, given={"schema.json": json.dumps(brief.answer_schema)})


def read(events: list[Event], record: Record) -> bool:
    # An item keeps the place where it started, and the state in which it was last seen.
    items = {event["item"]["id"]: event["item"] for event in events if event["type"].startswith("item.")}
    for item in items.values():
        _note(record, item)
    ends = [event for event in events if event["type"] in ("turn.completed", "turn.failed")]
    for end in ends:
        if "error" in end:
            record.errors.append(end["error"]["message"])
        else:
            record.tokens += end["usage"]["input_tokens"] + end["usage"]["output_tokens"]
    record.turns = sum(record.tools.values()) + len(ends)
    return bool(ends)


def _note(record: Record, item: Event) -> None:
    match item["type"]:
        case "command_execution":
            record.note("shell", _unwrapped(item["command"]), item["status"] != "declined", item["exit_code"])
        case "file_change":
            for change in item["changes"]:
                kind: ToolKind = "file_write" if change["kind"] == "add" else "file_edit"
                record.note(kind, change["path"], item["status"] == "completed")
        case "agent_message":
            record.text = item["text"]
        case "reasoning":
            record.thoughts += 1
        case other if other in _TOOLS:
            record.note(_TOOLS[other])


def _unwrapped(command: str) -> str:
    """What the model wrote, without the `bash -c` that Codex puts round it."""
    with suppress(ValueError):
        _, flag, script = shlex.split(command)
        if flag in ("-c", "-lc"):
            return script
    return command


ADAPTER = Adapter("codex", "@openai/codex", lambda _: "openai", invoke, read)
