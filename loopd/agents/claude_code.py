"""Claude Code."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopd.agents.adapter import HOOK_SECONDS, Adapter, Brief, Event, Invocation
from loopd.agents.agent import Agent
from loopd.agents.guard_install import GuardInstall, HookEntry, UserFile, matcher_entry
from loopd.agents.hook_format import PERMISSION_DENIALS, HookFormat, HookProtocol, Switch
from loopd.agents.narration import Entry, called
from loopd.agents.record import Record, ToolKind
from loopd.agents.rule_files import AT_PATH, Repository, RuleFiles, texts
from loopd.agents.skill_format import ANY_UNQUOTED, Skill, SkillFormat
from loopd.agents.usage import Usage, count, usage_in

_TOOLS: dict[str, tuple[ToolKind, str]] = {
    "Bash": ("shell", "command"),
    "Read": ("file_read", "file_path"),
    "Write": ("file_write", "file_path"),
    "Edit": ("file_edit", "file_path"),
    "NotebookEdit": ("file_edit", "notebook_path"),
    "Glob": ("glob", ""),
    "Grep": ("grep", ""),
    "Agent": ("agent_task", ""),
    "Task": ("agent_task", ""),
    "WebFetch": ("web_fetch", "url"),
    "WebSearch": ("web_search", ""),
}
_DENIED = [
    "Monitor",  # It runs commands that the guard is not asked about.
    # These move the work into a nested repository, which no proposal holds.
    "EnterWorktree",
    "ExitWorktree",
    "Agent(isolation:worktree)",
]
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}
# A project's settings may set variables, and each of these would switch hooks off or wrap them.
_HOOKS_ON = {"CLAUDE_CODE_SIMPLE": "0", "CLAUDE_CODE_SAFE_MODE": "0", "CLAUDE_CODE_SHELL_PREFIX": ""}
_HOOK_EVENTS = """
    PreToolUse PostToolUse PostToolUseFailure PostToolBatch PermissionRequest
    PermissionDenied UserPromptSubmit UserPromptExpansion Notification MessageDisplay
    Setup SessionStart SessionEnd Stop StopFailure Interrupt SubagentStart SubagentStop
    PreCompact PostCompact PreModelSwitch PostModelSwitch TeammateIdle TaskCreated
    TaskCompleted Elicitation ElicitationResult ConfigChange InstructionsLoaded
    WorktreeCreate WorktreeRemove CwdChanged FileChanged DirectoryAdded
