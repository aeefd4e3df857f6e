"""Whether a commit's sensitive edits were approved, in loopd or on the forge.

An edit is known by its file and by the lines that it adds and removes. A squash or a rebase keeps those.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple, Self

from sqlmodel import col, select

from loopd.change import Change, content_digest
from loopd.config.settings import Settings
from loopd.engine.step_runner import StepRunner
from loopd.forges import hosting
from loopd.forges.forge import Forge
from loopd.forges.values import PullRequest
from loopd.git.diff import changes
from loopd.results import Hit
from loopd.store.tables import Approval, Content, Proposal, Run
from loopd.store.words import TO_LAND
from loopd.text import digest, inert, redact, scrub

MAX_REBASED = 250
"""Commits of one pull request."""


class SensitiveCommit(NamedTuple):
    id: str
    parent: str
    at: datetime
    domains: list[str]
    content: str
    """A digest of its files, before and after."""
    edits: dict[str, str]
    """By path, for the files that touch a domain."""

    @classmethod
    def of(
        cls,
        runner: StepRunner,
        commit: str,
        parent: str,
        at: datetime,
        changed: list[Change],
        hits: list[Hit],
    ) -> Self:
        paths = {hit.path for hit in hits}
        edits = {each.path: edit_of(runner, each) for each in changed if each.path in paths}
        domains = sorted({hit.domain for hit in hits})
        return cls(commit, parent, at, domains, content_digest(changed, ""), edits)


class Cover(NamedTuple):
    """What approved a commit: an approval in loopd, or a reviewer on the forge. Neither, if nothing did."""

    approval: str = ""
    reviewer: str = ""
    url: str = ""
    """The pull request that brought it, where that is known."""

    @property
    def is_approved(self) -> bool:
        return bool(self.approval or self.reviewer)


def edit_of(runner: StepRunner, change: Change) -> str:
    if change.opaque:
        return digest(repr([change.path, change.blobs]))
    # As a proposal's diff is stored.
    return _edit_in(inert(runner.masked(redact(change.patch))))


def _edit_in(patch: str) -> str:
    return digest("\n".join(re.findall(r"(?m)^(?:diff --git |new mode |[-+]).*", patch)))


@dataclass
class Approvals:
    runner: StepRunner
    line: list[str]
    """The commits being examined, newest first."""
    _merged: dict[str, PullRequest] = field(default_factory=dict)
    """By the commit that each was merged as."""
    _merged_since: datetime | None = None

    def cover(self, commit: SensitiveCommit) -> Cover:
        return self._in_loopd(commit) or self._on_the_forge(commit)

    def hits_known_for(self, changed: list[Change]) -> list[Hit]:
        """What a classifier or a reviewer said of these same edits, when people were asked about them."""
        hits = []
        for change in changed:
            for hit, proposal in self._beyond_the_rules.get(scrub(change.path), []):
                if edit_of(self.runner, change) in self._edits_of(proposal):
                    hits.append(replace(hit, path=change.path))
        return hits

    @cached_property
    def _beyond_the_rules(self) -> dict[str, list[tuple[Hit, Proposal]]]:
        """By path. A hit on a whole change goes for each of its files."""
        asked = select(Proposal).where(
            col(Proposal.id).in_(select(Approval.proposal_id)),
            Run.id == Proposal.run_id,
            Run.repo == self.runner.repo,
        )
        found = defaultdict(list)
        with self.runner.engine.db.read() as session:
            for proposal in session.exec(asked):
                for hit in proposal.hits:
                    if hit.source not in ("classifier", "reviewer"):
                        continue
                    for path in [hit.path] if hit.path else [each.path for each in proposal.files]:
                        found[path].append((hit, proposal))
        return found

    @cached_property
    def _approved(self) -> list[tuple[Approval, Proposal, str]]:
        """Each approved proposal for the repository, with the head of the pull request that it stood for."""
        approved = select(Approval, Proposal, Run.their_head).where(
            Approval.state == "approved",
            col(Approval.reason).in_(TO_LAND),
            Proposal.id == Approval.proposal_id,
            Run.id == Approval.run_id,
            Run.repo == self.runner.repo,
        )
        with self.runner.engine.db.read() as session:
            return list(session.exec(approved))

    def _in_loopd(self, commit: SensitiveCommit) -> Cover | None:
        paths = {scrub(path) for path in commit.edits}
        for approval, proposal, _ in self._approved:
            if not set(commit.domains) <= set(approval.domains):
                continue
            if proposal.content_digest == commit.content:
                return Cover(approval.id)
            if paths <= {each.path for each in proposal.files} and _has(self._edits_of(proposal), commit):
                return Cover(approval.id)
        return None

    def _edits_of(self, proposal: Proposal) -> set[str]:
        with self.runner.engine.db.read() as session:
            diff = session.exec(select(Content.diff).where(Content.proposal_id == proposal.id)).one()
        return {_edit_in(patch) for patch in re.split(r"(?m)^(?=diff --git )", diff)}

    def _on_the_forge(self, commit: SensitiveCommit) -> Cover:
        host = hosting.forge_of(self.runner.repo, self.runner.config.settings)
        pull = self._that_brought(host, commit) if host else None
        if host is None or pull is None:
            return Cover()

        @cache
        def showed_it(head: str) -> bool:
            assert self.runner.remote
            is_here = self.runner.remote.fetch_into(self.runner.space.git, host.head_ref(pull.number), head)
            if not is_here or self._was_in_its_base(host, pull, head, commit):
                return False
            return self._was_seen_at(head, commit, pull)

        for approval, proposal, head in reversed(self._approved):
            is_its_gate = head and proposal.summary == pull.url
            if is_its_gate and set(commit.domains) <= set(approval.domains) and showed_it(head):
                return Cover(approval.id, url=pull.url)
        reviewers = [login for login, head in _heads_approved(host, pull).items() if showed_it(head)]
        if all(_meet_quorum(self.runner.config.settings, each, reviewers) for each in commit.domains):
            return Cover(reviewer=" and ".join(reviewers), url=pull.url)
        # One that was merged later may have had nothing to do with it.
        return Cover(url=pull.url) if pull.merged_as == commit.id else Cover()

    def opened_by(self, commit: SensitiveCommit) -> str:
        """The login behind the pull request that was merged as this commit. Ask for its cover first."""
        pull = self._merged.get(commit.id)
        return pull.author.login if pull else ""

    def _that_brought(self, host: Forge, commit: SensitiveCommit) -> PullRequest | None:
        """The one that was merged as this commit or, for a rebase, as the nearest after it."""
        if self._merged_since is None or commit.at < self._merged_since:
            self._merged_since = commit.at - timedelta(days=1)
            pulls = host.changes(self._merged_since).pulls
            self._merged = {each.merged_as: each for each in pulls if each.state == "merged"}
        index = self.line.index(commit.id)
        from_here_on = reversed(self.line[max(index + 1 - MAX_REBASED, 0) : index + 1])
        return next((self._merged[each] for each in from_here_on if each in self._merged), None)

    def _was_in_its_base(self, host: Forge, pull: PullRequest, head: str, commit: SensitiveCommit) -> bool:
        """A branch that starts after a direct push holds that commit, and shows it to no reviewer."""
        if commit.id == pull.merged_as:
            return False
        is_held = self.runner.space.git.holds("merge-base", "--is-ancestor", commit.id, head)
        return is_held and commit.id not in host.commits(pull.number)

    def _was_seen_at(self, head: str, commit: SensitiveCommit, pull: PullRequest) -> bool:
        """Whether it made the edits of the whole pull request or, for a rebase, of one of its commits."""
        git = self.runner.space.git
        _, fork_point = git.run("merge-base", commit.parent, head, allow=(0, 1))
        if not fork_point:
            return False
        whole = changes(git, fork_point.decode().strip(), head)
        if _has([edit_of(self.runner, each) for each in whole if each.path in commit.edits], commit):
            return True
        # A reviewer sees where the commits lead. So an edit counts only if the later ones came with it.
        seen = self._edits_in_turn(commit, "--no-merges", head)
        if not _has(chain(*seen.values()), commit):
            return False
        landed = self._edits_in_turn(commit, "--first-parent", pull.merged_as)
        return all(_ends_with_start_of(seen[path], landed[path]) for path in commit.edits)

    def _edits_in_turn(self, commit: SensitiveCommit, which: str, end: str) -> dict[str, list[str]]:
        """For each of its sensitive files, from its parent to `end`."""
        git = self.runner.space.git
        limits = ("--topo-order", "--min-parents=1", f"--max-count={MAX_REBASED}")
        listing = git("rev-list", which, *limits, end, f"^{commit.parent}")
        edits: dict[str, list[str]] = {path: [] for path in commit.edits}
        for each in reversed(listing.split()):
            for change in changes(git, f"{each}^", each):
                if change.path in edits:
                    edits[change.path].append(edit_of(self.runner, change))
        return edits


def _heads_approved(host: Forge, pull: PullRequest) -> dict[str, str]:
    """By the login of each reviewer who has write access, and is neither its author nor a bot."""
    heads = {}
    for review in host.feedback(pull.number).standing("approved"):
        is_anothers = review.author.login != pull.author.login and not review.author.is_bot
        if is_anothers and host.can_write(review.author):
            heads[review.author.login] = review.commit or pull.head
    return heads


def _meet_quorum(settings: Settings, domain: str, logins: list[str]) -> bool:
    """Only the domain's approvers count, if `people` gives the forge login of each."""
    approvers = settings.approvers_for(domain)
    if approvers is None:
        return bool(logins)
    reviewers = {settings.person(forge=login) for login in logins}
    listed = {settings.person(slack=who) for who in approvers.who}
    if all(name in settings.people and settings.people[name].forge for name in listed):
        reviewers &= listed
    return len(reviewers) >= approvers.quorum


def _ends_with_start_of(seen: list[str], landed: list[str]) -> bool:
    return any(seen[-count:] == landed[:count] for count in range(1, len(landed) + 1))


def _has(edits: Iterable[str], commit: SensitiveCommit) -> bool:
    return set(commit.edits.values()) <= set(edits)
