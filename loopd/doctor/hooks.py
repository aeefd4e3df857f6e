"""Hook files that an agent will drop, and hooks that will never run."""

import codecs
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from loopd.doctor.files import Files
from loopd.doctor.report import Problem
from loopd.text import one_line

Fault = tuple[str, str]
"""Where in the file, and the message."""


class Format(NamedTuple):
    files: list[str]
    """The first is where loopd installs its guard."""
    misplaced: str = ""
    """Where people put hooks by mistake."""
    event: str = ""
    """The one that comes before a command."""
    shell: str = ""
    """The shell tool. With none, an event's handlers are listed without matchers."""


FORMATS = {
    "claude-code": Format(
        [".claude/settings.json", ".claude/settings.local.json"], ".claude/hooks.json", "PreToolUse", "Bash"
    ),
    "codex": Format([".codex/hooks.json"], ".codex/settings.json", "PreToolUse", "Bash"),
    "gemini": Format([".gemini/settings.json"], ".gemini/hooks.json", "BeforeTool", "run_shell_command"),
    "opencode": Format([".opencode/plugins/*.js", ".opencode/plugin/*.js"]),
    "antigravity": Format([".agents/hooks.json"], "", "PreToolUse", "run_command"),
    "cursor": Format([".cursor/hooks.json"], "", "beforeShellExecution"),
    "copilot": Format([".github/hooks/*.json"], ".github/hooks.json", "preToolUse"),
}
_DROPPED = "The hooks in this file are dropped"
_BEFORE_A_TOOL = r"(?i)pre_?tool_?use|before_?tool"
_SHELLS = {"Bash", "bash", "run_shell_command", "run_command"}
_CLAUDE_TYPES = {"model": str, "permissions": dict, "env": dict, "disableAllHooks": bool}
_PROJECT = r'"?\$\{?\w+_PROJECT_DIR\}?"?/'
_SCRIPT = re.compile(rf"(?:(?:ba)?sh |python3? |node )?(?:{_PROJECT})?([\w.][\w./-]*\.(?:sh|py|m?js))\b")


def hook_files(agent: str, files: Files) -> list[str]:
    globs = [*FORMATS[agent].files, FORMATS[agent].misplaced]
    return files.matching("|".join(re.escape(glob).replace(r"\*", "[^/]+") for glob in globs))


def problems(agent: str, files: Files) -> Iterator[Problem]:
    for path in hook_files(agent, files):
        for where, message in _faults(agent, files, path):
            yield Problem(agent, path, f"hooks {where}".strip(), message)


def why_dropped(agent: str, path: Path, settings: Any) -> str | None:
    """Why the agent would run none of the hooks in `settings`, were they saved at `path`."""
    files = Files(path.parent)
    faults = [*_settings_faults(agent, files, settings), *_switches(agent, files, "")]
    return next((message for _, message in faults if message.startswith(_DROPPED)), None)


