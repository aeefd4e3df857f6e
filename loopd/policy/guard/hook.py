"""From the JSON that an agent hands its hook to an answer.

A payload does not say which agent sent it, and loading the adapters would slow every
decision. So all spellings are read here, and a test holds them to the adapters.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loopd.policy.guard.deletes import Place
from loopd.policy.guard.rules import Denial, Rules

if TYPE_CHECKING:
    from loopd.config.policy import Policy

MAX_PAYLOAD = 16 * 1024 * 1024
MAX_SCRIPT = 1024 * 1024
_SHELL_TOOL = r"(?i)bash|(?:power|local_)?shell|(?:run_)?(?:shell_|terminal_)?(?:command|cmd)|exec_command"

_rules = lru_cache(maxsize=8)(Rules)


def answer(
    payload: bytes, policy: "Policy", workspace: str | None = None, *, is_throwaway: bool = False
) -> str | None:
    """None allows; anything else is the denial, in ASCII. `workspace` is the path that the agent sees."""
    return decide(payload, lambda: policy.text, workspace, is_throwaway=is_throwaway)


def decide(
    payload: bytes,
    policy_text: Callable[[], str],
    workspace: str | None = None,
    *,
    is_throwaway: bool = False,
) -> str | None:
    try:
        event = _event(payload)
        if (arguments := _shell_arguments(event)) is None:
            return None
        place = _place(event, arguments, workspace)._replace(is_throwaway=is_throwaway)
        denial = _rules(policy_text()).denial(_script(arguments), place)
    except Exception as error:
        return f"loopd guard could not judge this command, and so denies it: {_ascii(str(error), 1000)}"
    return _explain(denial) if denial else None


def _explain(denial: Denial) -> str:
    fragment, message = _ascii(denial.fragment, 300), _ascii(denial.message, 2000)
    return f"loopd guard denied this command (rule {_ascii(denial.rule, 100)}): {fragment}\n{message}"


def _ascii(text: str, limit: int) -> str:
    line = " ".join(text[:limit].split())
    if len(text) > limit:
        line += "..."
    return re.sub("[^ -~]", lambda found: ascii(found[0])[1:-1], line)


def _first(data: dict[str, Any], *keys: str) -> Any:
    return next((data[key] for key in keys if data.get(key) is not None), None)


def _event(payload: bytes) -> dict[str, Any]:
    if len(payload) > MAX_PAYLOAD:
        raise ValueError("the hook's input is over 16 MiB")
    try:
        return dict(json.loads(payload).items())
    except (ValueError, AttributeError):
        raise ValueError("the hook's input is not a JSON object") from None


def _shell_arguments(event: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments of a shell tool, or None for any other tool."""
    call = event.get("toolCall", event)
    tool = _first(call, "tool_name", "toolName", "name")
    arguments = _first(call, "tool_input", "toolArgs", "args") or event
    is_watching = tool == "Monitor" and "command" in arguments  # Claude Code's other way to run one.
    if tool and not (is_watching or re.fullmatch(_SHELL_TOOL, tool)):
        return None
    return dict(json.loads(arguments) if isinstance(arguments, str) else arguments)


def _script(arguments: dict[str, Any]) -> str:
    command = _first(arguments, "command", "cmd", "CommandLine")
    script = shlex.join(command) if isinstance(command, list) else command
    if not isinstance(script, str):
        raise ValueError("the hook's input holds no command")
    if len(script) > MAX_SCRIPT:
        raise ValueError("the command is over 1 MiB. Write large files with the editing tool")
    return script.replace("\0", "").removeprefix("\ufeff")


def _place(event: dict[str, Any], arguments: dict[str, Any], workspace: str | None) -> Place:
    roots = _first(event, "workspacePaths", "workspace_roots") or []
    start = event.get("cwd") or workspace or (roots[0] if roots else ".")
    start = posixpath.join(workspace or Path.cwd(), start)
    cwd = posixpath.join(start, _first(arguments, "workdir", "dir_path", "directory", "Cwd") or "")
    cwd = posixpath.normpath(cwd)
    if workspace:
        return Place(posixpath.normpath(workspace), cwd, "/~")
    home, here = Path.home(), Path(posixpath.normpath(start))
    repositories = (path for path in (here, *here.parents) if path != home and (path / ".git").exists())
    named = [root for root in roots if Path(cwd).is_relative_to(root)] or roots
    return Place(posixpath.normpath(named[0] if named else next(repositories, here)), cwd, str(home))
