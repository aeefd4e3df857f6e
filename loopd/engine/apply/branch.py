"""`apply: branch`."""

from loopd.engine.apply import landing
from loopd.engine.apply.target import target_branch
from loopd.engine.open_run import OpenRun
from loopd.errors import Refused
from loopd.store.tables import Run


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
    """Safe to repeat: it only ever creates the branch, and with this commit."""
    remote = opened.runner.remote
    assert remote and opened.proposal
    commit = opened.proposal.commit
    name = name_for(opened.run)
    if remote.push(opened.space.git, commit, name):
        return
    _, tip = remote.tip(name)
    if tip != commit:
        raise Refused(f"The branch {name} exists, and holds something else. It was left as it is.")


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
