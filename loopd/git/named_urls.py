"""Where loopd goes for a URL that a repository names, for a submodule or for LFS.

Such a URL is not the owner's word, so it must not lead into this machine.
"""

import ipaddress
import posixpath
import re
import socket
from contextlib import suppress

from loopd.errors import Refused
from loopd.text import one_line, scrub

_URL = re.compile(
    r"""
    (?P<site>
        (?:(?P<scheme>https?|ssh|git)://)?
        (?:[^@/\s]+@)?
        (?P<host>[^\W_][\w.-]*)
        (?(scheme)(?P<port>:\d+)?/|:(?!//))  # without a scheme, it is host:path
    )
    (?P<path>[\w/~][\w./~%+@-]*)
    """,
    re.VERBOSE | re.ASCII,
)
_RELATIVE = re.compile(r"\.\.?/[\w./~%+@-]*", re.ASCII)


def resolve(named: str, by: str) -> str:
    """`by` is the URL or the absolute path of the repository that names it.

    Its own host is reached as it is. Any other is reached over HTTPS.
    """
    if by.startswith("/") and named.startswith(("/", "./", "../", "file:///")):
        return posixpath.normpath(posixpath.join(by, named.removeprefix("file://")))
    home = _URL.fullmatch(by)
    if home and _RELATIVE.fullmatch(named):
        return _beside(home, posixpath.join(home["path"], named))
    url = _URL.fullmatch(named)
    if home and url and _is_same_server(home, url):
        return _beside(home, url["path"])
    if not url or _is_this_machine(url["host"].lower()):
        shown = scrub(one_line(named))
        raise Refused(f"loopd does not fetch {shown}, which is no URL of another machine.")
    port = ""
    if url["scheme"] == "https":
        port = url["port"] or ""
    return f"https://{url['host']}{port}/{url['path'].lstrip('/')}"


def _is_same_server(home: re.Match[str], url: re.Match[str]) -> bool:
    if home["host"].lower() != url["host"].lower():
        return False
    both_http = {home["scheme"], url["scheme"]} <= {"http", "https"}
    return not both_http or home["port"] == url["port"]


def _beside(home: re.Match[str], path: str) -> str:
    path = posixpath.normpath("/" + path.lstrip("/"))
    if not home["path"].startswith("/"):
        path = path.removeprefix("/")
    return home["site"] + path


def _is_this_machine(host: str) -> bool:
    with suppress(OSError):
        address = ipaddress.IPv4Address(socket.inet_aton(host.removesuffix(".")))
        return address.is_loopback or address.is_link_local or address.is_unspecified
    return f".{host}".removesuffix(".").endswith(".localhost")
