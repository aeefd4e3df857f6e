"""How `loopd guard install` writes the guard for an agent."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from loopd.agents.adapter import SEALED_VARIABLE

MARK = "loopd guard refused or failed"
"""In every installed command, so that a later install can find it."""
NAME = "loopd-guard"
TIMEOUT_SECONDS = 20

HookEntry = dict[str, Any]


class UserFile(NamedTuple):
    """The hook file that applies to all of an account's projects."""

    folder: str
    """Under the home directory."""
    name: str
    variable: str = ""
    """Names another folder, if it is set."""

    def path(self) -> Path:
        folder = os.environ.get(self.variable) or Path.home() / self.folder
        return Path(folder, self.name)


def exit_2_on_failure(guard: str) -> str:
    """Agents go on when a hook is missing, crashes or hangs, so the shell denies."""
    # A committed hook comes along into a loop's sandbox, which lacks the installed
    # paths and has a guard already.
    is_sealed = f'[ -n "${SEALED_VARIABLE}" ]'
    return f'{is_sealed} || {guard} || {{ echo "{MARK}" >&2; exit 2; }}'


def matcher_entry(matcher: str, command: str, **options: object) -> HookEntry:
    handler = {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}
    return {"matcher": matcher, "hooks": [handler | options]}


@dataclass(frozen=True)
class GuardInstall:
    user_file: UserFile
    hook: Callable[[str], HookEntry | str]
    """What runs a command: an entry for the JSON hook file, or a whole file's text."""
    command: Callable[[str], str] = exit_2_on_failure
    """Wraps the command line of `loopd guard`, so that any failure is a denial."""
    still_to_do: str = "Restart the agent, which reads its hooks when it starts."
