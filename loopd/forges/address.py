"""A repository's URL, taken apart."""

import base64
import re
from dataclasses import dataclass

_URL = re.compile(
    r"""
    (?:(?P<scheme>\w+)://)?
    (?:[^@/]+@)?
    (?P<host>[^:/]+)
    (?(scheme)(?P<port>:\d+)?/|:/?)  # without a scheme, it is host:path
    (?P<path>(?:[^/]+/)*?[\w.-]+/[\w.-]+?)
    (?:\.git)?/?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Address:
    scheme: str
    """Empty for git@host:path."""
    host: str
    host_and_port: str
    path: str
    """Two names or more, without .git."""

    @property
    def is_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def site(self) -> str:
        """Where the forge answers over HTTP. An SSH port says nothing of that."""
        if self.is_http:
            return f"{self.scheme}://{self.host_and_port}"
        return f"https://{self.host}"

    @property
    def repo(self) -> str:
        """owner/name, on a forge that has no nested groups."""
        return "/".join(self.path.split("/")[-2:])

    @property
    def root(self) -> str:
        """The site, and the folder that such a forge is served from."""
        return f"{self.site}/{self.path}".removesuffix(f"/{self.repo}")

    def git_credentials(self, user: str, token: str) -> dict[str, str]:
        """For git's environment, which other accounts cannot read, unlike its command line."""
        if not (token and self.is_http):
            return {}
        basic = base64.b64encode(f"{user}:{token}".encode()).decode()
        return {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{self.site}/.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {basic}",
        }


def parse(url: str) -> Address | None:
    parts = _URL.fullmatch(url)
    if not parts:
        return None
    host = parts["host"].lower()
    return Address(parts["scheme"] or "", host, host + (parts["port"] or ""), parts["path"])
