"""Writes the guard into an agent's own hook file."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

from loopd.cli import hook
from loopd.cli.output import say
from loopd.errors import ConfigError, LoopdError, Problem

MARK = "loopd guard refused or failed"


class Hooks(NamedTuple):
    project: str
    user: str
    """Its first part is the variable that moves it, then that variable's default under the home directory."""
    keys: tuple[str, ...]
    step: str
    """What the person must still do."""


_RESTART = "Restart the agent, which reads its hooks when it starts."
FILES = {
    "claude-code": Hooks(
        ".claude/settings.json", "CLAUDE_CONFIG_DIR:.claude:settings.json", ("hooks", "PreToolUse"), _RESTART
    ),
    "codex": Hooks(
        ".codex/hooks.json",
        "CODEX_HOME:.codex:hooks.json",
        ("hooks", "PreToolUse"),
        "Codex silently skips a hook until it is trusted. Start Codex; trust the project and the hook.",
    ),
    "gemini": Hooks(
        ".gemini/settings.json",
        "GEMINI_CLI_HOME::.gemini/settings.json",
        ("hooks", "BeforeTool"),
        "Gemini runs a project's hooks only in a trusted folder, and --skip-trust silently ignores them.",
    ),
    "opencode": Hooks(
        ".opencode/plugins/loopd-guard.js",
        "XDG_CONFIG_HOME:.config:opencode/plugins/loopd-guard.js",
        (),
        "Restart OpenCode, and never pass --pure, which skips plugins.",
    ),
    "antigravity": Hooks(
        ".agents/hooks.json", "::.gemini/config/hooks.json", ("loopd-guard", "PreToolUse"), _RESTART
    ),
    "cursor": Hooks(
        ".cursor/hooks.json", "::.cursor/hooks.json", ("hooks", "beforeShellExecution"), _RESTART
    ),
    "copilot": Hooks(
        ".github/hooks/loopd-guard.json",
        "COPILOT_HOME:.copilot:hooks/loopd-guard.json",
        ("hooks", "preToolUse"),
        "Under -p, a project's hooks need a trusted folder or GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true.",
    ),
}

_PLUGIN = """\
// Written by loopd guard install.
import { spawnSync } from "node:child_process"

export const LoopdGuard = async ({ directory }) => ({
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool !== "bash") return
    const input = JSON.stringify({ tool_name: tool, tool_input: args, cwd: directory })
    const done = spawnSync("sh", ["-c", COMMAND], { input, encoding: "utf8", timeout: 20000 })
    if (done.status !== 0) throw new Error(done.stderr || "loopd guard did not answer")
  },
})
"""


def install(agent: str, folder: Path, repo: Path | None) -> None:
    """With no `repo`, for the user."""
    hooks = FILES[agent]
    variable, default, name = hooks.user.split(":")
    path = repo / hooks.project if repo else Path(os.environ.get(variable) or Path.home() / default) / name
    if folder == Path.cwd() and not (folder / "policies").is_dir() and not (folder / "loopd.yaml").exists():
        folder = repo or Path.home()
    hook.policy_text(folder)  # A broken policy would deny every command, so it is refused here.
    command = _command(agent, folder)
    text = _merged(agent, path, command) if hooks.keys else _PLUGIN.replace("COMMAND", json.dumps(command))
    changed = _write(path.resolve(), text.encode(errors="backslashreplace"))
    say(f"{'Installed the guard' if changed else 'The guard is already'} in {path}.")
    say(f"It applies the built-in rules, and any in {folder / 'policies'}.\n{hooks.step}")


def _command(agent: str, folder: Path) -> str:
    """Agents run the command anyway when a hook is missing, crashes or hangs, so the shell denies for it."""
    limit = ["timeout", "10"] if shutil.which("timeout") else []
    guard = shlex.join([*limit, sys.executable, "-P", "-m", "loopd", "-C", str(folder), "guard"])
    if agent == "antigravity":
        denial = json.dumps({"decision": "deny", "reason": MARK})
        return f"{guard} | grep '\"decision\"' || echo '{denial}'"
    allow = """ && echo '{"permission":"allow"}'""" if agent == "cursor" else ""
    return f'{guard}{allow} || {{ echo "{MARK}" >&2; exit 2; }}'


def _entry(agent: str, command: str) -> dict[str, Any]:
    handler = {"type": "command", "command": command, "timeout": 20}
    entries: dict[str, dict[str, Any]] = {
        "cursor": {"command": command, "failClosed": True},
        "copilot": {"type": "command", "bash": command, "timeoutSec": 20},
        "antigravity": {"matcher": "run_command", "hooks": [handler]},
        "gemini": {"matcher": "run_shell_command", "hooks": [handler | {"timeout": 20_000}]},
    }
    return entries.get(agent, {"matcher": "Bash", "hooks": [handler | {"onFailure": "block"}]})


def _merged(agent: str, path: Path, command: str) -> str:
    settings = _read(path)
    section, event = FILES[agent].keys
    try:
        entries = settings.setdefault(section, {}).setdefault(event, [])
        off = settings.get("disableAllHooks") or settings.get("hooksConfig", {}).get("enabled") is False
        if (entry := _entry(agent, command)) not in entries:
            entries[:] = [*_without_guard(entries), entry]
    except (AttributeError, TypeError):
        raise LoopdError(
            f"{path}: {section}.{event} is not a list of hooks. Fix it, and try again."
        ) from None
    if off:
        raise LoopdError(f"{path} switches all hooks off, so the guard would not run. Remove that setting.")
    if agent in ("cursor", "copilot"):
        settings.setdefault("version", 1)
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def _without_guard(entries: list[Any]) -> list[Any]:
    """An earlier install may share its entry with handlers that a person added."""
    kept = []
    for entry in entries:
        if MARK not in str(entry):
            kept.append(entry)
        elif others := _without_guard(entry.get("hooks", [])):
            kept.append(entry | {"hooks": others})
    return kept


def _read(path: Path) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("A key is given twice")
        return dict(pairs)

    data = path.read_bytes() if path.exists() else b""
    try:
        return json.loads(data, object_pairs_hook=unique) if data.strip() else {}
    except (ValueError, RecursionError) as error:
        cause = (
            f"{getattr(error, 'msg', error)}. Make it plain JSON in UTF-8, with no comments, and try again."
        )
        raise ConfigError(Problem(str(path), getattr(error, "lineno", 1), cause)) from None


def _write(path: Path, data: bytes) -> bool:
    if path.exists() and path.read_bytes() == data:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch()
    if path.exists():
        shutil.copymode(path, draft)
    draft.write_bytes(data)
    draft.replace(path)
    return True
