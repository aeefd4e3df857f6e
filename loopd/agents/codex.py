"""Codex."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from loopd.agents.adapter import HOOK_SECONDS, TOOLS_VARIABLE, Adapter, Brief, Event, Invocation
from loopd.agents.agent import Agent
from loopd.agents.guard_install import GuardInstall, UserFile, matcher_entry
from loopd.agents.hook_format import PERMISSION_DENIALS, HookFormat, HookProtocol, Switch
from loopd.agents.narration import PLAIN_LINE, Entry, called, exited
from loopd.agents.record import Record, ToolKind
from loopd.agents.rule_files import Repository, RuleFiles, texts
from loopd.agents.skill_format import ANY_UNQUOTED, SHARED_SKILLS, Skill, SkillFormat
from loopd.agents.usage import Usage, count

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
_DENIAL = "blocked by PreToolUse hook: "
_USUAL_MODEL = "gpt-6.3-astra"
_TOOL_FEATURES = (
    "shell_tool unified_exec view_image multi_agent goals image_generation sleep_tool tool_suggest"
)
_NO_TOOLS = [
    *(f"features.{name}=false" for name in _TOOL_FEATURES.split()),
    "tools.experimental_request_user_input.enabled=false",
]
_HOOK_EVENTS = """
    PreToolUse PostToolUse PermissionRequest UserPromptSubmit PreModelRequest PreCompact
    PostCompact SessionStart SessionEnd Stop Interrupt SubagentStart SubagentStop
"""
_TOOLS: dict[str, ToolKind] = {
    "web_search": "web_search",
    "mcp_tool_call": "unknown",
    "collab_tool_call": "agent_task",
}


def invoke(brief: Brief) -> Invocation:
    hook = f'{{type="command",command={json.dumps(brief.hook)},timeout={HOOK_SECONDS},onFailure="block"}}'
    config = [*_QUIET, f'hooks.PreToolUse=[{{matcher=".*",hooks=[{hook}]}}]']
    given = {"schema.json": json.dumps(brief.answer_schema)}
    if brief.no_tools:
        given["models.json"] = _models_without_tools(brief.model or _USUAL_MODEL)
        config += [*_NO_TOOLS, f"model_catalog_json={json.dumps(str(brief.given / 'models.json'))}"]
    for name, url in brief.tools.items():
        keys = f'url="{url}",bearer_token_env_var="{TOOLS_VARIABLE}",default_tools_approval_mode="approve"'
        config.append(f"mcp_servers.{name}={{{keys},required=true}}")
    if not brief.online:
        config.append('web_search="disabled"')
    if brief.url:
        provider = f'{{name="loopd",base_url="{brief.url}/v1",wire_api="responses",env_key="{_KEY}"}}'
        config += ['model_provider="loopd"', f"model_providers.loopd={provider}"]
    # Codex's own sandbox cannot start inside loopd's, and would keep a worker from committing.
    access = "read-only" if brief.read_only and not brief.sealed else "danger-full-access"
    args = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", access, *_HOOKS_ON]
    args += [word for setting in config for word in ("-c", setting)]
    if brief.model:
        args += ["--model", brief.model]
    # OpenAI refuses a schema that leaves room for other keys. The prompt asks for the JSON in any case.
    if (brief.answer_schema or {}).get("additionalProperties") is False:
        args += ["--output-schema", str(brief.given / "schema.json")]
    env = {_KEY: brief.key} if brief.url else {}
    return Invocation([*args, "-"], env, given=given)


def _models_without_tools(model: str) -> str:
    """No setting takes away the tools that Codex's own list of models gives to each."""
    entry = {
        "slug": model,
        "display_name": model,
        "base_instructions": "Answer what you are asked.",
        "shell_type": "disabled",
        "visibility": "list",
        "supported_in_api": True,
        "priority": 1,
        "supported_reasoning_levels": [],
        "support_verbosity": False,
        "truncation_policy": {"mode": "tokens", "limit": 10_000},
        "experimental_supported_tools": [],
    }
    return json.dumps({"models": [entry]})


def read(events: list[Event], record: Record) -> bool:
    # An item keeps the place where it started, and the state in which it was last seen.
    items = {event["item"]["id"]: event["item"] for event in events if event["type"].startswith("item.")}
    for item in items.values():
        _note(record, item)
    ends = [event for event in events if event["type"] in ("turn.completed", "turn.failed")]
    record.turns = sum(record.tools.values()) + len(ends)
    for end in ends:
        if "error" in end:
            record.errors.append(end["error"]["message"])
        else:
            record.usage.append(_total(end["usage"], record.turns))
    return bool(ends)


