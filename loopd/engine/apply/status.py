"""`apply: status`: the commit status `loopd/gate`, on somebody else's pull request."""

from contextlib import suppress

from sqlmodel import Session

from loopd.config.settings import Settings
from loopd.engine.apply import landing
from loopd.engine.open_run import OpenRun
from loopd.engine.state.jobs import Claim
from loopd.errors import Refused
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
        # Its "pending" might otherwise arrive last, and stay.
        opened.claim.wait_for(opened.run.id, "status")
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
    with claim.commit():
        pass


def _standing(session: Session, run: Run) -> Check | None:
    """None once it no longer speaks for its pull request, or has passed, which `land` shows."""
    finding = session.get_one(Finding, run.finding_id)
    if finding.state == "closed" or finding.wanted or finding.last_run != run.id:
        return None
    if run.state == "applied" or (run.state in LIVE and run.stage == "apply"):
        return None
    if run.waits_for == "person":
        return Check(GATE_STATUS, "pending", f"Waiting for approval. {run.detail}")
    if run.state in LIVE:
        return Check(GATE_STATUS, "pending", "loopd is reading the change.")
    if run.state == "failed":
        return Check(GATE_STATUS, "failed", f"loopd could not judge it. See run {run.id}.")
    return Check(GATE_STATUS, "failed", run.detail)


def passed(run: Run) -> Check:
    return Check(GATE_STATUS, "passed", f"Run {run.id} verified it, and no approval is missing.")


def set_again(host: Forge, commit: str, check: Check) -> None:
    """Unless an earlier try has set it. A forge lists each status that is set, and tells its webhooks."""
    wanted = (check.name, check.state, one_line(check.description, MAX_DESCRIPTION))
    with suppress(Refused):  # A token may set statuses, and yet not read all of CI.
        if wanted in [(each.name, each.state, each.description) for each in host.checks(commit)]:
            return
    host.set_status(commit, check)


def _post(claim: Claim, settings: Settings, run: Run, check: Check) -> None:
    if settings.public_url:
        check = check._replace(url=f"{settings.public_url.rstrip('/')}/runs/{run.id}")
    host = hosting.require(run.repo, settings)
    if claim.job.crashes or claim.job.failures:
        set_again(host, run.their_head, check)
    else:
        host.set_status(run.their_head, check)
