"""Somebody else's pull request is a proposal that needed no worker."""

from loopd.engine.open_run import OpenRun
from loopd.engine.work import proposals
from loopd.engine.work.proposals import Draft
from loopd.forges import hosting
from loopd.git import history
from loopd.git.proposal import merged


class NothingToJudge(Exception):
    """The message says why. A new push is judged afresh."""


def draft(opened: OpenRun) -> Draft:
    """What merging it into the branch's tip would make of that."""
    if other := opened.run.data.get("other_branch"):
        raise NothingToJudge(f"It was judged for {opened.branch}, and is now for {other}, which has no gate.")
    commit = merged(opened.space, _fetched_head(opened))
    if commit is None:
        raise NothingToJudge(f"It conflicts with {opened.branch}. Resolve that, and push again.")
    return proposals.from_commit(opened, commit, "", opened.run.data["url"])


def commits(opened: OpenRun) -> list[str]:
    """Those that a merge would put into the branch's history."""
    return history.commits(opened.space.git, _fetched_head(opened), opened.space.base)


def _fetched_head(opened: OpenRun) -> str:
    run = opened.run
    remote = opened.runner.remote
    assert remote
    ref = hosting.require(run.repo, opened.config.settings).head_ref(int(run.finding))
    with opened.claim.waiting_on_remote():
        has_head = remote.fetch_into(opened.space.git, ref, run.their_head)
    if not has_head:
        raise NothingToJudge("It has been pushed to since.")
    return run.their_head
