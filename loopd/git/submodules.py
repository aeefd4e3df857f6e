"""A commit's submodules, and fetching each into a mirror of its own."""

from collections import defaultdict
from typing import NamedTuple

from loopd.errors import Refused
from loopd.git.command import Git, split
from loopd.git.remote import Remote

MODE = "160000"
MAX_DEPTH = 8
MAX_SUBMODULES = 500


class Submodule(NamedTuple):
    url: str
    commit: str
    trusted: str
    """The commit that the base has there, whose own URLs may be followed."""


def of(git: Git, commit: str, trusted: str) -> dict[str, Submodule]:
    """By path: those of `commit` that `trusted` has too, with the URLs of the latter."""
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    for key, value in settings(git, trusted, ".gitmodules").items():
        section, _, name = key.rpartition(".")
        entries[section][name] = value
    wanted = _commits(git, commit)
    known = _commits(git, trusted)
    found = {}
    for entry in entries.values():
        path = entry.get("path", "")
        if path in wanted and path in known and entry.get("update") != "none":
            found[path] = Submodule(entry.get("url", ""), wanted[path], known[path])
    if len(found) > MAX_SUBMODULES:
        fix = "Give those that are not needed `update = none` in .gitmodules."
        raise Refused(f"There are over {MAX_SUBMODULES} submodules. {fix}")
    return found


def settings(git: Git, commit: str, file: str) -> dict[str, str]:
    """A file in git's own format. Empty if it is missing, or git cannot read it."""
    command = ("config", "--no-includes", "--blob", f"{commit}:{file}", "--list", "-z")
    failed, output = git.run(*command, allow=(0, 1, 128))
    found = {}
    for row in [] if failed else split(output):
        key, _, value = row.partition("\n")
        found[key] = value
    return found


def fetch(parent: Remote, submodule: Submodule, depth: int) -> Remote:
    if depth > MAX_DEPTH:
        raise Refused(f"Submodules are nested over {MAX_DEPTH} deep.")
    remote = parent.named(submodule.url)
    for commit in {submodule.commit, submodule.trusted}:
        remote.fetch_commit(commit)
    return remote


def _commits(git: Git, commit: str) -> dict[str, str]:
    found = {}
    for row in split(git.raw("ls-tree", "-r", "-z", "--full-tree", commit)):
        if row.startswith(MODE):
            meta, _, path = row.partition("\t")
            found[path] = meta.split()[2]
    return found
