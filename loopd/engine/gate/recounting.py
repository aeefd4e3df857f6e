"""The job that asks Slack about the voters and approvers of every approval that waits."""

from datetime import timedelta

from loopd.clock import now
from loopd.engine.gate import decisions, voters
from loopd.engine.gate.voters import Directory
from loopd.engine.state.jobs import Claim
from loopd.store.tables import Approval, Run

EVERY = timedelta(hours=1)


def recount_all(claim: Claim, directory: Directory) -> None:
    engine = claim.engine
    with engine.db.read() as session:
        config = engine.config(session)
        waiting = voters.pending(session) if config.settings.slack else []
        with_runs = [(each, session.get_one(Run, each.run_id)) for each in waiting]
    # First, since a finished quorum must not wait on a lookup that only a warning needs.
    for approval in waiting:
        claim.check()
        decisions.recount(engine, approval.id, directory)
    causes = {each.id: voters.shortfall(config.settings, run, each, directory) for each, run in with_runs}
    with claim.commit() as session:
        for approval_id, cause in causes.items():
            approval = session.get_one(Approval, approval_id)
            if approval.state == "pending":
                run = session.get_one(Run, approval.run_id)
                voters.note_shortfall(session, config, run, approval, cause)
        if waiting:
            voters.plan_recount(session, now() + EVERY)
