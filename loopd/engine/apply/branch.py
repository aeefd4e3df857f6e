"""`apply: branch`."""

from sqlmodel import select

from loopd.engine.apply import landing
from loopd.engine.apply.target import target_branch
from loopd.engine.open_run import OpenRun
from loopd.errors import Refused
from loopd.store.tables import Proposal, Run


def name_for(run: Run) -> str:
    return f"loopd/{run.loop}/{run.id}"


def land(opened: OpenRun) -> None:
    name = name_for(opened.run)
    if opened.run.intent and _has_landed(opened):
        landing.finish(opened, name)
    elif landing.begin(opened):
        push(opened)
        landing.finish(opened, name)


def push(opened: OpenRun) -> None:
    """Safe to repeat: it creates the branch, or replaces one of this run's earlier commits."""
    remote = opened.runner.remote
    assert remote and opened.proposal
    commit = opened.proposal.commit
    name = name_for(opened.run)
    if remote.push(opened.space.git, commit, name):
        return
    _, tip = remote.tip(name)
    if tip == commit:
        return
    if (
        not tip
        or tip not in _own_commits(opened)
        or not remote.push(opened.space.git, commit, name, expect=tip)
    ):
        raise Refused(f"The branch {name} exists, and holds something else. It was left as it is.")


def _own_commits(opened: OpenRun) -> list[str]:
    """One may have been pushed before a replay, for a pull request that was never opened."""
    with opened.claim.engine.db.read() as session:
        return list(session.exec(select(Proposal.commit).where(Proposal.run_id == opened.run.id)))


def _has_landed(opened: OpenRun) -> bool:
    """Someone may have added to the branch, or merged and deleted it, since."""
    remote = opened.runner.remote
    assert remote and opened.proposal
    for branch in (name_for(opened.run), target_branch(opened)):
        _, exists = remote.tip(branch)
        if exists:
            _, tip = remote.fetch(branch)
            if remote.descends(tip, opened.proposal.commit):
                return True
    return False
