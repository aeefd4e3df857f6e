"""OpenCode."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopd.agents import jsonc
from loopd.agents.adapter import HOOK_SECONDS, Adapter, Brief, Event, Invocation
from loopd.agents.agent import Agent
from loopd.agents.guard_install import NAME, GuardInstall, UserFile
from loopd.agents.hook_format import HookFormat
from loopd.agents.narration import Entry, called, exited
from loopd.agents.record import Record, ToolKind
from loopd.agents.rule_files import Repository, RuleFiles, texts
from loopd.agents.skill_format import SHARED_SKILLS, SkillFormat
from loopd.agents.usage import Usage, count
from loopd.config.settings import Provider

_TOOLS: dict[str, tuple[ToolKind, str]] = {
    "bash": ("shell", "command"),
    "read": ("file_read", "filePath"),
    "write": ("file_write", "filePath"),
    "edit": ("file_edit", "filePath"),
    "apply_patch": ("file_edit", ""),
    "glob": ("glob", ""),
    "grep": ("grep", ""),
    "list": ("list_dir", ""),
    "task": ("agent_task", ""),
    "webfetch": ("web_fetch", "url"),
    "websearch": ("web_search", ""),
}
_VENDORS: dict[str, Provider] = {"anthropic": "anthropic", "google": "google", "openai": "openai"}
_QUIET = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    # It would wait minutes to install a package for plugins. The plugin undoes this for the agent's shell.
    "npm_config_offline": "true",
}
_CONFIG = r"opencode\.jsonc?"
_ADDED = b'\n  "$schema": "https://opencode.ai/config.json",'
_PLUGIN = """// Written by loopd.
import { spawnSync } from "node:child_process"

export const LoopdGuard = async ({ directory }) => ({%s
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool !== "bash") return
    const input = JSON.stringify({ tool_name: "Bash", tool_input: args, cwd: directory })
    const asked = spawnSync("/bin/sh", ["-c", %s], { input, timeout: %d })
    if (asked.status !== 0) throw new Error(String(asked.stderr ?? "") || "loopd's guard gave no answer.")
  },
})
"""
_NPM_ONLINE = '\n  "shell.env": async (_, { env }) => { env.npm_config_offline = "false" },'


def plugin(hook: str, more: str = "") -> str:
    """OpenCode has no hook commands, so this source runs one."""
    return _PLUGIN % (more, json.dumps(hook), HOOK_SECONDS * 1000)


def provider(model: str | None) -> Provider:
    """A model is PROVIDER/NAME. Any but the three vendors is a server that speaks OpenAI's protocol."""
    return _VENDORS.get((model or "").partition("/")[0], "openai")


def invoke(brief: Brief) -> Invocation:
    denied = ["edit", "bash", "task"] if brief.read_only else []
    if not brief.online:
        denied.append("websearch")
    if brief.no_tools:
        denied = ["*"]
    permission = dict.fromkeys(denied, "deny")
    servers: dict[str, Any] = {name: {"enabled": False} for name in _own_servers(brief.tree)}
    for name, url in brief.tools.items():
        servers[name] = _remote(brief, url)
    config: dict[str, Any] = {
        "autoupdate": False,
        "share": "disabled",
        "snapshot": False,
        "plugin": [(brief.given / "guard.js").as_uri()],
        "mcp": servers,
        "permission": permission,
        "agent": {"build": {"permission": permission}},
    }
    model = brief.model
    if brief.url:
        model = model if not model or "/" in model else f"local/{model}"
        config |= _through_proxy(brief, model)
    args = ["run", "--format", "json", "--title", "loopd", "--auto", "--agent", "build"]
    if model:
        args += ["--model", model]
    env = _QUIET | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    return Invocation(args, env, given={"guard.js": plugin(brief.hook, _NPM_ONLINE)})


def _own_servers(tree: Path) -> list[str]:
    """The MCP servers that the repository names. OpenCode has no switch for them all."""
    names: list[str] = []
    for data in _settings_in(tree).values():
        text = jsonc.without_comments(data.decode("utf-8-sig", errors="replace"))
        with suppress(ValueError, RecursionError):
            match json.loads(jsonc.without_last_commas(text)):
                case {"mcp": dict(servers)}:
                    names += servers
    return names


def _settings_in(tree: Path) -> dict[Path, bytes]:
    folders = (tree, tree / ".opencode")
    paths = [folder / f"opencode.{kind}" for folder in folders for kind in ("json", "jsonc")]
    return {path: path.read_bytes() for path in paths if _is_plain(path)}


def _remote(brief: Brief, url: str) -> dict[str, Any]:
    # Its own timeout, of five seconds, would leave out a slow server's tools without a word.
    server = {"type": "remote", "url": url, "enabled": True, "oauth": False, "timeout": 600_000}
    return server | {"headers": brief.tools_headers}


def _through_proxy(brief: Brief, model: str | None) -> dict[str, Any]:
    name, _, model = (model or "openai/").partition("/")
    options = {"baseURL": f"{brief.url}/{'v1beta' if name == 'google' else 'v1'}", "apiKey": brief.key}
    entry: dict[str, Any] = {"options": options, "models": {model: {}} if model else {}}
    if name not in _VENDORS:
        entry["npm"] = "@ai-sdk/openai-compatible"
    return {"enabled_providers": [name], "provider": {name: entry}}