def _switches(agent: str, files: Files, folder: str) -> Iterator[Fault]:
    """Settings beside a hook file that switch it off."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if agent == "codex" and not tomllib.loads(files.text(f"{folder}config.toml"))["features"]["hooks"]:
            yield _dropped("features.hooks", "is false in config.toml. Remove it.")
        if agent == "claude-code" and files.json(f"{folder}settings.local.json")["disableAllHooks"]:
            yield _dropped("disableAllHooks", "is true in settings.local.json. Remove it.")


def _faults(agent: str, files: Files, path: str) -> Iterator[Fault]:
    form = FORMATS[agent]
    if not files.real(path):
        yield "", "This is a link that is broken, or leaves the repository. Put the file itself here."
    elif path == form.misplaced:
        yield "", f"The agent does not look for hooks in this file. Move them to {form.files[0]}."
    elif agent == "opencode":
        yield from _plugin_faults(files.data(path))
    elif agent in ("antigravity", "codex", "gemini") and files.data(path).startswith(codecs.BOM_UTF8):
        yield "BOM", "This file is dropped, since it starts with a byte order mark (BOM). Save it without."
    else:
        try:
            settings = files.json(path, comments=agent == "gemini")
        except ValueError as error:
            yield "", f"This file is dropped, since it is not valid JSON ({error}). Correct it; use UTF-8."
        else:
            yield from _settings_faults(agent, files, settings)
            yield from _switches(agent, files, ".codex/") if agent == "codex" else ()


def _plugin_faults(source: bytes) -> Iterator[Fault]:
    """Node parses the plugin, and runs none of it."""
    if node := shutil.which("node"):
        argv = [node, "--input-type=module", "--check"]
        said = subprocess.run(argv, input=source, capture_output=True, cwd="/", env={}).stderr
        if error := re.search(r"(?m)^SyntaxError.*", said.decode(errors="replace")):
            yield "", f"This plugin is dropped, since it cannot be parsed ({one_line(error[0])}). Correct it."


def _dropped(where: str, cause: str) -> Fault:
    return where, f"{_DROPPED}: {one_line(where, 80)} {cause}"


def _settings_faults(agent: str, files: Files, settings: Any) -> Iterator[Fault]:
    if not isinstance(settings, dict):
        yield _dropped("its top level", "is not an object. Write {...}.")
        return
    if agent == "antigravity":
        sections = settings
    else:
        sections = {"hooks": settings["hooks"]} if "hooks" in settings else {}
        yield from _top_level_faults(agent, settings)
    for name, events in sections.items():
        if not isinstance(events, dict):
            yield _dropped(name, "is taken for a set of hooks. Remove it, or write {EVENT: [...]}.")
            continue
        for event, entries in events.items():
            if not event.startswith(("_", "$")) and event not in ("enabled", "disabled", "description"):
                yield from _event_faults(agent, files, f"{name}.{event}", entries)


def _top_level_faults(agent: str, settings: dict[str, Any]) -> Iterator[Fault]:
    for key, value in settings.items():
        if re.fullmatch(f"{_BEFORE_A_TOOL}|{FORMATS[agent].event}", key):
            yield _dropped(key, 'is at the top level. Put it under "hooks".')
        elif agent == "codex" and key not in ("hooks", "description"):
            yield _dropped(key, "is not a key that Codex knows. Remove it.")
        elif agent == "claude-code" and not isinstance(value, _CLAUDE_TYPES.get(key, object)):
            yield _dropped(key, "has a value of the wrong type, which voids all the settings. Correct it.")
        elif (key, value) == ("disableAllHooks", True):
            yield _dropped(key, "is true. Remove it.")
        elif key == "hooksConfig" and isinstance(value, dict) and value.get("enabled") is False:
            yield _dropped("hooksConfig.enabled", "is false. Remove it.")
    if agent in ("cursor", "copilot") and settings.get("hooks") and settings.get("version") != 1:
        yield _dropped("version", 'is not 1. Add "version": 1.')


def _event_faults(agent: str, files: Files, where: str, entries: Any) -> Iterator[Fault]:
    form, event = FORMATS[agent], where.rpartition(".")[2]
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        yield _dropped(where, "is not a list of objects. Write [{...}].")
        return
    if form.shell and event != form.event and re.fullmatch(_BEFORE_A_TOOL, event):
        yield where, f"{event} never fires, since this agent calls it {form.event}. Rename it."
    for index, entry in enumerate(entries):
        at, matcher = f"{where}[{index}]", str(entry.get("matcher"))
        if event == form.event and form.shell and matcher in _SHELLS - {form.shell}:
            yield at, f"{at} never runs, since the shell tool is not {matcher}. Match {form.shell}."
        needs_group = form.shell and (agent != "antigravity" or event == form.event)
        handlers = entry.get("hooks", None if needs_group else [entry])
        if isinstance(handlers, list) and all(isinstance(handler, dict) for handler in handlers):
            for number, handler in enumerate(handlers):
                place = f"{at}.hooks[{number}]" if needs_group else at
                yield from _handler_faults(agent, files, place, handler)
        else:
            yield _dropped(at, 'has no list of handlers. Write "hooks": [{"type": "command", ...}].')


def _handler_faults(agent: str, files: Files, at: str, handler: dict[str, Any]) -> Iterator[Fault]:
    key = "timeoutSec" if agent == "copilot" else "timeout"
    timeout, whole = handler.get(key, 60_000), agent in ("antigravity", "codex")
    if type(timeout) not in ((int,) if whole else (int, float)):
        yield _dropped(f"{at}.{key}", f"is not a {'whole ' * whole}number. Write one, without quotes.")
    elif agent == "gemini" and timeout < 1000:
        cause = f"{at} gets {timeout} milliseconds, and the command runs if it takes longer."
        yield f"{at}.{key}", f"{cause} Write the timeout in milliseconds, such as 20000."
    command = handler.get("command") or handler.get("bash") or handler.get("powershell")
    if handler.get("type", "command") == "command" and not isinstance(command, str):
        yield _dropped(at, "has no command. Add one.")
    script, folders = _SCRIPT.match(str(command)), (".", ".agents", handler.get("cwd", "."))
    if script and "/" in script[1] and not any(files.real(f"{folder}/{script[1]}") for folder in folders):
        yield at, f"{at} runs {script[1]}, which is not in the repository. Add it, or correct the path."