def _total(counts: Event, calls: int) -> Usage:
    prompt = count(counts, "input_tokens")
    cached = min(count(counts, "cached_input_tokens"), prompt)
    output = count(counts, "output_tokens")
    return Usage(input=prompt - cached, cache_read=cached, output=output, calls=calls)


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


def narrate(event: Event) -> Iterator[Entry]:
    item = event.get("item", {})
    match event["type"], item.get("type"):
        case "item.started", "command_execution":
            yield Entry("command", _unwrapped(item["command"]))
        case "item.completed", "command_execution":
            yield Entry("output", item["aggregated_output"])
            yield from exited(item["exit_code"])
        case "item.completed", "file_change":
            for change in item["changes"]:
                verb = {"add": "Wrote", "delete": "Deleted"}.get(change["kind"], "Edited")
                yield Entry("edit", f"{verb} {change['path']}")
            if item["status"] != "completed":
                yield Entry("problem", "The edit failed.")
        case "item.completed", "agent_message":
            yield Entry("words", item["text"])
        case "item.completed", other if other in _TOOLS:
            yield called(_TOOLS[other], item.get("tool") or other)
        case "turn.failed", _:
            yield Entry("problem", event["error"]["message"])
        # It tells of a denial on standard error alone.
        case kind, _ if kind == PLAIN_LINE and _DENIAL in event["text"]:
            yield Entry("problem", f"Denied: {event['text'].partition(_DENIAL)[2]}")


def _unwrapped(command: str) -> str:
    """What the model wrote, without the `bash -c` that Codex puts round it."""
    with suppress(ValueError):
        _, flag, script = shlex.split(command)
        if flag in ("-c", "-lc"):
            return script
    return command


def _configured(rules: RuleFiles, repository: Repository) -> RuleFiles:
    config = tomllib.loads(repository.text(".codex/config.toml"))
    fallbacks = [[name] for name in texts(config.get("project_doc_fallback_filenames"))]
    limit = int(config.get("project_doc_max_bytes", 0)) or rules.total_limit
    return replace(rules, files=rules.files + fallbacks, total_limit=limit)


def _is_held_back(skill: Skill, repository: Repository) -> bool:
    policy = repository.text(skill.path.removesuffix("SKILL.md") + "agents/openai.yaml")
    return bool(re.search("allow_implicit_invocation: *false", policy))


def _key_fault(key: str, value: object) -> str | None:
    if key in ("hooks", "description"):
        return None
    return "is not a key that Codex knows. Remove it."


AGENT = Agent(
    folders=(".codex", ".agents"),
    rules=RuleFiles(
        own=r"agents?(\.override)?\.md.*|\.codex/.*",
        files=[["AGENTS.override.md"], ["AGENTS.md"]],
        fix="Put its rules in AGENTS.md.",
        names=r"agents?(\.override)?",
        nested=False,
        fix_if_hidden="Merge the two.",
        total_limit=32_768,
        configured=_configured,
    ),
    skills=SkillFormat(
        folders=(SHARED_SKILLS, ".codex/skills"),
        needs=("description",),
        allows_bom=False,
        mends=ANY_UNQUOTED,
        longest_name=64,
        is_held_back=_is_held_back,
        listed_as="(?m)^- {name}: ",
    ),
    hooks=HookFormat(
        files=[".codex/hooks.json"],
        misplaced=(".codex/settings.json",),
        allows_bom=False,
        event="PreToolUse",
        shell="Bash",
        tools=("apply_patch", "Edit", "Write"),
        name_list=r"[\w|]+",
        protocol=HookProtocol(
            events=tuple(_HOOK_EVENTS.split()),
            variables=("CODEX_HOME",),
            denials=PERMISSION_DENIALS,
            needs_stderr=True,
            needs_exit_0=True,
            options=("onFailure", "async"),
        ),
        timeout_unit="whole-seconds",
        key_fault=_key_fault,
        switch=Switch(
            file="config.toml",
            key="features.hooks",
            off="false",
            is_off=lambda text: not tomllib.loads(text)["features"]["hooks"],
        ),
    ),
    guard=GuardInstall(
        user_file=UserFile(".codex", "hooks.json", variable="CODEX_HOME"),
        hook=lambda command: matcher_entry("Bash", command, onFailure="block"),
        still_to_do=(
            "Codex silently skips a hook until it is trusted. Start Codex; trust the project and the hook."
        ),
    ),
    adapter=Adapter(
        program="codex",
        package="@openai/codex",
        version="0.177.4",
        provider=lambda _: "openai",
        invoke=invoke,
        read=read,
        narrate=narrate,
        usual_model=_USUAL_MODEL,
    ),
)
