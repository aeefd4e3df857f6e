"""Who wrote a pull request's edits. Whoever opened it, their own yes to those is no second opinion."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from loopd.config.settings import Settings
from loopd.engine.detect import makers
from loopd.git.command import Git
from loopd.git.diff import moves, paths


class Writer(NamedTuple):
    login: str
    """The forge's account for the commit, if it names one."""
    git_names: list[str]

    def is_person(self, settings: Settings, person: str) -> bool:
        known_as = settings.person(forge=self.login)
        if self.login and known_as in settings.people:
            return known_as == person
        return makers.is_among(settings, person, [self.login, *self.git_names])


def of_files(
    git: Git, base: str, head: str, files: Collection[str], logins: Mapping[str, str]
) -> list[Writer]:
    """`logins` has the forge's account for each commit."""
    writers = []
    for commit in _commits_that_edit(git, base, head, files):
        writer = Writer(logins.get(commit, ""), makers.author(git, commit))
        if writer not in writers:
            writers.append(writer)
    return writers


def _commits_that_edit(git: Git, base: str, head: str, files: Collection[str]) -> Iterator[str]:
    """Follows each file back, through its moves, to where it was as the base has it."""
    followed: dict[str, set[str]] = {}
    for row in git("rev-list", "--topo-order", "--parents", head, f"^{base}").splitlines():
        commit, *parents = row.split()
        unlanded = followed.pop(commit, set(files)).intersection(paths(git, base, commit))
        # To merge the base in is not to write.
        if len(parents) == 1 and unlanded.intersection(paths(git, parents[0], commit)):
            yield commit
            unlanded |= {old for old, new in moves(git, parents[0], commit) if new in unlanded}
        for parent in parents:
            followed.setdefault(parent, set()).update(unlanded)
