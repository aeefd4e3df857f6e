"""What one step's proxy lets through."""

import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from loopd.agents.outreach import outreach
from loopd.agents.vendors import Vendor
from loopd.config.settings import Auth
from loopd.steps.proxy.meter import Meter
from loopd.steps.proxy.tool_access import ToolAccess
from loopd.text import one_line


@dataclass(frozen=True)
class Upstream:
    vendor: Vendor
    url: str
    key: str = field(repr=False)
    meter: Meter
    online: bool = False
    """Whether the step may reach any host, and so may have the vendor do it."""
    key_variable: str = ""
    """Where the key came from."""
    auth: Auth | None = None
    """How the key is sent, if not as the vendor takes it."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    token: str = field(default_factory=lambda: f"loopd-{secrets.token_hex(16)}")
    """What the agent holds in place of the key. It is worth nothing once the step has ended."""

    def objection(self, call: Any) -> str | None:
        """Why a model call is not forwarded."""
        if self.online:
            return None
        asked = next(outreach(call), None)
        if asked is None:
            return None
        needed = "sandbox.network: open"
        return f"This call has the vendor use {one_line(asked)}, which needs {needed}."

    def address(self, path: str) -> str:
        """People write a gateway's URL with its /v1 and without."""
        base, mark, query = self.url.partition("?")
        base = base.rstrip("/")
        version = "/" + path.split("/")[1]
        if base.endswith(version):
            path = path.removeprefix(version)
        return base + path + mark + query


@dataclass(frozen=True)
class ProxyAccess:
    hosts: Sequence[str] = ()
    upstream: Upstream | None = None
    guard: Callable[[bytes], str | None] | None = None
    """Gives the reason to deny a tool call, or None."""
    tools: ToolAccess = field(default_factory=ToolAccess)

    def admits(self, host: str, port: int) -> bool:
        return any(_matches(listed, host, port) for listed in self.hosts)


def _matches(listed: str, host: str, port: int) -> bool:
    name, _, listed_port = listed.lower().partition(":")
    pattern = re.escape(name).replace(r"\*", r"[a-z0-9_.-]+")
    if not re.fullmatch(pattern, host.lower()):
        return False
    if listed_port:
        return port == int(listed_port)
    return port in (80, 443)
