"""The guard in an agent's step. The hook only carries the question; loopd answers, outside the sandbox."""

import json
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, field

from loopd.config.policy import Policy
from loopd.sandbox.host import search_path
from loopd.steps.folders import Room
from loopd.steps.proxy.bridge import Bridge
from loopd.text import clip


def hook_command(room: Room, bridge: Bridge) -> str:
    """It heeds no PATH, proxy or file that a workspace could set. Any failure exits 2, which blocks."""
    on_host = room.task.sandbox.kind != "docker" and shutil.which("curl", path=search_path())
    program = shlex.quote(on_host) if on_host else "PATH=/usr/local/bin:/usr/bin:/bin curl"
    args = ["-q", "-s", "--fail-with-body", "--max-time", "30", "--noproxy", "*"]
    args += ["--unix-socket", bridge.socket] if bridge.socket else []
    args += ["--header", "Expect:", "--data-binary", "@-", f"{bridge.url}/guard"]
    return f"{program} {shlex.join(args)} >&2 || {{ echo ' Blocked by loopd.' >&2; exit 2; }}"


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
                    if reason is not None and len(self.denied) < 1000:
                        self.denied.append(clip(command, 10_000))
        return reason
