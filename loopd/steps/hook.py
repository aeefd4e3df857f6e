"""The guard in an agent's step. The hook only carries the question; loopd answers, outside the sandbox."""

import json
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, field

from loopd.config.policy import Policy
from loopd.sandbox.host import search_path
from loopd.steps.bridge import Bridge
from loopd.steps.room import Room


def hook_command(room: Room, bridge: Bridge) -> str:
    """It uses no file and no variable that a workspace could change. Any failure exits 2, which blocks."""
    on_host = room.task.sandbox.kind != "docker" and shutil.which("curl", path=search_path())
    curl = ["/usr/bin/env", "-i", on_host or "curl", "-q", "-sS", "--fail-with-body", "--max-time", "30"]
    curl += ["--unix-socket", bridge.socket] if bridge.socket else []
    curl += ["--header", "Expect:", "--data-binary", "@-", f"{bridge.url}/guard"]
    return f"{shlex.join(curl)} >&2 2>/dev/null || {{ echo ' Blocked by loopd.' >&2; exit 2; }}"


@dataclass
class Guard:
    """Answers a step's questions, and remembers the commands among them."""

    policy: Policy
    workspace: str
    allowed: int = 0
    denied: list[str] = field(default_factory=list)

    def __call__(self, payload: bytes) -> str | None:
        from loopd.policy.guard import answer

        reason = answer(payload, self.policy, self.workspace)
        with suppress(ValueError, RecursionError):
            match json.loads(payload):
                case {"tool_name": "Bash" | "run_shell_command", "tool_input": {"command": str(command)}}:
                    self.allowed += reason is None
                    self.denied += [] if reason is None else [command]
        return reason
