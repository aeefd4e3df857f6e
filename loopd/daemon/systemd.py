"""Readiness, the watchdog and credentials. Each does nothing outside systemd."""

import os
import socket
from contextlib import suppress
from pathlib import Path


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.sendto(message.encode(), f"\0{address[1:]}" if address.startswith("@") else address)


def load_credentials() -> None:
    """Each file becomes the variable of its name. A folder loaded as `loopd` gives loopd_NAME."""
    if folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        for path in Path(folder).iterdir():
            os.environ.setdefault(path.name.removeprefix("loopd_"), path.read_text().strip())
