"""Who wrote a pull request's edits. Whoever opened it, their own yes to those is no second opinion."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from loopd.config.settings import Settings
from loopd.engine.detect import makers
from loopd.git.command import Git
from loopd.git.diff import paths


class Writers(NamedTuple):
    logins: list[str]
    git_names: list[str]
    """From the commits for which the forge names no account."""

    def include(self, settings: Settings, person: str) -> bool:
        if any(settings.person(forge=login).casefold() == person.casefold() for login in self.logins):
            return True
        return makers.is_among(settings, person, self.git_names)


def of_files(git: Git, base: str, head: str, files: Collection[str], logins: Mapping[str, str]) -> Writers:
    """`logins` has the forge's account for each commit. To merge the base in is not to write."""
    accounts: set[str] = set()
    git_names: set[str] = set()
    for commit in git("rev-list", "--no-merges", "--min-parents=1", head, f"^{base}").split():
        if not any(path in files for path in paths(git, f"{commit}^", commit)):
            continue
        if login := logins.get(commit):
            accounts.add(login)
        else:
            git_names.update(makers.author(git, commit))
    return Writers(sorted(accounts), sorted(git_names))
