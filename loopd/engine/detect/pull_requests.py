"""`detect.pull_requests`: each head of each open pull request into the loop's branch."""

from collections import defaultdict

from sqlmodel import select

from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import StepRunner
from loopd.forges import hosting
from loopd.forges.values import PullRequest
from loopd.store.pull_tables import Pull
from loopd.store.tables import Run


def detect(runner: StepRunner) -> Detection:
    assert runner.remote
    host = hosting.require(runner.repo, runner.config.settings)
    with runner.claim.waiting_on_remote():
        branch = runner.loop.branch or runner.remote.tip(None)[0]
        # A status belongs to a commit. One that was earned against another branch would show here too.
        pulls = [each for each in host.open_pulls() if each.base == branch and each.head]
    gated = _heads_that_loopd_pushed(runner, branch)
    # Pull requests that share a head share its status, so each one's author is an author of all.
    authors = defaultdict(set)
    for pull in pulls:
        if pull.author.login and not pull.author.is_bot:
            authors[pull.head].add(pull.author.login)
    return Detection(
        [_found(runner, each, sorted(authors[each.head])) for each in pulls if each.head not in gated]
    )


def _heads_that_loopd_pushed(runner: StepRunner, branch: str) -> set[str]:
    """These have passed the gate already. One that was meant for another branch brings more with it."""
    own = select(Pull.pushed, Pull.pushing).where(
        Pull.repo == runner.repo,
        Pull.state == "open",
        Run.id == Pull.run_id,
        Run.branch == branch,
    )
    with runner.engine.db.read() as session:
        return {commit for commits in session.exec(own) for commit in commits}


def _found(runner: StepRunner, pull: PullRequest, authors: list[str]) -> Found:
    title = runner.masked(f"#{pull.number} by {pull.author.login}: {pull.title}")
    data = {"url": pull.url, "head": pull.head, "authors": authors, "is_fork": pull.is_fork}
    # A run keeps the authors that it began with, so another author needs another run.
    others = [login for login in authors if login != pull.author.login]
    return Found(str(pull.number), title, " ".join([pull.head, *others]), data)
