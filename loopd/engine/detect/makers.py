"""Who wrote or merged an unapproved commit, and so should not be the one to settle its finding.

Git's names are whatever a committer says. So a match counts against a person, and no match proves nothing.
"""

import re

from loopd.config.settings import Settings
from loopd.git.command import Git
from loopd.store.tables import Finding
from loopd.text import one_line

MAX_NAMES = 200


def names(git: Git, parent: str, commit: str, opened_by: str) -> list[str]:
    """Of each author and committer that it brought in: the name, and the address up to its @."""
    listing = git.raw("log", "--format=%aN%n%aL%n%cN%n%cL", commit, f"^{parent}", "--")
    found = [opened_by, *_names_in(listing)]
    return list(dict.fromkeys(filter(None, found)))[:MAX_NAMES]


def author(git: Git, commit: str) -> list[str]:
    return _names_in(git.raw("log", "-1", "--format=%aN%n%aL", commit, "--"))


def _names_in(listing: bytes) -> list[str]:
    rows = listing.decode(errors="replace").split("\n")
    # GitHub's private addresses put a number before the login.
    return [one_line(re.sub(r"^\d+\+", "", name), 60) for name in rows if name]


def is_own(settings: Settings, finding: Finding, person: str) -> bool:
    # A `detect.run` line may have a field of any name and type.
    made_by = finding.data.get("made_by")
    return isinstance(made_by, list) and is_among(settings, person, [str(name) for name in made_by])


def is_among(settings: Settings, person: str, git_names: list[str]) -> bool:
    aliases = [person.removeprefix("login:").removeprefix("forge:")]
    if known := settings.people.get(person):
        aliases += filter(None, [known.login, known.forge])
    return not set(map(_bare, aliases)).isdisjoint(map(_bare, git_names))


def why_barred(settings: Settings, finding: Finding, person: str) -> str | None:
    """For their own commit. They may settle it only if nobody else can, and nothing asks for independence."""
    deed = f"{person} wrote or merged this commit, so another approver must settle finding {finding.id}"
    if others := _other_approvers(settings, finding):
        return f"{deed}. Ask {' or '.join(others)}."
    for domain in finding.data.get("domains", []):
        approvers = settings.approvers_for(domain)
        if approvers and approvers.independent:
            return f"{deed}: approvers of {domain} are `independent`. Add one under approvers in loopd.yaml."
    return None


def _other_approvers(settings: Settings, finding: Finding) -> list[str]:
    others = []
    for approvers in settings.approvers.values():
        for who in approvers.who:
            person = settings.person(slack=who)
            if settings.is_group(who):
                others.append(f"someone else in the Slack group {who}")
            elif not is_own(settings, finding, person):
                others.append(person)
    return list(dict.fromkeys(others))


def _bare(name: str) -> str:
    """First Last, first.last and first-last are one person."""
    return re.sub(r"[ ._-]", "", name.casefold())
