"""The dashboard's token, and the link that signs its owner in."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

from loopd.errors import LoopdError
from loopd.locks import locked

VARIABLE = "LOOPD_WEB_TOKEN"
TOKEN, LINK = "web-token", "web-link"
SHORTEST = 16


def token(state: Path) -> str:
    source, value = VARIABLE, _given()
    if not value:
        file = state / TOKEN
        file.touch(0o600)
        file.chmod(0o600)
        with locked(file):
            source, value = str(file), file.read_text("utf-8-sig", "replace").strip()
            if not value:
                file.write_text(value := secrets.token_urlsafe(24))
    if len(value) < SHORTEST or not (value.isascii() and value.isprintable()):
        raise LoopdError(f"{source} must hold {SHORTEST} or more ASCII characters. Replace it, or remove it.")
    return value


def _given() -> str:
    return os.environ.get(VARIABLE, "").strip()


@contextmanager
def published(state: Path, host: str, port: int) -> Iterator[None]:
    """Leave the link for `link` to find. A token from the environment stays off the disk."""
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    query = "" if _given() else "?" + urlencode({"token": token(state)})
    # A file of its own, since several nodes may serve one folder.
    file = state / f"{LINK}.{os.getpid()}"
    file.touch(0o600)
    file.write_text(f"http://{host}:{port}/{query}")
    with locked(file):
        file.replace(state / LINK)
        yield


def link(state: Path) -> str | None:
    """None unless the dashboard is up: an old link would hand the token to whoever has the port now."""
    try:
        with suppress(FileNotFoundError), locked(state / LINK, shared=True, wait=False):
            pass
    except BlockingIOError:
        return (state / LINK).read_text()
    return None
