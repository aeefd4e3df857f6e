"""The MCP servers that one step may call, and what it has asked of them."""

import os
import secrets
from dataclasses import dataclass, field

from loopd.agents.record import ToolCall
from loopd.config import environment
from loopd.config.settings import ToolServer
from loopd.errors import LoopdError, choices
from loopd.steps.task import Halt, Task
from loopd.text import keep_secret


@dataclass
class ToolAccess:
    servers: dict[str, ToolServer] = field(default_factory=dict)
    tokens: dict[str, str] = field(default_factory=dict, repr=False)
    """The real ones, by server."""
    stand_in: str = field(default_factory=lambda: f"loopd-{secrets.token_hex(16)}")
    """What the agent holds in their place."""
    calls: list[ToolCall] = field(default_factory=list)
    offered: set[tuple[str, str]] = field(default_factory=set)
    """Each server and allowed tool that a page of its list has had."""
    halt: Halt | None = None
    """Set when the step must end, since a CLI would silently go on without its tools."""


def tools_for(task: Task) -> ToolAccess:
    access = ToolAccess()
    if task.blind:
        return access
    for name in task.step.tools:
        server = task.settings.tools.get(name)
        if server is None:
            raise LoopdError(f"loopd.yaml has no tools named {name}. {choices(name, task.settings.tools)}")
        access.servers[name] = server
        if server.token_env:
            access.tokens[name] = _token(task, name, server.token_env)
    return access


def _token(task: Task, name: str, variable: str) -> str:
    if variable in environment.passed(task.sandbox.env):
        cause = f"sandbox.env hands the agent {variable}, with which it could call any tool of {name}."
        raise LoopdError(f"{cause} Take it out.")
    token = os.environ.get(variable, "").strip()
    if not token or not token.isprintable():
        raise LoopdError(f"The tools of {name} have no token. Set {variable} in loopd's environment.")
    keep_secret(variable, token)
    return token