"""
_SETTING_TYPES = {"model": str, "permissions": dict, "env": dict, "disableAllHooks": bool}


def invoke(brief: Brief) -> Invocation:
    route = {}
    if brief.url:
        route = {"ANTHROPIC_BASE_URL": brief.url, "ANTHROPIC_API_KEY": brief.key}
        route |= dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost,::1")
    if brief.sealed:
        # A rootless engine shows the step as root, to whom it refuses bypassPermissions without this.
        route["IS_SANDBOX"] = "1"
    hook = {"type": "command", "command": brief.hook, "timeout": HOOK_SECONDS, "onFailure": "block"}
    settings = {
        "disableAllHooks": False,
        "hooks": {"PreToolUse": [{"matcher": ".*", "hooks": [hook]}]},
        "env": _HOOKS_ON | route,
    }
    args = ["-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"]
    # Under dontAsk it will not write dot files that it deems sensitive. A sandbox makes that safe to lift.
    mode = "bypassPermissions" if brief.sealed and not brief.read_only else "dontAsk"
    args += ["--permission-mode", mode, "--settings", str(brief.given / "claude.json")]
    args += ["--add-dir", *map(str, brief.folders)]
    # Or it would start whatever the repository's .mcp.json names.
    args += ["--strict-mcp-config", "--mcp-config", str(brief.given / "mcp.json")]
    servers = {}
    for name, url in brief.tools.items():
        servers[name] = {"type": "http", "url": url, "headers": brief.tools_headers}
    allowed = [f"mcp__{name}__*" for name in servers]
    env = _QUIET | route
    if brief.no_tools:
        args += ["--tools", ""]
        # It would read the rule files of the folders above its own.
        env["CLAUDE_CODE_DISABLE_CLAUDE_MDS"] = "1"
        # It would read any file that the prompt names after an @.
        env["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
    elif brief.read_only:
        args += ["--tools", "Read,Grep,Glob"]
    else:
        allowed += [*_TOOLS, "Skill"]
        denied = _DENIED if brief.online else [*_DENIED, "WebSearch"]
        args += ["--disallowedTools", ",".join(denied)]
    if allowed:
        args += ["--allowedTools", ",".join(allowed)]
    if brief.model:
        args += ["--model", brief.model]
    if brief.answer_schema:
        args += ["--json-schema", json.dumps(brief.answer_schema)]
    given = {"claude.json": json.dumps(settings), "mcp.json": json.dumps({"mcpServers": servers})}
    return Invocation(args, env, given)


def read(events: list[Event], record: Record) -> bool:
    ends = [event for event in events if event["type"] == "result"]
    refused = {denial["tool_use_id"] for end in ends for denial in end.get("permission_denials", ())}
    results = {block["tool_use_id"]: block for block in _blocks(events, "user", "tool_result")}
    for call in _blocks(events, "assistant", "tool_use"):
        _note(record, call, results.get(call["id"]), call["id"] in refused)
    record.thoughts = len(_blocks(events, "assistant", "thinking"))
    for event in events:
        if event.get("subtype") == "init":
            record.model = event["model"]
        elif event["type"] == "rate_limit_event" and event["rate_limit_info"]["status"] == "rejected":
            record.errors = [f"Usage limit reached: {json.dumps(event['rate_limit_info'])}"]
    # All that is known of a run that was killed.
    messages = [event["message"] for event in events if event["type"] == "assistant"]
    for reply in {message["id"]: message for message in messages}.values():
        record.usage += usage_in(reply["usage"], reply["model"])
    if ends:
        _conclude(record, ends[-1])
    return bool(ends)


def _blocks(events: list[Event], role: str, kind: str) -> list[dict[str, Any]]:
    contents = [event["message"]["content"] for event in events if event["type"] == role]
    return [block for each in contents if isinstance(each, list) for block in each if block["type"] == kind]


def _note(record: Record, call: Event, result: Event | None, refused: bool) -> None:
    kind, key = _TOOLS.get(call["name"], ("unknown", ""))
    failure = str(result["content"]) if result and result.get("is_error") else ""
    exited = re.match(r"Exit code (\d+)", failure)
    never_ran = refused or failure.startswith(("<tool_use_error>", "PreToolUse:", "Permission", "Not run"))
    code = int(exited[1]) if exited else 0 if result and not failure else None
    record.note(kind, call["input"].get(key, ""), not never_ran, code)
    if call["name"] == "Skill" and not failure:
        record.skills.append(call["input"]["skill"])


def _conclude(record: Record, end: Event) -> None:
    record.text = end.get("result") or ""
    record.answer = end.get("structured_output")
    record.turns = end["num_turns"]
    record.is_refused = end.get("stop_reason") == "refusal"
    record.usage = [_total(model, end) for model in end["modelUsage"]]
    if end["is_error"]:
        record.errors.append(record.text or end["subtype"])
    else:
        record.errors = []


def _total(model: str, end: Event) -> Usage:
    """Only these sums hold the output, and the calls that were made on the side."""
    counts = end["modelUsage"][model]
    written = count(counts, "cacheCreationInputTokens")
    for_an_hour = count(end, "usage", "cache_creation", "ephemeral_1h_input_tokens")
    return Usage(
        model,
        input=count(counts, "inputTokens"),
        cache_read=count(counts, "cacheReadInputTokens"),
        cache_write=written,
        output=count(counts, "outputTokens"),
        cache_write_1h=min(for_an_hour, written),
        calls=end["num_turns"],
    )


def narrate(event: Event) -> Iterator[Entry]:
    for block in _blocks([event], "assistant", "text"):
        yield Entry("words", block["text"])
    for call in _blocks([event], "assistant", "tool_use"):
        kind, key = _TOOLS.get(call["name"], ("unknown", ""))
        yield called(kind, call["name"], call["input"].get(key, ""), call["id"])
    for result in _blocks([event], "user", "tool_result"):
        yield from _narrate_result(result)
    if event["type"] == "result" and event["is_error"]:
        yield Entry("problem", event.get("result") or event["subtype"])


def _narrate_result(result: Event) -> Iterator[Entry]:
    text = result.get("content", "")
    if isinstance(text, list):
        text = "\n".join(block.get("text", "") for block in text)
    if not result.get("is_error"):
        yield Entry("output", text, result["tool_use_id"])
    elif text.startswith("Exit code"):
        ending, _, printed = text.partition("\n")
        yield Entry("output", printed)
        yield Entry("problem", ending)
    else:
        # A denial starts by quoting the hook's whole command.
        yield Entry("problem", re.sub(r"^PreToolUse:.*?\}\]: ", "", text))


def _configured(rules: RuleFiles, repository: Repository) -> RuleFiles:
    globs = texts(repository.json(".claude/settings.json").get("claudeMdExcludes"))
    return replace(
        rules,
        excluded=tuple(repository.globbed(globs)),
        excluded_by="claudeMdExcludes in .claude/settings.json",
    )


def _is_held_back(skill: Skill, repository: Repository) -> bool:
    keys = skill.front_matter
    return "paths" in keys or str(keys.get("disable-model-invocation")).lower() == "true"


def _key_fault(key: str, value: Any) -> str | None:
    if isinstance(value, _SETTING_TYPES.get(key, object)):
        return None
    return "has a value of the wrong type, which voids all the settings. Correct it."


def _guard_entry(command: str) -> HookEntry:
    return matcher_entry("Bash|Monitor|PowerShell", command, onFailure="block")


AGENT = Agent(
    folders=(".claude",),
    settings=(".mcp.json",),
    rules=RuleFiles(
        own=r"claude(\.local)?\.md.*|\.claude/.*",
        files=[
            ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"],
            ["AGENTS.md", ".claude/AGENTS.md"],
        ],
        fix="Add the line @{} to CLAUDE.md.",
        main="CLAUDE.md",
        names=r"claude(\.local)?",
        folder=r"\.claude/rules/.+\.md",
        conditional="paths:",
        imports=AT_PATH,
        import_depth=4,
        hidden_from_above=True,
        configured=_configured,
    ),
    skills=SkillFormat(
        folders=(".claude/skills",),
        nested=False,
        mends=ANY_UNQUOTED,
        is_held_back=_is_held_back,
        listed_as=r"(?m)^- {folder}(:| \(|$)",
    ),
    hooks=HookFormat(
        files=[".claude/settings.json", ".claude/settings.local.json"],
        misplaced=(".claude/hooks.json", ".claude/hooks/hooks.json"),
        event="PreToolUse",
        shell="Bash",
        tools=("Read", "Write", "Edit", "MultiEdit", "Glob", "Grep", "WebFetch"),
        name_list=r"[\w|, -]+",
        protocol=HookProtocol(
            events=tuple(_HOOK_EVENTS.split()),
            variables=("CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE"),
            denials=PERMISSION_DENIALS,
            options=("onFailure", "async", "args", "if"),
            runs_in_bash=False,
        ),
        key_fault=_key_fault,
        switch=Switch(
            file="settings.local.json",
            key="disableAllHooks",
            off="true",
            is_off=lambda text: bool(json.loads(text)["disableAllHooks"]),
        ),
    ),
    guard=GuardInstall(
        user_file=UserFile(".claude", "settings.json", variable="CLAUDE_CONFIG_DIR"),
        hook=_guard_entry,
    ),
    adapter=Adapter(
        program="claude",
        package="@anthropic-ai/claude-code",
        version="2.1.358",
        provider=lambda _: "anthropic",
        invoke=invoke,
        read=read,
        narrate=narrate,
        no_such_tool="No such tool available",
        takes_schema=True,
        mention=re.compile(r"(?<![!-~])@\S+", re.ASCII),
    ),
)
