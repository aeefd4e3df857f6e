"""`detect.pull_requests`: each head of each open pull request into the loop's branch."""

from collections import defaultdict

from sqlmodel import col, select

from loopd.engine.detect.detection import Detection, Found
from loopd.engine.detect.moved_base import MovedBase
from loopd.engine.step_runner import StepRunner
from loopd.forges import hosting
from loopd.forges.forge import Forge
from loopd.forges.values import PullRequest
from loopd.store import facts
from loopd.store.pull_tables import Pull
from loopd.store.tables import Finding, Proposal, Run
from loopd.store.words import LIVE


def detect(runner: StepRunner) -> Detection:
    host = hosting.require(runner.repo, runner.config.settings)
    gated = _heads_that_loopd_pushed(runner)
    with runner.claim.waiting_on_remote():
        everyones = [each for each in host.open_pulls() if each.head]
    judged = _heads_judged(runner, everyones)
    # loopd may have pushed while the forge answered.
    gated = (gated | _heads_that_loopd_pushed(runner)) - judged
    # A status belongs to a commit. One that was earned against another branch would show here too.
    pulls = [each for each in everyones if each.base == runner.branch]
    # Pull requests that share a head share its status, so each one's author is an author of all.
    authors = defaultdict(set)
    for pull in pulls:
        if pull.author.login and not pull.author.is_bot:
            authors[pull.head].add(pull.author.login)

    detection = Detection()
    moves = _moves_that_matter(runner, host, pulls, detection)
    for pull in pulls:
        if pull.head not in gated:
            detection.found.append(
                _found(runner, pull, sorted(authors[pull.head]), moves.get(pull.number, ""))
            )
    strayed = (judged | gated) - {each.head for each in pulls}
    for pull in everyones:
        if pull.head in strayed and _shows_an_unearned_status(runner, pull):
            detection.found.append(_found(runner, pull, [], other_branch=pull.base))
    return detection


def _heads_judged(runner: StepRunner, pulls: list[PullRequest]) -> set[str]:
    theirs = select(Run.their_head).where(
        Run.loop == runner.loop_name,
        Run.repo == runner.repo,
        col(Run.their_head).in_({each.head for each in pulls}),
    )
    with runner.engine.db.read() as session:
        return set(session.exec(theirs))


def _heads_that_loopd_pushed(runner: StepRunner) -> set[str]:
    """These have passed the gate already. One that was meant for another branch brings more with it."""
    own = select(Pull.pushed, Pull.pushing).where(
        Pull.repo == runner.repo,
        Pull.state == "open",
        Run.id == Pull.run_id,
        Run.branch == runner.branch,
    )
    with runner.engine.db.read() as session:
        return {commit for commits in session.exec(own) for commit in commits}


def _moves_that_matter(
    runner: StepRunner, host: Forge, pulls: list[PullRequest], detection: Detection
) -> dict[int, str]:
    """By each pull request's number: the branch's tip when that last altered what it would land."""
    tip = runner.space.base
    fact = f"same-diff:{runner.loop_name}:{runner.repo}"
    latest = (
        select(Finding, Run, Proposal)
        .join(Run, col(Run.id) == Finding.last_run)
        .outerjoin(Proposal, col(Proposal.id) == Run.proposal_id)
        .where(Finding.state == "open", Finding.loop == runner.loop_name, Finding.repo == runner.repo)
    )
    with runner.engine.db.read() as session:
        known = {finding.key: (finding, run, proposal) for finding, run, proposal in session.exec(latest)}
        same_at = facts.get(session, fact, {})

    moved_base = MovedBase(runner)
    moves = {}
    still_same_at = {}
    for pull in pulls:
        finding, run, proposal = known.get(str(pull.number), (None, None, None))
        if not (finding and run) or finding.data["head"] != pull.head:
            continue
        moves[pull.number] = finding.data.get("moved_to", "")
        may_be_green = run.state == "applied" or run.state in LIVE
        if finding.wanted or not may_be_green or proposal is None or proposal.base == tip:
            continue
        if same_at.get(run.id) != tip and moved_base.alters(proposal, pull.head, host.head_ref(pull.number)):
            moves[pull.number] = tip
        else:
            still_same_at[run.id] = tip
    detection.remember[fact] = still_same_at
    return moves


def _shows_an_unearned_status(runner: StepRunner, pull: PullRequest) -> bool:
    """It is for another branch. That one's own gate speaks for it, and what has landed keeps its status."""
    assert runner.remote
    for loop in runner.config.loops.values():
        is_gate = loop.gates_others and runner.repo in loop.places
        if is_gate and pull.base == (loop.branch or runner.remote.tip(None)[0]):
            return False
    return not runner.remote.descends(runner.space.base, pull.head)


def _found(
    runner: StepRunner, pull: PullRequest, authors: list[str], moved_to: str = "", other_branch: str = ""
) -> Found:
    title = runner.masked(f"#{pull.number} by {pull.author.login}: {pull.title}")
    data = {"url": pull.url, "head": pull.head, "authors": authors, "is_fork": pull.is_fork}
    # A run keeps the authors that it began with, so another author needs another run.
    revision = [pull.head, *(login for login in authors if login != pull.author.login)]
    if moved_to:
        data["moved_to"] = moved_to
        revision.append(f"on {moved_to}")
    if other_branch:
        data["other_branch"] = other_branch
        revision.append(f"for {other_branch}")
    return Found(str(pull.number), title, " ".join(revision), data)
