"""What became of a loop's landed changes: each tick reads the branch's new commits, and only those."""

import logging
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.state import runs, unwanted
from loopd.engine.state.jobs import Claim
from loopd.errors import LoopdError
from loopd.git import reverts
from loopd.git.remote import Remote
from loopd.git.reverts import Commit, NetLines
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store import facts
from loopd.store.tables import Content, Proposal, Run
from loopd.text import scrub

log = logging.getLogger("loopd")

WATCHED_FOR = timedelta(days=90)
MAX_WATCHED = 100
MAX_PATHS = 1000
"""A larger change is known only by name."""


class Landed(NamedTuple):
    run: str
    proposal: int
    base: str
    commit: str
    paths: frozenset[str]


@dataclass
class Seen:
    """On one repository's branch."""

    repo: str
    tip: str
    reverted: dict[str, str] = field(default_factory=dict)
    """By run: the commit that undid its change, or nothing if the change is there."""


def look(claim: Claim, config: Config, name: str, tips: dict[str, str]) -> list[Seen]:
    """`tips` are those that the detector has just fetched, by repository."""
    loop = config.loop(name)
    if not loop.worker or loop.destination not in ("merge", "branch", "pull-request"):
        return []
    found = []
    for repo in loop.repo:
        if loop.detect and repo not in tips:
            continue  # The tick tells of it.
        try:
            if seen := _look_at(claim, config, name, repo, tips.get(repo)):
                found.append(seen)
        except LoopdError as error:
            claim.check()
            log.warning("%s: the next tick will look for reverts again. %s", name, error)
    return found


def record(session: Session, config: Config, name: str, found: list[Seen]) -> None:
    for seen in found:
        facts.put(session, _bookmark(name, seen.repo), seen.tip)
        for run_id, commit in seen.reverted.items():
            run = session.get_one(Run, run_id)
            run.merged = True
            if bool(commit) != bool(run.reverted):
                run.reverted = commit
                event = "change.reverted" if commit else "change.restored"
                runs.record(session, run, event, result=commit)
    if any(commit for seen in found for commit in seen.reverted.values()):
        unwanted.pause_if_so(session, config, name)


def _bookmark(name: str, repo: str) -> str:
    return f"read-up-to:{name}:{repo}"


def _look_at(claim: Claim, config: Config, name: str, repo: str, tip: str | None) -> Seen | None:
    engine = claim.engine
    with engine.db.read() as session:
        last = facts.get(session, _bookmark(name, repo), "")
        if tip and tip == last:
            return None
        landed = _landed(session, name, repo)
    if not landed:
        return None
    remote = engine.remote(repo, claim.stop)
    if not tip:
        with claim.waiting_on_remote():
            _, tip = remote.fetch(config.loop(name).branch)
    if tip == last:
        return None
    reader = _Reader(engine, config, remote, name)
    seen = Seen(repo, tip)
    for commit in reverts.new_commits(remote.git, tip, [landed[-1].base, last or landed[-1].base]):
        seen.reverted |= reader.fates(commit, landed)
    return seen


def _landed(session: Session, name: str, repo: str) -> list[Landed]:
    """Newest first."""
    rows = select(Run.id, Proposal).where(
        Run.loop == name,
        Run.state == "applied",
        Run.created > now() - WATCHED_FOR,
        Run.repo == repo,
        Proposal.id == Run.proposal_id,
        Proposal.commit != Proposal.base,
    )
    landed = []
    for run, made in session.exec(rows.order_by(col(Run.created).desc()).limit(MAX_WATCHED)):
        paths = frozenset(each.path for each in made.files)
        landed.append(Landed(run, made.id, made.base, made.commit, paths))
    return landed


@dataclass
class _Reader:
    engine: Engine
    config: Config
    remote: Remote
    loop: str
    _proposed: dict[int, NetLines] = field(default_factory=dict)
    _committed: dict[tuple[str, frozenset[str]], NetLines] = field(default_factory=dict)

    def fates(self, commit: Commit, landed: list[Landed]) -> dict[str, str]:
        """As `Seen.reverted`, for the changes that this commit lands or undoes."""
        named = [reverts.named(self.remote.git, each) for each in commit.says_it_reverts]
        fates = {}
        for change in landed:
            if self._lands(commit, change):
                fate = ""
            elif any(each and self._lands(each, change) for each in named) or self._undoes(commit, change):
                fate = commit.id
            else:
                continue
            # A fix may be the exact opposite of the commit that made it needed.
            if not self.remote.descends(change.base, commit.id):
                fates[change.run] = fate
        return fates

    def _lands(self, commit: Commit, change: Landed) -> bool:
        if commit.id == change.commit:
            return True
        # A squash of a branch that was reverted in it has both the trailer and those words.
        if change.run in commit.runs and not commit.says_it_reverts:
            return True
        lines = self._lines_of(commit, change)
        return bool(lines) and lines == self._lines_proposed(change)

    def _undoes(self, commit: Commit, change: Landed) -> bool:
        lines = self._lines_of(commit, change)
        return bool(lines) and lines == reverts.undone(self._lines_proposed(change))

    def _lines_of(self, commit: Commit, change: Landed) -> NetLines:
        """Nothing unless it touches each of the change's files, and is not the loop's own later work."""
        if self.loop in commit.loops or len(change.paths) > MAX_PATHS or not change.paths <= commit.paths:
            return frozenset()
        key = (commit.id, change.paths)
        if key not in self._committed:
            diff = reverts.patch(self.remote.git, commit.id, change.paths)
            self._committed[key] = reverts.net_lines(scrub(mask_secrets(diff, self.config.policy)))
        return self._committed[key]

    def _lines_proposed(self, change: Landed) -> NetLines:
        if change.proposal not in self._proposed:
            with self.engine.db.read() as session:
                diff = session.exec(select(Content.diff).where(Content.proposal_id == change.proposal)).one()
            self._proposed[change.proposal] = reverts.net_lines(scrub(diff))
        return self._proposed[change.proposal]
