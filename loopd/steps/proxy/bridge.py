"""How a program in a sandbox reaches its step's proxy."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from loopd.steps.ending import needing
from loopd.steps.folders import Room
from loopd.steps.proxy.access import Door

_PORT = 18470
_SOCKET = "proxy.sock"
# Programs want a URL, so socat joins a port in the sandbox's own network to the socket.
_RELAY = f"""
{needing("socat")}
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


def listed_hosts(room: Room) -> list[str]:
    """The hosts that the step can reach only through the proxy."""
    return [] if room.task.is_online else [host for host in room.task.sandbox.network if host != "model"]


@contextmanager
def bridge_to(room: Room, door: Door) -> Iterator[Bridge]:
    from loopd.steps.proxy.server import serving

    if room.has_own_network:
        listener, path = _unix_listener(room.outside.given), str(room.inside.given / _SOCKET)
        port, prefix = _PORT, ["/bin/sh", "-c", _RELAY, path]
    else:
        listener, path = socket.create_server(("127.0.0.1", 0)), None
        port, prefix = listener.getsockname()[1], []
    url = f"http://127.0.0.1:{port}"
    env = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost,::1"} if door.hosts else {}
    with listener, serving(door, listener):
        yield Bridge(url, path, prefix, env | {name.upper(): value for name, value in env.items()})


def _unix_listener(folder: Path) -> socket.socket:
    """Bound through a descriptor, since a socket's path may be no longer than 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        return socket.create_server(f"/proc/self/fd/{descriptor}/{_SOCKET}", family=socket.AF_UNIX)
    finally:
        os.close(descriptor)
