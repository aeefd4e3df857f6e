"""`apply: status`: the commit status `loopd/gate`, on somebody else's pull request."""

from sqlmodel import Session

from loopd.config.settings import Settings
from loopd.engine.apply import landing
from loopd.engine.open_run import OpenRun
from loopd.engine.state import jobs
from loopd.engine.state.jobs import Claim
from loopd.forges import hosting
from loopd.forges.forge import Forge
from loopd.forges.rest import MAX_DESCRIPTION
from loopd.forges.values import Check
from loopd.store.tables import Finding, Run
from loopd.store.words import LIVE
from loopd.text import one_line

GATE_STATUS = "loopd/gate"


def land(opened: OpenRun) -> None:
    if landing.begin(opened):
        _post(opened.claim, opened.config.settings, opened.run, passed(opened.run))
        landing.finish(opened, f"the status {GATE_STATUS}")


def status_job(claim: Claim) -> None:
    """Shows on the pull request that it waits, or has failed."""
    with claim.engine.db.read() as session:
        settings = claim.engine.config(session).settings
        run = session.get_one(Run, claim.job.subject)
        shown = _standing(session, run)
    if shown:
        with claim.waiting_on_remote():
            _post(claim, settings, run, shown)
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


def put(claim: Claim, host: Forge, commit: str, check: Check) -> None:
    """A forge keeps every status, so a job whose last try may have set it looks first."""
    if claim.job.crashes or claim.job.failures:
        wanted = (check.name, check.state, one_line(check.description, MAX_DESCRIPTION))
        if any((each.name, each.state, each.description) == wanted for each in host.checks(commit)):
            return
    host.set_status(commit, check)


def _post(claim: Claim, settings: Settings, run: Run, check: Check) -> None:
    if settings.public_url:
        check = check._replace(url=f"{settings.public_url.rstrip('/')}/runs/{run.id}")
    put(claim, hosting.require(run.repo, settings), run.their_head, check)
