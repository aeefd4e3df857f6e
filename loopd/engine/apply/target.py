"""The branch that a proposal is for, which may have been renamed while its run waited."""

from loopd.engine.open_run import OpenRun
from loopd.engine.state import runs


def target_branch(opened: OpenRun) -> str:
    remote = opened.runner.remote
    was = opened.run.branch
    assert remote and was
    if opened.loop.branch:
        return was
    branch = remote.successor(was, opened.space.base)
    if branch != was:
        with opened.saving() as session:
            opened.branch = branch
            opened.run.branch = branch
            runs.record(session, opened.run, "branch.renamed", was=was, branch=branch)
    return branch


def fetch_target(opened: OpenRun) -> tuple[str, str]:
    """That branch and its tip. Unless it was renamed, the remote is asked once."""
    remote = opened.runner.remote
    assert remote
    branch, tip = remote.fetch(opened.loop.branch)
    if branch == opened.run.branch:
        return branch, tip
    return remote.fetch(target_branch(opened))
