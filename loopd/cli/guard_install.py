"""Writes the guard into an agent's own hook file."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from loopd.agents.adapters import AGENTS
from loopd.agents.guard_install import MARK, NAME, HookEntry
from loopd.cli import hook
from loopd.cli.output import say
from loopd.doctor.hooks import why_dropped
from loopd.errors import ConfigError, LoopdError, Problem


def install(agent: str, folder: Path, repo: Path | None) -> None:
    """With no `repo`, for the user."""
    path = hook_file(agent, repo)
    if folder == Path.cwd() and not (hook.team_files(folder) or (folder / "loopd.yaml").exists()):
        folder = repo or Path.home()
    hook.policy_text(folder)  # A broken policy would deny every command, so it is refused here.
    guard = AGENTS[agent].guard
    written = guard.hook(guard.command(_guard_command(folder)))
    text = written if isinstance(written, str) else _merged(agent, path, written)
    if _write(path.resolve(), text.encode(errors="backslashreplace")):
        say(f"Installed the guard in {path}.")
    else:
        say(f"The guard is already in {path}.")
    say(f"It applies the built-in rules, and any of loopd's in {folder / 'policies'}.")
    say(guard.still_to_do)


def hook_file(agent: str, repo: Path | None) -> Path:
    if repo:
        return repo / AGENTS[agent].hooks.files[0].replace("*", NAME)
    return AGENTS[agent].guard.user_file.path()


def _guard_command(folder: Path) -> str:
    argv = [sys.executable, "-P", "-m", "loopd", "-C", str(folder), "guard"]
    if shutil.which("timeout"):
        argv = ["timeout", "10", *argv]
    return shlex.join(argv)


def _merged(agent: str, path: Path, entry: HookEntry) -> str:
    form = AGENTS[agent].hooks
    settings = _read(path)
    if form.version and isinstance(settings, dict):
        settings.setdefault("version", form.version)
    if cause := why_dropped(agent, path, settings):
        raise LoopdError(f"The guard would not run from {path}. {cause}")
    events = settings.setdefault(NAME if form.named_sets else "hooks", {})
    entries = events.get(form.event, [])
    if entry not in entries:
        events[form.event] = [*_without_guard(entries), entry]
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
