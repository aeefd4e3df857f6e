"""Whether a commit's sensitive edits were approved, in loopd or on the forge.

An edit is known by its file and by the lines that it adds and removes. A squash or a rebase keeps those.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple, Self

from sqlmodel import col, select

from loopd.change import Change, content_digest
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
        edits = {each.path: _edit(runner, each) for each in changed if each.path in paths}
        domains = sorted({hit.domain for hit in hits})
        return cls(commit, parent, at, domains, content_digest(changed, ""), edits)


class Cover(NamedTuple):
    """What approved a commit: an approval in loopd, or a reviewer on the forge. Neither, if nothing did."""

    approval: str = ""
    reviewer: str = ""
    url: str = ""
    """The pull request that brought it, where that was looked for."""

    @property
    def is_approved(self) -> bool:
        return bool(self.approval or self.reviewer)


def _edit(runner: StepRunner, change: Change) -> str:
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
        assert self.runner.remote
        for head, cover in reversed(self._approved_heads(host, pull, commit).items()):
            is_here = self.runner.remote.fetch_into(self.runner.space.git, host.head_ref(pull.number), head)
            if is_here and _has(self._edits_up_to(head, commit), commit):
                return cover
        return Cover(url=pull.url)

    def _that_brought(self, host: Forge, commit: SensitiveCommit) -> PullRequest | None:
        """The one that was merged as this commit or, for a rebase, as the nearest after it."""
        if self._merged_since is None or commit.at < self._merged_since:
            self._merged_since = commit.at - timedelta(days=1)
            pulls = host.changes(self._merged_since).pulls
            self._merged = {each.merged_as: each for each in pulls if each.state == "merged"}
        index = self.line.index(commit.id)
        from_here_on = reversed(self.line[max(index - MAX_REBASED, 0) : index + 1])
        return next((self._merged[each] for each in from_here_on if each in self._merged), None)

    def _approved_heads(self, host: Forge, pull: PullRequest, commit: SensitiveCommit) -> dict[str, Cover]:
        """What a reviewer with write access approved, or loopd's gate on that pull request."""
        heads = {}
        for review in host.feedback(pull.number).reviews:
            is_yes = review.verdict == "approved" and not review.is_dismissed
            is_anothers = review.author != pull.author and not review.author.is_bot
            if is_yes and is_anothers and host.can_write(review.author):
                heads[review.commit or pull.head] = Cover(reviewer=review.author.login, url=pull.url)
        for approval, proposal, head in self._approved:
            if head and proposal.summary == pull.url and set(commit.domains) <= set(approval.domains):
                heads[head] = Cover(approval.id, url=pull.url)
        return heads

    def _edits_up_to(self, head: str, commit: SensitiveCommit) -> set[str]:
        """Those of the whole pull request, for a squash, and of each of its commits, for a rebase."""
        git = self.runner.space.git
        _, fork_point = git.run("merge-base", commit.parent, head, allow=(0, 1))
        spans = [(fork_point.decode().strip(), head)] if fork_point else []
        own = git("rev-list", "--no-merges", "--min-parents=1", f"-{MAX_REBASED}", head, f"^{commit.parent}")
        spans += [(f"{each}^", each) for each in own.split()]
        edits: set[str] = set()
        for before, after in spans:
            edits |= {
                _edit(self.runner, each) for each in changes(git, before, after) if each.path in commit.edits
            }
            if _has(edits, commit):
                break
        return edits


def _has(edits: Iterable[str], commit: SensitiveCommit) -> bool:
    return set(commit.edits.values()) <= set(edits)
