"""What is well-formed, and yet will not do what its author expects."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from loopd.audit import duties
from loopd.config.folder import SETTINGS, STATE, Config, own_state
from loopd.config.loop import Loop
from loopd.config.policy import Policy, repo_identity
from loopd.config.schema import validate
from loopd.config.yaml import Document
from loopd.doctor.forges import repos_on_forges
from loopd.errors import LoopdError, Problem, Refused
from loopd.forges import hosting, webhooks
from loopd.git.remote import Remote
from loopd.policy.domains.detect import unmatched
from loopd.steps.signing import committer_for


def warnings_for(config: Config) -> Iterator[Problem]:
    files = cache(lambda: _watched_files(config))
    for file, document in config.documents.items():
        if file.startswith("policies/"):
            policy = validate(Policy, document)
            yield from _expired(document, policy)
            yield from _unwatched_repos(config, document, policy)
            yield from _unscanned(config, document, policy)
            if any(domain.paths for domain in policy.domains.values()):
                yield from _idle_paths(document, policy, files())
        elif file != SETTINGS:
            loop = config.loops[Path(file).stem]
            yield from _repositories(config, document, loop)
            yield from _signing_key(config, document, loop)
            yield from _hook(config, document, loop)
    yield from _unknown_forges(config)


def _unknown_forges(config: Config) -> Iterator[Problem]:
    for repo in repos_on_forges(config):
        try:
            hosting.require(repo, config.settings)
        except LoopdError as error:
            yield Problem(SETTINGS, 1, str(error))


def _hook(config: Config, document: Document, loop: Loop) -> Iterator[Problem]:
    variable = loop.hook_secret_env
    if variable and config.settings.web == "off":
        yield document.problem(("hook_secret_env",), "The hook is off while `web` is off in loopd.yaml.")
    elif variable and not webhooks.secret_in(variable):
        message = f"The hook is off until {variable} holds {webhooks.SHORTEST_SECRET} or more characters."
        yield document.problem(("hook_secret_env",), message)


def _signing_key(config: Config, document: Document, loop: Loop) -> Iterator[Problem]:
    """Only a warning, since a folder is also validated where its key is not."""
    try:
        committer_for(config, loop)
    except LoopdError as error:
        if not loop.commit.signing_key:
            document = config.documents[SETTINGS]
        yield document.problem(("commit", "signing_key"), str(error))


def _remote(config: Config, repo: str) -> Remote:
    return hosting.remote(repo, config.root, config.root / STATE / "mirrors", config.settings)


def _repositories(config: Config, document: Document, loop: Loop) -> Iterator[Problem]:
    for remote in (_remote(config, repo) for repo in loop.repo):
        if remote.is_local and not Path(remote.url).exists():
            yield document.problem(("repo",), f"There is no repository at {remote.url}.")
        elif remote.is_local and loop.apply == "merge" and (Path(remote.url) / ".git").exists():
            yield document.problem(
                ("apply",), "merge refuses a branch that is checked out. Use a bare repository."
            )


def _expired(document: Document, policy: Policy) -> Iterator[Problem]:
    for index, each in enumerate(policy.exceptions):
        if not each.live:
            message = f"The exception for {each.rule} expired on {each.expires}. Renew it, or remove it."
            yield document.problem(("exceptions", index, "expires"), message)


def _unwatched_repos(config: Config, document: Document, policy: Policy) -> Iterator[Problem]:
    watched = {repo_identity(config.root, repo) for loop in config.loops.values() for repo in loop.repo}
    for index, each in enumerate(policy.exceptions):
        for repo in each.repo:
            if repo_identity(config.root, repo) not in watched:
                message = f"No loop names {repo}, so there this exception holds only for `loopd check`."
                yield document.problem(("exceptions", index, "repo"), message)


def _unscanned(config: Config, document: Document, policy: Policy) -> Iterator[Problem]:
    """An entry that names a control is meant as evidence, which only a scan gives."""
    scans = [duty for duty in duties.of(config).values() if duty.kind == "scan"]
    for name, entry in policy.catalogue.items():
        if scans and entry.control and entry.scans_trees and not any(name in each.rules for each in scans):
            message = f"No scan uses {name}. Add it, or one of its tags, to a loop's `detect.catalogue`."
            yield document.problem(("catalogue", name), message)


def _watched_files(config: Config) -> list[str] | str:
    """The files of every loop's repository, or why they are not known."""
    try:
        own_state(config.root)
    except Refused as error:
        return str(error)
    files: list[str] = []
    for repo, branch in {(repo, loop.branch) for loop in config.loops.values() for repo in loop.repo}:
        try:
            files += _remote(config, repo).paths(branch)
        except LoopdError:
            return f"{repo} cannot be read."
    return files or "no loop names a repository."


def _idle_paths(document: Document, policy: Policy, files: list[str] | str) -> Iterator[Problem]:
    if isinstance(files, str):
        yield document.problem(("domains",), f"These paths were not tried, since {files}")
        return
    for name, domain in policy.domains.items():
        for path in unmatched(domain.paths, files):
            at = ("domains", name, "paths", domain.paths.index(path))
            yield document.problem(
                at, f"{path} matches no file in any loop's repository, so it guards nothing."
            )
