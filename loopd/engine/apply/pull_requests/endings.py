"""What follows when a pull request is merged, closed, reopened or taken over by a person."""

from datetime import timedelta

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.engine.state import notices, pulls, runs
from loopd.store.pull_tables import Pull
from loopd.store.tables import Finding, Run
from loopd.store.words import LIVE, PullState

WATCH_EVERY = timedelta(minutes=2)


def take_state(session: Session, config: Config, pull: Pull, state: PullState) -> None:
    """The forge says that it is in this state."""
    if pull.state in (state, "merged"):
        return
    run = session.get_one(Run, pull.run_id)
    pulls.set_state(session, pull, state)
    pull.to_answer = []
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


def _lift_rejection(session: Session, run: Run) -> None:
    finding = session.get_one(Finding, run.finding_id)
    if finding.last_run == run.id:
        finding.quiet = False


def hand_over(session: Session, config: Config, pull: Pull) -> None:
    """A person has pushed to its branch. Whatever loopd was making for it is dropped."""
    finding = session.get_one(Finding, pull.finding_id)
    run = session.get_one(Run, finding.last_run)
    if not pull.taken_over:
        pull.taken_over = True
        pull.to_answer = []
        runs.record(session, run, "pull-request.taken-over", result=pull.url)
        if pull.url:
            pulls.say(session, pull, "Someone has pushed to this branch, so I leave it to you from here.")
    if run.state in LIVE:
        detail = f"Someone has pushed to {pull.branch}, and loopd does not overwrite that."
        runs.cancel(session, config, run, detail)
