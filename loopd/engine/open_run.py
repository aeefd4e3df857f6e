"""A run opened for work: its snapshot, its latest proposal, and a workspace to run steps in."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.engine import lost_base
from loopd.engine.gate import rules
from loopd.engine.state import snapshots
from loopd.engine.state.jobs import Claim
from loopd.engine.step_runner import StepRunner
from loopd.git.checkouts import workspace_on
from loopd.git.proposal import restore
from loopd.git.remote import Remote
from loopd.git.workspace import Workspace
from loopd.policy.catalogue import entries
from loopd.store.tables import Content, Proposal, Run


@dataclass
class OpenRun:
    runner: StepRunner
    run: Run
    """As it was when last saved. Change it only inside `saving` or `finishing`."""
    proposal: Proposal | None
    kept: Proposal | None
    """Unfinished work that is later than the proposal."""
    branch: str | None
    """The one that the workspace's base is on."""
    policies: list[Policy]
    policy_stamp: str
    """Taken before any judging, so that an exception that expires meanwhile excuses nothing."""
    base_is_lost: bool = False
    """Then the workspace is on the branch's tip, and only the worker or a replay can go on."""

    @property
    def claim(self) -> Claim:
        return self.runner.claim

    @property
    def loop(self) -> Loop:
        return self.runner.loop

    @property
    def config(self) -> Config:
        """As it was when the job began."""
        return self.runner.config

    @property
    def space(self) -> Workspace:
        return self.runner.space

    def latest_config(self, session: Session) -> Config:
        return self.claim.engine.config(session)

    def catalogue(self, policy: Policy) -> entries.Entries:
        """The entries that bind it: by the tags of the loop as it was, and as it is today."""
        today = self.config.loops.get(self.run.loop, self.loop)
        tags = sorted({*self.loop.catalogue, *today.catalogue})
        binding = entries.for_proposals(policy, tags)
        return {name: entry for name, entry in binding.items() if self.may_run_code or not entry.run}

    @property
    def may_run_code(self) -> bool:
        """A fork's is only read, unless the loop said otherwise then and says so today."""
        if not (self.run.their_head and self.run.data["is_fork"]):
            return True
        today = self.config.loops.get(self.run.loop, self.loop)
        return all(loop.detect and loop.detect.run_forks for loop in (self.loop, today))

    def set_attempt(self, attempt: int) -> None:
        self.runner.attempt = attempt
        self.runner.env = {
            "LOOPD_RUN": self.run.id,
            "LOOPD_ATTEMPT": str(attempt),
            "LOOPD_FINDING": json.dumps(self.run.data),
        }

    @contextmanager
    def saving(self) -> Iterator[Session]:
        with self.claim.transaction() as session:
            self.run = session.get_one(Run, self.run.id)
            yield session

    @contextmanager
    def finishing(self) -> Iterator[Session]:
        """The job's last transaction."""
        with self.saving() as session:
            yield session
            self.claim.finish(session)


@contextmanager
def open_run(claim: Claim) -> Iterator[OpenRun]:
    engine = claim.engine
    with engine.db.read() as session:
        config = engine.config(session)
        run = session.get_one(Run, claim.job.subject)
        loop = snapshots.loop_of(session, run)
        policies = [
            each.within(config.root, run.repo) for each in snapshots.policies_of(session, config, run)
        ]
        proposal = session.get_one(Proposal, run.proposal_id) if run.proposal_id else None
        kept = session.get_one(Proposal, run.kept_id) if run.kept_id else None
        work = [each for each in (proposal, kept) if each]
        bundles = {each.id: session.get_one(Content, each.id).bundle for each in work}

    remote = engine.remote(run.repo, claim.stop) if run.repo else None
    with claim.waiting_on_remote():
        is_lost = remote is not None and not all(remote.ensure(each.base, loop.branch) for each in work)
        branch, base = _fetch_base(remote, loop, run, None if is_lost else proposal or kept)
    with workspace_on(engine.state / "work", remote, base, claim.waiting_on_remote) as space:
        if not is_lost:
            for bundle in bundles.values():
                restore(space, bundle)
        elif run.stage in ("work", "replay"):
            proposal = lost_base.moved(space, proposal, bundles)
            kept = lost_base.moved(space, kept, bundles)
        runner = StepRunner(claim, config, run.loop, loop, remote, space, run.id, repo=run.repo)
        stamp = rules.policy_stamp(config, run.loop)
        opened = OpenRun(runner, run, proposal, kept, branch, policies, stamp, is_lost)
        opened.set_attempt(run.attempts)
        yield opened


def _fetch_base(remote: Remote | None, loop: Loop, run: Run, work: Proposal | None) -> tuple[str | None, str]:
    """The branch, and the commit to work on: work keeps its base until it is replayed."""
    if remote is None:
        return run.branch, run.base
    if work and run.stage != "replay":
        return run.branch, work.base
    return remote.fetch(loop.branch)
