"""The guard in an agent's step.

The hook only carries the question. loopd answers it, outside the sandbox.
"""

import json
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, field

from loopd.agents.narration import BLOCKED
from loopd.config.policy import Policy
from loopd.sandbox.host import search_path
from loopd.steps.proxy.bridge import Bridge
from loopd.steps.task import Task
from loopd.text import clip

_MAX_DENIED = 1000
_MAX_COMMAND = 10_000


def hook_command(task: Task, bridge: Bridge) -> str:
    """It heeds no PATH, proxy or file that a workspace could set.

    Any failure exits 2, which blocks the tool call.
    """
    args = ["-q", "-s", "--fail-with-body", "--max-time", "30", "--noproxy", "*"]
    if bridge.socket:
        args += ["--unix-socket", bridge.socket]
    args += ["--header", "Expect:", "--data-binary", "@-", f"{bridge.url}/guard"]
    block = f"{{ echo ' {BLOCKED}' >&2; exit 2; }}"
    return f"{_curl(task)} {shlex.join(args)} >&2 || {block}"


def _curl(task: Task) -> str:
    if task.sandbox.kind != "docker":
        on_host = shutil.which("curl", path=search_path())
        if on_host:
            return shlex.quote(on_host)
    return "PATH=/usr/local/bin:/usr/bin:/bin curl"


@dataclass
class StepGuard:
    """Answers a step's questions, and remembers the commands among them."""

    policy: Policy
    workspace: str
    shell_tool: str
    allowed: int = 0
    denied: list[str] = field(default_factory=list)

    def answer(self, payload: bytes) -> str | None:
        """The reason to deny a tool call, or None."""
        from loopd.policy.guard import answer

        reason = answer(payload, self.policy, self.workspace, is_throwaway=True)
        command = self._command_in(payload)
        if command is None:
            return reason
        if reason is None:
            self.allowed += 1
        elif len(self.denied) < _MAX_DENIED:
            self.denied.append(clip(command, _MAX_COMMAND))
        return reason

    def _command_in(self, payload: bytes) -> str | None:
        with suppress(ValueError, RecursionError):
            match json.loads(payload):
                case {"tool_name": self.shell_tool, "tool_input": {"command": str(text)}}:
                    return text
        return None
