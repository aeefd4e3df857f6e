"""Writes the guard into an agent's own hook file."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from loopd.agents.adapter import SEALED_VARIABLE
from loopd.agents.opencode import plugin
from loopd.cli import hook
from loopd.cli.output import say
from loopd.doctor.hooks import FORMATS, why_dropped
from loopd.errors import ConfigError, LoopdError, Problem

MARK = "loopd guard refused or failed"
NAME = "loopd-guard"
# A variable that moves the file, that variable's default under the home directory, and the rest of the path.
_USER_FILES = {
    "claude-code": ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
    "codex": ("CODEX_HOME", ".codex", "hooks.json"),
    "gemini": ("GEMINI_CLI_HOME", "", ".gemini/settings.json"),
    "opencode": ("XDG_CONFIG_HOME", ".config", f"opencode/plugins/{NAME}.js"),
    "antigravity": ("", "", ".gemini/config/hooks.json"),
    "cursor": ("", "", ".cursor/hooks.json"),
    "copilot": ("COPILOT_HOME", ".copilot", f"hooks/{NAME}.json"),
}
_STILL_TO_DO = {
    "codex": "Codex silently skips a hook until it is trusted. Start Codex; trust the project and the hook.",
    "gemini": "Gemini runs a project's hooks only in a trusted folder; --skip-trust silently ignores them.",
    "opencode": "Restart OpenCode, and never pass --pure, which skips plugins.",
    "copilot": "Under -p, trust the folder or set GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS=true.",
}


def install(agent: str, folder: Path, repo: Path | None) -> None:
    """With no `repo`, for the user."""
    path = hook_file(agent, repo)
    if folder == Path.cwd() and not (hook.team_files(folder) or (folder / "loopd.yaml").exists()):
        folder = repo or Path.home()
    hook.policy_text(folder)  # A broken policy would deny every command, so it is refused here.
    command = _command(agent, folder)
    text = plugin(command) if agent == "opencode" else _merged(agent, path, command)
    changed = _write(path.resolve(), text.encode(errors="backslashreplace"))
    say(f"{'Installed the guard' if changed else 'The guard is already'} in {path}.")
    say(f"It applies the built-in rules, and any of loopd's in {folder / 'policies'}.")
    say(_STILL_TO_DO.get(agent, "Restart the agent, which reads its hooks when it starts."))


def hook_file(agent: str, repo: Path | None) -> Path:
    if repo:
        return repo / FORMATS[agent].files[0].replace("*", NAME)
    variable, default, name = _USER_FILES[agent]
    return Path(os.environ.get(variable) or Path.home() / default) / name


def _command(agent: str, folder: Path) -> str:
    """Agents run the command anyway when a hook is missing, crashes or hangs, so the shell denies for it."""
    limit = ["timeout", "10"] if shutil.which("timeout") else []
    guard = shlex.join([*limit, sys.executable, "-P", "-m", "loopd", "-C", str(folder), "guard"])
    if agent == "antigravity":
        denial = json.dumps({"decision": "deny", "reason": MARK})
        return f"{guard} | grep '\"decision\"' || echo '{denial}'"
    allow = """ && echo '{"permission":"allow"}'""" if agent == "cursor" else ""
    # A committed hook comes along into a loop's sandbox, which lacks these paths and has a guard already.
    return f'[ -n "${SEALED_VARIABLE}" ] || {guard}{allow} || {{ echo "{MARK}" >&2; exit 2; }}'


def _entry(agent: str, command: str) -> dict[str, Any]:
    if agent == "cursor":
        return {"command": command, "failClosed": True}
    if agent == "copilot":
        return {"type": "command", "bash": command, "timeoutSec": 20}
    handler = {"type": "command", "command": command, "timeout": 20_000 if agent == "gemini" else 20}
    handler |= {"onFailure": "block"} if agent in ("claude-code", "codex") else {}
    matcher = "Bash|Monitor|PowerShell" if agent == "claude-code" else FORMATS[agent].shell
    return {"matcher": matcher, "hooks": [handler]}


def _merged(agent: str, path: Path, command: str) -> str:
    settings = _read(path)
    if agent in ("cursor", "copilot") and isinstance(settings, dict):
        settings.setdefault("version", 1)
    if cause := why_dropped(agent, path, settings):
        raise LoopdError(f"The guard would not run from {path}. {cause}")
    section = settings.setdefault(NAME if agent == "antigravity" else "hooks", {})
    entries = section.setdefault(FORMATS[agent].event, [])
    if (entry := _entry(agent, command)) not in entries:
        entries[:] = [*_without_guard(entries), entry]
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
        cause = f"{getattr(error, 'msg', error)}. Make it plain JSON in UTF-8, with no comments."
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
