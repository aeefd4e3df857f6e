"""The guard in an agent's step. The hook only carries the question; loopd answers it, outside the sandbox."""

import json
import shlex
from dataclasses import dataclass, field

from loopd.config.policy import Policy
from loopd.sandbox.host import search_path
from loopd.steps.room import Room

# Only the word "allow" allows. Every CLI blocks on exit 2 with a reason, and on nothing else.
_SCRIPT = """said=$(curl -q -sS -m 30 -H Expect: --data-binary @- {url}/guard 2>&1)
[ "$said" = allow ] && exit 0
printf 'Blocked by loopd: %s\\n' "${{said#deny }}" >&2
exit 2
"""
_IMAGE_PATH = "/usr/local/bin:/usr/bin:/bin"


def install_hook(room: Room, url: str) -> str:
    """The command for the CLI to run. It takes no variable from the CLI, which a project's settings could set."""
    script = shlex.quote(room.give("guard.sh", _SCRIPT.format(url=url)))
    path = shlex.quote(
        _IMAGE_PATH if room.task.sandbox.kind == "docker" else f"{_IMAGE_PATH}:{search_path()}"
    )
    return f"/usr/bin/env -i PATH={path} /bin/sh {script} || {{ echo 'The call did not run.' >&2; exit 2; }}"


@dataclass
class Guard:
    policy: Policy
    workspace: str
    allowed: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)

    def __call__(self, payload: bytes) -> str | None:
        from loopd.policy.guard import answer

        reason = answer(payload, self.policy, self.workspace)
        match json.loads(payload):
            case {"tool_name": tool, "tool_input": {"command": str(command)}} if tool != "apply_patch":
                (self.allowed if reason is None else self.denied).append(command)
        return reason