def read(events: list[Event], record: Record) -> bool:
    ended = False
    cost = 0.0
    for event in events:
        part = event.get("part", {})
        match event["type"]:
            case "text":
                record.text = part["text"]
            case "reasoning":
                record.thoughts += 1
            case "tool_use":
                _note(record, part["tool"], part["state"])
            case "step_finish":
                record.usage.append(_usage(part["tokens"]))
                record.turns += 1
                ended = part["reason"] != "tool-calls"
                cost += part["cost"]
            case "error":
                record.errors.append(_cause(event["error"]))
    record.cost = cost or None  # It reports 0 for a model whose price it does not know.
    return ended or bool(record.errors)


def _cause(error: Event) -> str:
    cause: str = error.get("data", {}).get("message") or error["name"]
    return cause


def _usage(counts: Event) -> Usage:
    return Usage(
        input=count(counts, "input"),
        cache_read=count(counts, "cache", "read"),
        cache_write=count(counts, "cache", "write"),
        output=count(counts, "output") + count(counts, "reasoning"),
    )


def _targets(tool: str, state: Event) -> list[str]:
    files = state.get("metadata", {}).get("files")
    if tool == "apply_patch" and files:
        return [file["filePath"] for file in files]
    _, key = _TOOLS.get(tool, ("unknown", ""))
    return [state["input"].get(key, "")]


def _note(record: Record, tool: str, state: Event) -> None:
    kind, _ = _TOOLS.get(tool, ("unknown", ""))
    ran = state["status"] != "error"
    for target in _targets(tool, state):
        record.note(kind, target, ran, state.get("metadata", {}).get("exit"))
    if tool == "skill" and ran:
        record.skills.append(state["input"]["name"])


def narrate(event: Event) -> Iterator[Entry]:
    match event["type"]:
        case "text":
            yield Entry("words", event["part"]["text"])
        case "tool_use":
            yield from _narrate_call(event["part"]["tool"], event["part"]["state"])
        case "error":
            yield Entry("problem", _cause(event["error"]))


def _narrate_call(tool: str, state: Event) -> Iterator[Entry]:
    kind, _ = _TOOLS.get(tool, ("unknown", ""))
    for target in _targets(tool, state):
        yield called(kind, tool, target)
    if state["status"] == "error":
        yield Entry("problem", state["error"])
    elif kind == "shell":
        yield Entry("output", state["output"])
        yield from exited(state.get("metadata", {}).get("exit"))


@contextmanager
def tidily(tree: Path) -> Iterator[None]:
    """OpenCode adds a line to its settings and a .gitignore to its folder. Neither is the agent's work."""
    ignore = tree / ".opencode/.gitignore"
    had_ignore = os.path.lexists(ignore)
    settings = _settings_in(tree)
    if not had_ignore and ignore.parent.is_dir() and not ignore.parent.is_symlink():
        ignore.touch()  # It gives up if it cannot make this file, and a reviewer's tree is read-only.
    try:
        yield
    finally:
        if not had_ignore and _is_plain(ignore):
            ignore.unlink()
        _restore(settings)


def _restore(settings: dict[Path, bytes]) -> None:
    for path, before in settings.items():
        after = path.read_bytes() if _is_plain(path) else b""
        if _ADDED in after and after.replace(_ADDED, b"", 1) == before.lstrip():
            path.write_bytes(before)


def _is_plain(path: Path) -> bool:
    return Path(os.path.realpath(path)) == path and path.is_file() and path.stat().st_size < 1 << 20


def _configured(rules: RuleFiles, repository: Repository) -> RuleFiles:
    globs = []
    for path in repository.matching(_CONFIG):
        config = repository.json(path, comments=True)
        for glob in texts(config.get("instructions")):
            globs.append("/" + glob.removeprefix("./"))
    return replace(rules, also=tuple(repository.globbed(globs)))


AGENT = Agent(
    folders=(".opencode",),
    settings=("opencode.json", "opencode.jsonc"),
    rules=RuleFiles(
        own=rf"{_CONFIG}|\.opencode/.*",
        files=[["AGENTS.md"], ["CLAUDE.md"]],
        fix='Put its rules in AGENTS.md, or list it under "instructions" in opencode.json.',
        configured=_configured,
    ),
    skills=SkillFormat(
        folders=(".opencode/skills", ".opencode/skill", ".claude/skills", SHARED_SKILLS),
        needs=("name", "description"),
        mends=r"(?=.*:)[^\"'|>].*",
        one_to_a_name=True,
        listed_as="<name>{name}</name>",
    ),
    hooks=HookFormat(
        files=[".opencode/plugins/*.js", ".opencode/plugin/*.js"],
        named_in=_CONFIG,
        syntax="javascript",
        shell="bash",
    ),
    guard=GuardInstall(
        user_file=UserFile(".config", f"opencode/plugins/{NAME}.js", variable="XDG_CONFIG_HOME"),
        hook=plugin,
        still_to_do="Restart OpenCode, and never pass --pure, which skips plugins.",
    ),
    adapter=Adapter(
        program="opencode",
        package="opencode-ai",
        version="1.19.5",
        provider=provider,
        invoke=invoke,
        read=read,
        narrate=narrate,
        no_such_tool="tried to call unavailable tool",
        needs=("rg",),
        tidily=tidily,
    ),
)
