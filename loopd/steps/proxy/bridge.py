"""How a program in a sandbox reaches its step's proxy."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from loopd.steps.folders import StepFolders
from loopd.steps.program import require_program
from loopd.steps.proxy.access import ProxyAccess
from loopd.steps.task import Task

_PORT = 18470
_SOCKET = "proxy.sock"
# Programs want a URL, so socat joins a port in the sandbox's own network to the socket.
_RELAY = f"""
{require_program("socat")}
(socat TCP-LISTEN:{_PORT},bind=127.0.0.1,fork,nodelay,backlog=128 UNIX-CONNECT:"$0" >/dev/null 2>&1 &)
until grep -q ':{_PORT:04X} ' /proc/net/tcp; do sleep 0.005; done
exec "$@"
"""


class Bridge(NamedTuple):
    url: str
    """The proxy, as the step sees it."""
    socket: str | None
    prefix: list[str]
    """To go before the step's command line."""
    env: dict[str, str]


@contextmanager
def open_bridge(
    task: Task,
    folders: StepFolders,
    access: ProxyAccess,
) -> Iterator[Bridge]:
    """Serves the step's proxy while it is open."""
    # aiohttp is slow to import, and most commands need no proxy.
    from loopd.steps.proxy.server import serving

    if not task.shares_network:
        listener = _unix_listener(folders.outside.given)
        path = str(folders.inside.given / _SOCKET)
        url = f"http://127.0.0.1:{_PORT}"
        relay = ["/bin/sh", "-c", _RELAY, path]
        bridge = Bridge(url, path, relay, _proxy_variables(url, access))
    else:
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        bridge = Bridge(url, None, [], _proxy_variables(url, access))
    with listener, serving(access, listener):
        yield bridge


def _proxy_variables(url: str, access: ProxyAccess) -> dict[str, str]:
    if not access.hosts:
        return {}
    env = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost,::1"}
    return env | {name.upper(): value for name, value in env.items()}


def _unix_listener(folder: Path) -> socket.socket:
    """Bound through a descriptor, since a socket's path may be no longer than 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        path = f"/proc/self/fd/{descriptor}/{_SOCKET}"
        return socket.create_server(path, family=socket.AF_UNIX)
    finally:
        os.close(descriptor)
