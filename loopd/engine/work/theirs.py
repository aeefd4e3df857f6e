"""Somebody else's pull request is a proposal that needed no worker."""

from loopd.change import Change
from loopd.engine import writers
from loopd.engine.open_run import OpenRun
from loopd.engine.work import proposals
from loopd.engine.work.proposals import Draft
from loopd.forges import hosting
from loopd.git import history
from loopd.git.proposal import merged
from loopd.results import Hit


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


def note_writers(opened: OpenRun, changed: list[Change], hits: list[Hit], has_objections: bool) -> None:
    """Of the sensitive files or, if people would be asked about the whole change, of any."""
    run = opened.run
    files = {each.path for each in changed}
    sensitive = {hit.path for hit in hits}
    asks_about_all = has_objections or opened.loop.always_asks
    if sensitive and sensitive <= files and not asks_about_all:
        files = sensitive
    host = hosting.require(run.repo, opened.config.settings)
    with opened.claim.waiting_on_remote():
        logins = host.commits(int(run.finding))
    found = writers.of_files(opened.space.git, opened.space.base, _fetched_head(opened), files, logins)
    with opened.saving():
        opened.run.data = opened.run.data | {"writers": [each._asdict() for each in found]}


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
