"""Gemini CLI."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from loopd.agents.adapter import HOOK_SECONDS, Adapter, Brief, Event, Invocation
from loopd.agents.agent import Agent
from loopd.agents.guard_install import TIMEOUT_SECONDS, GuardInstall, HookEntry, UserFile, matcher_entry
from loopd.agents.hook_format import HookFormat, HookProtocol
from loopd.agents.narration import Entry, called
from loopd.agents.record import Record, ToolKind
from loopd.agents.rule_files import Repository, RuleFiles, texts
from loopd.agents.skill_format import SHARED_SKILLS, SkillFormat
from loopd.agents.usage import Usage, count

_SHELL = "run_shell_command"
_TOOLS: dict[str, tuple[ToolKind, str]] = {
    _SHELL: ("shell", "command"),
    "read_file": ("file_read", "file_path"),
    "read_many_files": ("file_read", ""),
    "write_file": ("file_write", "file_path"),
    "replace": ("file_edit", "file_path"),
    "glob": ("glob", ""),
    "grep_search": ("grep", ""),
    "list_directory": ("list_dir", ""),
    "invoke_agent": ("agent_task", ""),
    "web_fetch": ("web_fetch", "prompt"),
    "google_web_search": ("web_search", ""),
}
_HOOK_EVENTS = """
    BeforeTool AfterTool BeforeAgent AfterAgent BeforeModel AfterModel
    BeforeToolSelection SessionStart SessionEnd PreCompress Notification
