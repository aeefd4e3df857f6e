"""What follows when a pull request is merged, closed, reopened or taken over by a person."""

from datetime import timedelta

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.engine.state import notices, pulls, runs
from loopd.engine.work.proposals import drop_kept
from loopd.forges.values import PullRequest
from loopd.store.pull_tables import Pull
from loopd.store.tables import Finding, Proposal, Run
from loopd.store.words import PullState

WATCH_EVERY = timedelta(minutes=2)

PUSHED_TO = "Someone has pushed to this branch"
RETARGETED = "This pull request is for another branch than my change is"


def adopt(session: Session, pull: Pull, seen: PullRequest) -> None:
    """The forge opened it, though loopd never heard so."""
    pull.url = seen.url
    if seen.head == pull.pushing:
        pull.pushed = pull.pushing
    run = session.get_one(Run, pull.run_id)
    run.result = seen.url
    run.pull_request = "open"
    run.open = True


def take_state(session: Session, config: Config, pull: Pull, state: PullState) -> None:
    """The forge says that it is in this state."""
    if pull.state in (state, "merged"):
        return
    run = session.get_one(Run, pull.run_id)
    pulls.set_state(session, pull, state)
    pull.to_answer = []
    drop_unpushed_work(session, run, pull)
    runs.record(session, run, f"pull-request.{state}", result=pull.url)
    if state == "closed" and pull.closing:
        runs.settle_by_pull_request(session, config, run, "cancelled", f"loopd closed it. {pull.closing}")
    elif state == "closed":
        detail = "Its pull request was closed without merging."
        runs.settle_by_pull_request(session, config, run, "rejected", detail)
    else:
        pull.closing = ""
        _lift_rejection(session, run)
        runs.settle_by_pull_request(session, config, run, "applied", "")
    if state == "merged":
        title = f"{run.loop}: merged: {run.title}"
        notices.send(session, config, title, pull.url, loop=run.loop, run=run.id)


def drop_unpushed_work(session: Session, run: Run, pull: Pull) -> None:
    """A round's proposal may be unverified, or rejected. It must not pass for what was applied."""
    arrived = select(Proposal).where(
        Proposal.run_id == run.id,
        Proposal.id != run.kept_id,
        col(Proposal.commit).in_([pull.pushed, pull.pushing]),
    )
    if proposal := session.exec(arrived.order_by(col(Proposal.id).desc())).first():
        drop_kept(session, run)
        run.proposal_id = proposal.id
        run.base = proposal.base


def _lift_rejection(session: Session, run: Run) -> None:
    finding = session.get_one(Finding, run.finding_id)
    if finding.last_run == run.id:
        finding.quiet = False


def hand_over(session: Session, config: Config, pull: Pull, why: str) -> None:
    """A person has made it their own. Whatever loopd was making for it is dropped."""
    if not pull.taken_over:
        pull.taken_over = True
        pull.to_answer = []
        runs.record(session, session.get_one(Run, pull.run_id), "pull-request.taken-over", result=pull.url)
        if pull.url:
            pulls.say(session, pull, f"{why}, so I leave it to you from here.")
    finding = session.get_one(Finding, pull.finding_id)
    run = runs.live_run(session, finding)
    if run and pull is pulls.open_for(session, finding.id):
        # A later revision gets its turn once this one is merged or closed.
        finding.wanted |= run.id != pull.run_id and finding.state == "open"
        runs.cancel(session, config, run, f"A person has taken over {pull.url or pull.branch}.")
