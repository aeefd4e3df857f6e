"""A run opened for work: its snapshot, its latest proposal, and a bench to work on."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.engine.gate import gate
from loopd.engine.state import snapshots
from loopd.engine.state.jobs import Claim
from loopd.engine.step_runner import Bench
from loopd.git import proposal as git_proposal
from loopd.git.workspace import Workspace, workspace
from loopd.store.tables import Content, Proposal, Run


@dataclass
class Case:
    bench: Bench
    run: Run
    """As it was when last saved. `saving` gives the row to change."""
    proposal: Proposal | None
    policies: list[Policy]
    stamp: str
    """Taken before any judging, so that an exception that expires meanwhile excuses nothing."""

    @property
    def loop(self) -> Loop:
        return self.bench.loop

    @property
    def config(self) -> Config:
        return self.bench.config

    @property
    def space(self) -> Workspace:
        return self.bench.space

    @property
    def tags(self) -> list[str]:
        """Of the built-in catalogue: the snapshot's and today's."""
        today = self.config.loops.get(self.run.loop, self.loop)
        return sorted({*self.loop.catalogue, *today.catalogue})

    def number(self, attempt: int) -> None:
        self.bench.attempt = attempt
        finding = json.dumps(self.run.data)
        self.bench.env = {"LOOPD_RUN": self.run.id, "LOOPD_ATTEMPT": str(attempt), "LOOPD_FINDING": finding}

    @contextmanager
    def saving(self, *, last: bool = False) -> Iterator[Session]:
        claim = self.bench.claim
        with claim.commit() if last else claim.transaction() as session:
            self.run = session.get_one(Run, self.run.id)
            yield session


@contextmanager
def open_case(claim: Claim) -> Iterator[Case]:
    engine = claim.engine
    with engine.db.read() as session:
        config, run = engine.config(session), session.get_one(Run, claim.job.subject)
        loop, policies = snapshots.loop_of(session, run), snapshots.policies_of(session, config, run)
        proposal = session.get(Proposal, run.proposal_id) if run.proposal_id else None
        bundle = session.get_one(Content, proposal.id).bundle if proposal else b""
    remote, branch, base = engine.remote(run.repo, claim.stop) if run.repo else None, run.branch, run.base
    if remote and proposal:
        remote.ensure(proposal.base, branch)
    if remote and (not proposal or run.stage == "replay"):
        branch, base = remote.fetch(branch)
    with workspace(engine.state / "work", remote.objects if remote else None, base) as space:
        git_proposal.restore(space, bundle)
        bench = Bench(claim, config, run.loop, loop, remote, space, run.id)
        case = Case(bench, run, proposal, policies, gate.stamp(config, run.loop))
        case.run.branch = branch
        case.number(run.attempts)
        yield case
