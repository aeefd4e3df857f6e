"""`apply: status`: the commit status `loopd/gate`, on somebody else's pull request."""

from sqlmodel import Session

from loopd.config.settings import Settings
from loopd.engine.apply import landing
from loopd.engine.open_run import OpenRun
from loopd.engine.state import jobs
from loopd.engine.state.jobs import Claim
from loopd.forges import hosting
from loopd.forges.values import Check
from loopd.store.tables import Finding, Run
from loopd.store.words import LIVE

GATE_STATUS = "loopd/gate"


def land(opened: OpenRun) -> None:
    if landing.begin(opened):
        _post(opened.config.settings, opened.run, passed(opened.run))
        landing.finish(opened, f"the status {GATE_STATUS}")


def status_job(claim: Claim) -> None:
    """Shows on the pull request that it waits, or has failed."""
    with claim.engine.db.read() as session:
        settings = claim.engine.config(session).settings
        run = session.get_one(Run, claim.job.subject)
        shown = _standing(session, run)
    if shown:
        with claim.waiting_on_remote():
            _post(settings, run, shown)
    with claim.commit() as session:
        # The run may have passed meanwhile, and this has then overwritten that.
        if _standing(session, session.get_one(Run, run.id)) != shown:
            jobs.enqueue(session, "status", run.id, run.loop)


def _standing(session: Session, run: Run) -> Check | None:
    """None once it no longer speaks for its pull request."""
    finding = session.get_one(Finding, run.finding_id)
    if finding.state == "closed" or finding.wanted or finding.last_run != run.id:
        return None
    is_posting = run.intent and (run.state, run.stage) == ("running", "apply")
    if run.state == "applied" or is_posting:
        return passed(run)
    if run.waits_for == "person":
        return Check(GATE_STATUS, "pending", f"Waiting for approval. {run.detail}")
    if run.state in LIVE:
        return Check(GATE_STATUS, "pending", "loopd is reading the change.")
    if run.state == "failed":
        return Check(GATE_STATUS, "failed", f"loopd could not judge it. See run {run.id}.")
    return Check(GATE_STATUS, "failed", run.detail)


def passed(run: Run) -> Check:
    return Check(GATE_STATUS, "passed", f"Run {run.id} passed VERIFY and the gate.")


def _post(settings: Settings, run: Run, check: Check) -> None:
    if settings.public_url:
        check = check._replace(url=f"{settings.public_url.rstrip('/')}/runs/{run.id}")
    hosting.require(run.repo, settings).set_status(run.their_head, check)
