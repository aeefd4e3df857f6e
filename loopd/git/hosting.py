"""Which forge a repository's URL is on, and how to sign in to it."""

import base64
import os
import re
from dataclasses import dataclass

from loopd.config.settings import Forge, Settings
from loopd.errors import LoopdError

_URL = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:[^@/]+@)?(?P<host>[^:/]+)(?(scheme)(?P<port>:\d+)?/|:/?)"
    r"(?P<prefix>(?:[^/]+/)*?)(?P<repo>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


@dataclass(frozen=True)
class Hosting:
    kind: str
    api: str
    repo: str
    """owner/name"""
    token_env: str
    site: str
    """Where git reaches it, if that is over HTTP."""

    @property
    def token(self) -> str:
        return os.environ.get(self.token_env, "").strip()

    @property
    def git_credentials(self) -> dict[str, str]:
        """In git's environment, which other accounts cannot read, and not on its command line."""
        if not (self.token and self.site):
            return {}
        basic = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        key, header = f"http.{self.site}/.extraHeader", f"Authorization: Basic {basic}"
        return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": key, "GIT_CONFIG_VALUE_0": header}


def hosting(url: str, settings: Settings) -> Hosting | None:
    if not (parts := _URL.fullmatch(url)):
        return None
    host = parts["host"].lower()
    address = host + (parts["port"] or "")
    known = _known(settings)
    if not (forge := known.get(address) or known.get(host)):
        return None
    site = f"{parts['scheme']}://{address}" if parts["scheme"] in ("http", "https") else ""
    api = f"{site or f'https://{host}'}/{parts['prefix']}api/{'v3' if forge.kind == 'github' else 'v1'}"
    if host == "github.com":
        api, site = "https://api.github.com", site if parts["scheme"] == "https" else ""
    return Hosting(forge.kind, (forge.api_url or api).rstrip("/"), parts["repo"], _variable(forge), site)


def _known(settings: Settings) -> dict[str, Forge]:
    """github.com needs no entry, but never gets the token of a forge that has one."""
    listed = {host.lower(): forge for host, forge in settings.forges.items()}
    taken = "GITHUB_TOKEN" in map(_variable, listed.values())
    return {"github.com": Forge(kind="github", token_env="GITHUB_COM_TOKEN" if taken else None)} | listed


def _variable(forge: Forge) -> str:
    return forge.token_env or f"{forge.kind.upper()}_TOKEN"


def require(url: str, settings: Settings) -> Hosting:
    if found := hosting(url, settings):
        return found
    raise LoopdError(
        f"{url} is not on a known forge. Give the repository's URL and, unless it is on github.com, "
        "add `forges: {HOST: {kind: gitea}}` (or github) to loopd.yaml."
    )
