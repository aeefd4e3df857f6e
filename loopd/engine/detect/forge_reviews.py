"""Whose approval of a merged pull request counts, whatever it covers."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from loopd.config.settings import Settings
from loopd.engine import writers
from loopd.forges.forge import Forge
from loopd.forges.values import PullRequest, Retarget
from loopd.git.command import Git

MAX_AGE_OF_BASE = timedelta(days=90)
"""How much older than a stacked pull request the one below it may be."""


@dataclass
class Reviews:
    host: Forge
    pull: PullRequest

    @cached_property
    def commits(self) -> dict[str, str]:
        return self.host.commits(self.pull.number)

    @cached_property
    def heads_approved(self) -> dict[str, str]:
        """By the login of each reviewer who has write access, and is neither its author nor a bot."""
        pull = self.pull
        heads = {}
        for review in self.host.feedback(pull.number).standing("approved"):
            if review.author.login == pull.author.login or review.author.is_bot:
                continue
            if pull.merged and review.created > pull.merged:
                continue
            if not self.host.can_write(review.author):
                continue
            if self.holds_from(self._base_at(review.created), review.created):
                heads[review.author.login] = review.commit or pull.head
        return heads

    def holds_from(self, base: str, given: datetime) -> bool:
        """A yes saw nothing that its base had. So on another branch it holds only once that has gone in."""
        pull = self.pull
        if base == pull.base:
            return True
        below = self.host.find(base, pull.created - MAX_AGE_OF_BASE)
        if not (below and below.merged and pull.merged):
            return False
        return below.base == pull.base and given <= below.merged <= pull.merged

    def has_written(
        self, git: Git, settings: Settings, login: str, parent: str, files: Collection[str]
    ) -> bool:
        """Whether one of the commits that this reviewer approved is their own edit to one of the files."""
        found = writers.of_files(git, parent, self.heads_approved[login], files, self.commits)
        return any(each.is_person(settings, settings.person(forge=login)) for each in found)

    def _base_at(self, moment: datetime) -> str:
        return next((each.old_base for each in self._retargets if each.at >= moment), self.pull.base)

    @cached_property
    def _retargets(self) -> list[Retarget]:
        return self.host.retargets(self.pull.number)


def meet_quorum(settings: Settings, domain: str, logins: list[str]) -> bool:
    """Only the domain's approvers count, if `people` gives the forge login of each."""
    approvers = settings.approvers_for(domain)
    if approvers is None:
        return bool(logins)
    reviewers = {settings.person(forge=login) for login in logins}
    listed = {settings.person(slack=who) for who in approvers.who}
    if all(name in settings.people and settings.people[name].forge for name in listed):
        reviewers &= listed
    return len(reviewers) >= approvers.quorum
