"""A branch that loopd pushed, whose pull request the forge is not known to have opened."""

from contextlib import suppress

from sqlmodel import Session, select

from loopd.engine.apply.pull_requests import endings
from loopd.engine.state import holds, jobs, pulls, runs
from loopd.engine.state.jobs import Claim
from loopd.errors import Refused
from loopd.forges import hosting
from loopd.git.remote import Remote
from loopd.store.pull_tables import Pull
from loopd.store.tables import Finding, Run


def look_for(session: Session, loop: str) -> None:
    unopened = select(Pull).where(Pull.loop == loop, Pull.state == "open", Pull.url == "")
    for pull in session.exec(unopened).all():
        if _is_left_over(session, pull):
            pulls.follow(session, pull)


def _is_left_over(session: Session, pull: Pull) -> bool:
    """No run is going to open it. One that failed may, for as long as its finding is open."""
    finding = session.get_one(Finding, pull.finding_id)
    if pull.url or pull.state != "open" or runs.live_run(session, finding):
        return False
    if pull.taken_over or pull.closing or finding.state == "closed":
        return True
    return not finding.wanted and session.get_one(Run, finding.last_run).state != "failed"


def clear(claim: Claim) -> None:
    """Deletes the branch or, if the forge did open its pull request, looks after that from now on."""
    engine = claim.engine
    with engine.db.read() as session:
        config = engine.config(session)
        pull = session.get_one(Pull, claim.job.subject)
        if not _is_left_over(session, pull) or holds.reason(session, config, pull.loop):
            return
    seen = None
    # A token that may not read pull requests has opened none.
    with suppress(Refused):
        seen = hosting.require(pull.repo, config.settings).find(pull.branch, pull.created)
    if seen:
        with claim.transaction() as session:
            pull = session.get_one(Pull, pull.id)
            endings.adopt(session, pull, seen)
            jobs.enqueue(session, "watch", pull.loop, pull.loop)
        return

    trouble = ""
    try:
        delete_branch(engine.remote(pull.repo, claim.stop), pull)
    except Refused as refusal:
        trouble = f"The branch {pull.branch} is no longer needed, and could not be deleted. {refusal}"
    with claim.transaction() as session:
        pulls.set_state(session, session.get_one(Pull, pull.id), "closed")
        runs.record(session, session.get_one(Run, pull.run_id), "branch.given-up", branch=pull.branch)
        runs.admit_waiting(session, [pull.loop])
        if trouble:
            pulls.tell_of_trouble(session, config, pull.loop, trouble)


def wait_until_cleared(claim: Claim, finding_id: int) -> None:
    """A run that has just been retried must not open a pull request on a branch that is being deleted."""
    with claim.engine.db.read() as session:
        pull = pulls.open_for(session, finding_id)
    if pull and not pull.url:
        claim.wait_for(pull.id, "follow")


def delete_branch(remote: Remote, pull: Pull) -> None:
    """Only if it is at a commit of loopd's."""
    for commit in {pull.pushed, pull.pushing} - {""}:
        remote.delete(pull.branch, expect=commit)
