"""Whether a commit's sensitive edits were approved, in loopd or on the forge.

An edit is known by its file and by the lines that it adds and removes. A squash or a rebase keeps those.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from itertools import chain
from typing import NamedTuple, Self

from sqlmodel import col, select

from loopd.change import Change, content_digest
from loopd.engine.detect.forge_reviews import Reviews, meet_quorum
from loopd.engine.step_runner import StepRunner
from loopd.forges import hosting
from loopd.forges.forge import Forge, number_in
from loopd.forges.values import PullRequest
from loopd.git.diff import changes, paths
from loopd.policy.domains.detect import detect as find_hits
from loopd.results import Hit
from loopd.store.tables import Approval, Content, Proposal, Run
from loopd.store.words import TO_LAND
from loopd.text import digest, inert, redact, scrub

MAX_REBASED = 250
"""Commits of one pull request, or of one merged branch."""
MAX_PATHS_ASKED = 100
CLOCKS_MAY_DIFFER = timedelta(minutes=1)
"""loopd's and the forge's, where a merge follows a yes at once."""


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
        hit_paths = {hit.path for hit in hits}
        edits = {each.path: edit_of(runner, each) for each in changed if each.path in hit_paths}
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


class _Yes(NamedTuple):
    approval: Approval
    proposal: Proposal
    head: str
    """Of somebody's pull request, if it was given at the gate."""
    branch: str | None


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
        return self._cover(commit, self.line)

    def _cover(self, commit: SensitiveCommit, line: list[str]) -> Cover:
        cover = self._in_loopd(commit) or self._on_the_forge(commit, line)
        if cover.is_approved:
            return cover
        return self._of_merged_commits(commit) or cover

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
    def _approved(self) -> list[_Yes]:
        """Each approved proposal for the repository."""
        approved = select(Approval, Proposal, Run.their_head, Run.branch).where(
            Approval.state == "approved",
            col(Approval.reason).in_(TO_LAND),
            Proposal.id == Approval.proposal_id,
            Run.id == Approval.run_id,
            Run.repo == self.runner.repo,
        )
        with self.runner.engine.db.read() as session:
            return [_Yes(*each) for each in session.exec(approved)]

    @cached_property
    def _host(self) -> Forge | None:
        return hosting.forge_of(self.runner.repo, self.runner.config.settings)

    def _in_loopd(self, commit: SensitiveCommit) -> Cover | None:
        for yes in self._approved:
            if self._holds_the_edits(yes.proposal, commit) and self._is_good_for(yes, commit):
                return Cover(yes.approval.id)
        return None

    def _holds_the_edits(self, proposal: Proposal, commit: SensitiveCommit) -> bool:
        if proposal.content_digest == commit.content:
            return True
        has_the_files = {scrub(path) for path in commit.edits} <= {each.path for each in proposal.files}
        return has_the_files and _has(self._edits_of(proposal), commit)

    def _is_good_for(self, yes: _Yes, commit: SensitiveCommit) -> bool:
        if not set(commit.domains) <= set(yes.approval.domains):
            return False
        is_earlier = self.runner.space.git.succeeds(
            "merge-base", "--is-ancestor", commit.id, yes.proposal.base
        )
        return not (is_earlier or self._has_gone_in(yes.proposal, commit) or self._came_after_the_merge(yes))

    def _has_gone_in(self, proposal: Proposal, commit: SensitiveCommit) -> bool:
        """To make an edit again, as after a revert, is another change."""
        git = self.runner.space.git
        limits = ("--ignore-missing", "--full-history", "--min-parents=1", commit.parent, f"^{proposal.base}")
        files = [f":(literal){path}" for path in list(commit.edits)[:MAX_PATHS_ASKED]]
        for earlier in git("rev-list", *limits, "--", *files).split():
            if set(self._edits_between(f"{earlier}^", earlier, commit)) & set(commit.edits.values()):
                return True
        return False

    def _came_after_the_merge(self, yes: _Yes) -> bool:
        """The gate goes on asking until its next tick."""
        if not (yes.head and self._host and yes.approval.decided):
            return False
        pull = self._host.get(number_in(yes.proposal.summary))
        return bool(pull and pull.merged and yes.approval.decided > pull.merged + CLOCKS_MAY_DIFFER)

    def _edits_between(self, start: str, end: str, commit: SensitiveCommit) -> list[str]:
        """To the commit's sensitive files."""
        changed = changes(self.runner.space.git, start, end)
        return [edit_of(self.runner, each) for each in changed if each.path in commit.edits]

    def _edits_of(self, proposal: Proposal) -> set[str]:
        with self.runner.engine.db.read() as session:
            diff = session.exec(select(Content.diff).where(Content.proposal_id == proposal.id)).one()
        return {_edit_in(patch) for patch in re.split(r"(?m)^(?=diff --git )", diff)}

    def _on_the_forge(self, commit: SensitiveCommit, line: list[str]) -> Cover:
        host = self._host
        pull = self._that_brought(host, commit, line) if host else None
        if host is None or pull is None:
            return Cover()
        reviews = Reviews(host, pull)
        git = self.runner.space.git
        settings = self.runner.config.settings

        @cache
        def showed_it(head: str) -> bool:
            assert self.runner.remote
            is_here = self.runner.remote.fetch_into(git, host.head_ref(pull.number), head)
            if not is_here or self._was_in_its_base(reviews, head, commit):
                return False
            return self._was_seen_at(head, commit, pull)

        for yes in reversed(self._approved):
            is_its_gate = yes.head and yes.proposal.summary == pull.url
            if not (is_its_gate and yes.branch and reviews.holds_from(yes.branch, yes.approval.created)):
                continue
            if showed_it(yes.head) and self._is_good_for(yes, commit):
                return Cover(yes.approval.id, url=pull.url)
        reviewers = []
        for login, head in reviews.heads_approved.items():
            if showed_it(head) and not reviews.has_written(git, settings, login, commit.parent, commit.edits):
                reviewers.append(login)
        if all(meet_quorum(settings, each, reviewers) for each in commit.domains):
            return Cover(reviewer=" and ".join(reviewers), url=pull.url)
        # One that was merged later may have had nothing to do with it.
        return Cover(url=pull.url) if pull.merged_as == commit.id else Cover()

    def _of_merged_commits(self, merge: SensitiveCommit) -> Cover | None:
        """A merge is approved if its sensitive edits are just the sum of approved commits."""
        git = self.runner.space.git
        sides = [each for each in git("rev-parse", f"{merge.id}^@").split() if each != merge.parent]
        if len(sides) != 1:
            return None
        limits = ("--first-parent", "--min-parents=1", f"--max-count={MAX_REBASED}")
        line = git("rev-list", *limits, sides[0], f"^{merge.parent}").split()
        if not line or not _has(self._edits_between(f"{line[-1]}^", line[0], merge), merge):
            return None
        covers = []
        domains: set[str] = set()
        for each in reversed(line):
            if part := self._part_of(merge, each):
                covers.append(self._cover(part, line))
                domains.update(part.domains)
                if not covers[-1].is_approved:
                    return None
        if not domains >= set(merge.domains):
            return None
        reviewers = dict.fromkeys(each.reviewer for each in covers if each.reviewer)
        if len(covers) > 1 and reviewers:
            return Cover(reviewer=", ".join(reviewers))
        return covers[-1]

    def _part_of(self, merge: SensitiveCommit, commit: str) -> SensitiveCommit | None:
        """What one of the commits that it brought in did to its sensitive files."""
        self.runner.claim.check()
        git = self.runner.space.git
        if merge.edits.keys().isdisjoint(paths(git, f"{commit}^", commit)):
            return None
        seconds, parent, *_ = git("log", "-1", "--format=%ct %P", commit, "--").split()
        changed = changes(git, parent, commit)
        hits = find_hits(changed, self.runner.policy) + self.hits_known_for(changed)
        named = {hit.domain for hit in hits if hit.path in merge.edits}
        return SensitiveCommit(
            commit,
            parent,
            datetime.fromtimestamp(int(seconds), UTC),
            [each for each in merge.domains if each in named] or merge.domains,
            content_digest(changed, ""),
            {each.path: edit_of(self.runner, each) for each in changed if each.path in merge.edits},
        )

    def opened_by(self, commit: SensitiveCommit) -> str:
        """The login behind the pull request that was merged as this commit. Ask for its cover first."""
        pull = self._merged.get(commit.id)
        return pull.author.login if pull else ""

    def _that_brought(self, host: Forge, commit: SensitiveCommit, line: list[str]) -> PullRequest | None:
        """The one that was merged as this commit or, for a rebase, as the nearest after it."""
        if self._merged_since is None or commit.at < self._merged_since:
            self._merged_since = commit.at - timedelta(days=1)
            pulls = host.changes(self._merged_since).pulls
            # One that is from this very branch took its commits elsewhere.
            inward = [each for each in pulls if each.is_fork or each.branch != self._branch]
            self._merged = {each.merged_as: each for each in inward if each.state == "merged"}
        index = line.index(commit.id)
        from_here_on = reversed(line[max(index + 1 - MAX_REBASED, 0) : index + 1])
        return next((self._merged[each] for each in from_here_on if each in self._merged), None)

    @cached_property
    def _branch(self) -> str:
        assert self.runner.remote
        return self.runner.loop.branch or self.runner.remote.tip(None)[0]

    def _was_in_its_base(self, reviews: Reviews, head: str, commit: SensitiveCommit) -> bool:
        """A branch that starts after a direct push holds that commit, and shows it to no reviewer."""
        if commit.id == reviews.pull.merged_as:
            return False
        is_held = self.runner.space.git.holds("merge-base", "--is-ancestor", commit.id, head)
        return is_held and commit.id not in reviews.commits

    def _was_seen_at(self, head: str, commit: SensitiveCommit, pull: PullRequest) -> bool:
        """Whether it made the edits of the whole pull request or, for a rebase, of one of its commits."""
        git = self.runner.space.git
        _, fork_point = git.run("merge-base", commit.parent, head, allow=(0, 1))
        if not fork_point:
            return False
        if _has(self._edits_between(fork_point.decode().strip(), head, commit), commit):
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


def _ends_with_start_of(seen: list[str], landed: list[str]) -> bool:
    return any(seen[-count:] == landed[:count] for count in range(1, len(landed) + 1))


def _has(edits: Iterable[str], commit: SensitiveCommit) -> bool:
    return set(commit.edits.values()) <= set(edits)
