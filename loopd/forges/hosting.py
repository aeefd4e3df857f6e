"""Which forge a repository is on."""

from dataclasses import replace
from pathlib import Path

from loopd.config.settings import Forge as Entry
from loopd.config.settings import Settings
from loopd.errors import LoopdError
from loopd.forges import github
from loopd.forges.address import Address, parse
from loopd.forges.client import Credentials, Token
from loopd.forges.forge import Forge
from loopd.forges.gitea import Gitea
from loopd.forges.github_app import App, AppToken
from loopd.forges.gitlab import GitLab
from loopd.git.remote import Remote

KINDS: dict[str, type[Forge]] = {
    "github": github.GitHub,
    "gitea": Gitea,
    "gitlab": GitLab,
}


def forge_of(url: str, settings: Settings) -> Forge | None:
    address = parse(url)
    if not address:
        return None
    if address.host == "ssh.github.com" and not address.is_http:
        address = replace(address, host=github.PUBLIC_HOST)
    entries = _entries(settings)
    entry = entries.get(address.host_and_port) or entries.get(address.host)
    if not entry:
        return None
    return KINDS[entry.kind](address, _credentials(entry, address), entry.api_url)


def require(url: str, settings: Settings) -> Forge:
    if forge := forge_of(url, settings):
        return forge
    raise LoopdError(
        f"{url} is not on a known forge. Give the repository's URL and, unless it is on github.com, "
        "add `forges: {HOST: {kind: gitea}}` (or github, or gitlab) to loopd.yaml."
    )


def remote(repo: str, root: Path, mirrors: Path, settings: Settings) -> Remote:
    """As `Remote.at`, and signed in with its forge's token."""
    found = Remote.at(repo, root, mirrors)
    if forge := forge_of(found.url, settings):
        return replace(found, credentials=forge.git_credentials)
    return found


def _entries(settings: Settings) -> dict[str, Entry]:
    """github.com needs no entry, but never gets the token of a forge that has one."""
    listed = {host.lower(): entry for host, entry in settings.forges.items()}
    public = Entry(kind="github")
    if _token(public) in map(_token, listed.values()):
        public = Entry(kind="github", token_env="GITHUB_COM_TOKEN")
    return {github.PUBLIC_HOST: public} | listed


def _credentials(entry: Entry, address: Address) -> Credentials:
    if not entry.app_id:
        return _token(entry)
    app = App(str(entry.app_id), entry.private_key_env or "GITHUB_APP_KEY")
    return AppToken(app, entry.api_url or github.default_api(address), address.repo)


def _token(entry: Entry) -> Token:
    return Token(entry.token_env or KINDS[entry.kind].token_variable)