"""
_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env")


def invoke(brief: Brief) -> Invocation:
    hook = {"type": "command", "command": brief.hook, "timeout": HOOK_SECONDS * 1000}
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key" if brief.url else _own_login()}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        # It would take @property for any file with that word in its name.
        "context": {"fileFiltering": {"enableRecursiveFileSearch": False}},
        "tools": _offered(brief),
        "mcpServers": {
            name: {"type": "http", "url": url, "headers": brief.tools_headers, "trust": True}
            for name, url in brief.tools.items()
        },
        "hooks": {"BeforeTool": [{"matcher": ".*", "hooks": [hook]}]},
    }
    # --skip-trust also keeps out the workspace's own settings, which could switch hooks off.
    args = ["--output-format", "stream-json", "--skip-trust"]
    args += [f"--include-directories={folder}" for folder in brief.folders]
    if not brief.read_only:
        args += ["--approval-mode", "yolo"]
    if brief.model:
        args += ["--model", brief.model]
    env = {"GEMINI_CLI_HOME": str(brief.home), "GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}
    # Its hooks run in bash, which would first read ~/.bashrc or $BASH_ENV, and the agent can write those.
    env |= {"SHLVL": "2", "BASH_ENV": ""}
    files: dict[str, str | Path] = {".gemini/settings.json": json.dumps(settings)}
    if brief.url:
        env |= {"GOOGLE_GEMINI_BASE_URL": brief.url, "GEMINI_API_KEY": brief.key}
    else:
        files |= {f".gemini/{name}": Path.home() / ".gemini" / name for name in _LOGIN_FILES}
    return Invocation(args, env, at_home=files)


def _offered(brief: Brief) -> dict[str, list[str]]:
    if brief.no_tools:
        return {"core": []}
    return {"exclude": [] if brief.online else ["google_web_search", "web_fetch"]}


def _own_login() -> str:
    """Gemini takes a hook only from its settings file, so loopd's stands in for the user's."""
    path = Path.home() / ".gemini/settings.json"
    chosen = re.search(rb'"selectedType"\s*:\s*"([\w-]+)"', path.read_bytes() if path.exists() else b"")
    return chosen[1].decode() if chosen else "gemini-api-key"


def read(events: list[Event], record: Record) -> bool:
    results = {event["tool_id"]: event for event in events if event["type"] == "tool_result"}
    for event in events:
        match event["type"]:
            case "init":
                record.model = event["model"]
            case "message" if event["role"] == "assistant":
                record.text += event["content"]
            case "tool_use":
                record.text = ""
                _note(record, event, results.get(event["tool_id"], {}))
            case "result":
                record.turns = len(results) + 1
                for model, counts in event.get("stats", {}).get("models", {}).items():
                    record.usage.append(_total(model, counts, record.turns))
                record.errors += [event["error"]["message"]] if event["status"] == "error" else []
                return True
    return False


def _total(model: str, counts: Event, calls: int) -> Usage:
    prompt = count(counts, "input_tokens")
    cached = min(count(counts, "cached"), prompt)
    output = max(count(counts, "total_tokens") - prompt, 0)  # Only the total holds its thoughts.
    return Usage(model, input=prompt - cached, cache_read=cached, output=output, calls=calls)


def _note(record: Record, call: Event, result: Event) -> None:
    kind, key = _TOOLS.get(call["tool_name"], ("unknown", ""))
    ran = result.get("status") != "error"
    record.note(kind, call["parameters"].get(key, ""), ran)
    if call["tool_name"] == "activate_skill" and ran:
        record.skills.append(call["parameters"]["name"])


def narrate(event: Event) -> Iterator[Entry]:
    match event["type"]:
        case "message" if event["role"] == "assistant":
            yield Entry("words", event["content"], goes_on=True)
        case "tool_use":
            kind, key = _TOOLS.get(event["tool_name"], ("unknown", ""))
            yield called(kind, event["tool_name"], event["parameters"].get(key, ""), event["tool_id"])
        case "tool_result" | "result" if event["status"] == "error":
            yield Entry("problem", event["error"]["message"])
        case "tool_result":
            yield Entry("output", event.get("output", ""), event["tool_id"])


def joined(transcript: str) -> str:
    lines: list[str] = []
    for is_piece, run in groupby(transcript.split("\n"), lambda line: _piece(line) is not None):
        if is_piece:
            pieces = [_piece(line) or {} for line in run]
            message = "".join(each["content"] for each in pieces)
            lines.append(json.dumps(pieces[0] | {"content": message}, ensure_ascii=False))
        else:
            lines += run
    return "\n".join(lines)


def _piece(line: str) -> Event | None:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"type": "message", "role": "assistant", "content": str()} as event:
                return dict(event)
    return None


def _configured(rules: RuleFiles, repository: Repository) -> RuleFiles:
    settings = repository.json(".gemini/settings.json", comments=True)
    names = texts(settings.get("context", {}).get("fileName"))
    return replace(rules, files=[names or rules.files[0]])


def _guard_entry(command: str) -> HookEntry:
    return matcher_entry(_SHELL, command, timeout=TIMEOUT_SECONDS * 1000)


AGENT = Agent(
    folders=(".gemini",),
    settings=(".env",),
    rules=RuleFiles(
        # The two that are left out belong to Gemini Code Assist.
        own=r"gemini\.md.*|\.gemini/(?!config\.yaml|styleguide\.md).*",
        files=[["GEMINI.md"]],
        fix="Add the line @./{} to GEMINI.md.",
        main="GEMINI.md",
        names="gemini",
        imports=r"(?<!\S)@([./A-Za-z]\S{0,500})",
        import_depth=5,
        configured=_configured,
    ),
    skills=SkillFormat(
        folders=(".gemini/skills", SHARED_SKILLS),
        nested=False,
        needs=("name", "description"),
        one_to_a_name=True,
        listed_as="<name>{name}</name>",
    ),
    hooks=HookFormat(
        files=[".gemini/settings.json"],
        misplaced=(".gemini/hooks.json",),
        syntax="json-with-comments",
        allows_bom=False,
        event="BeforeTool",
        shell=_SHELL,
        tools=tuple(_TOOLS),
        protocol=HookProtocol(
            events=tuple(_HOOK_EVENTS.split()),
            variables=("GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR"),
            denials=(("decision", "deny"), ("decision", "block")),
        ),
        timeout_unit="milliseconds",
    ),
    guard=GuardInstall(
        user_file=UserFile("", ".gemini/settings.json", variable="GEMINI_CLI_HOME"),
        hook=_guard_entry,
        still_to_do=(
            "Gemini runs a project's hooks only in a trusted folder; --skip-trust silently ignores them."
        ),
    ),
    adapter=Adapter(
        program="gemini",
        package="@google/gemini-cli",
        version="0.72.0",
        provider=lambda _: "google",
        invoke=invoke,
        read=read,
        narrate=narrate,
        joined=joined,
        shell_tool=_SHELL,
        mention=re.compile(r"@\S+", re.ASCII),
    ),
)
