"""A person's word on one finding: dismissing it, taking that back, and the dismissal's expiry."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from sqlmodel import Session, col, func, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine import control
from loopd.engine.context import Engine
from loopd.engine.detect import digest, makers
from loopd.engine.gate import quorum
from loopd.engine.gate.quorum import Voter
from loopd.engine.state import findings, jobs, notices, pulls, runs
from loopd.engine.state.findings import Settlement
from loopd.engine.state.jobs import Claim
from loopd.errors import LoopdError, Refused
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store import audit
from loopd.store.tables import Finding
from loopd.store.words import DismissedAs
from loopd.text import scrub

MAX_REASON = 3000
MAX_TERM = timedelta(days=3650)


@dataclass(frozen=True)
class Dismissal:
    kind: DismissedAs
    reason: str
    until: date | None = None
    """The last day on which it holds, in UTC."""


def dismiss(engine: Engine, finding_id: int, voter: Voter, dismissal: Dismissal) -> Finding:
    person = _approver(engine, finding_id, voter)
    is_own = _own_commit(engine, finding_id, person)
    with engine.db.write() as session:
        config = engine.config(session)
        finding = findings.find(session, finding_id)
        if finding.state == "closed":
            raise Refused(f"Finding {finding.id} is already closed. {findings.how_it_closed(finding)}")
        _refuse_pull_request(config, finding)
        _check(finding, dismissal)
        reason = _fit_to_store(dismissal.reason, config)
        findings.close(finding, Settlement("dismissed", person, reason, dismissal.until, dismissal.kind))
        findings.record(session, "dismissed", [finding], person, by_author=is_own)
        if run := runs.live_run(session, finding):
            control.stop_run(session, config, run, f"{person} dismissed its finding.", person)
        pulls.close_soon(session, finding.id, "What this was for has been dismissed.")
        _plan_expiry(session, finding.loop)
        text = f"{finding.title}\n{findings.how_it_closed(finding)}"
        if is_own:
            text += f"\n{person} wrote or merged this commit, and no other approver could settle it."
        notices.send(
            session, config, f"{finding.loop}: finding {finding.id} dismissed", text, loop=finding.loop
        )
    return finding


def reopen(engine: Engine, finding_id: int, voter: Voter) -> Finding:
    """Take a dismissal back."""
    person = _approver(engine, finding_id, voter)
    with engine.db.write() as session:
        finding = findings.find(session, finding_id)
        if finding.resolution != "dismissed":
            raise Refused(f"Finding {finding.id} is not dismissed, so there is nothing to take back.")
        _end_dismissal(session, finding, "reopened", person)
    return finding


def expiry_job(claim: Claim) -> None:
    name = claim.job.subject
    with claim.commit() as session:
        config = claim.engine.config(session)
        reopened = expire(session, name)
        if name in config.loops:
            digest.send(session, config, name, {"expired": reopened})


def expire(session: Session, loop: str) -> list[Finding]:
    """End the loop's dismissals whose last day has passed. Gives the findings that are open again."""
    lapsed = select(Finding).where(*_dismissed_in(loop), col(Finding.until) < now().date())
    ended = session.exec(lapsed.order_by(col(Finding.id))).all()
    for finding in ended:
        _end_dismissal(session, finding, "expired", "loopd")
    _plan_expiry(session, loop)
    return [each for each in ended if each.state == "open"]


def _end_dismissal(session: Session, finding: Finding, event: findings.Event, actor: str) -> None:
    findings.record(session, event, [finding], actor)
    if finding.is_gone and not finding.is_secret:
        findings.close(finding, findings.FIXED)
        findings.record(session, "closed", [finding])
        return
    # It was there all along, so its age and its deadline go on.
    opened = finding.opened
    findings.reopen(finding)
    finding.opened = opened
    pulls.keep_open(session, finding.id)
    runs.admit_waiting(session, [finding.loop])


def _dismissed_in(loop: str) -> list[bool]:
    return [Finding.state == "closed", Finding.loop == loop, Finding.resolution == "dismissed"]


def _plan_expiry(session: Session, loop: str) -> None:
    if last_day := session.exec(select(func.min(Finding.until)).where(*_dismissed_in(loop))).one():
        midnight = datetime.combine(last_day + timedelta(days=1), time(), UTC)
        jobs.enqueue(session, "expiry", loop, loop, midnight)


def _approver(engine: Engine, finding_id: int, voter: Voter) -> str:
    """The name of someone who is listed for any domain. Anyone else is refused, on the record."""
    settings = engine.config().settings
    person = quorum.name(settings, voter)
    if quorum.may_decide(settings, list(settings.approvers), voter):
        return person
    record_refusal(engine, finding_id, person)
    raise Refused(f"Only an approver may settle a finding, and {person} is not one.")


def _own_commit(engine: Engine, finding_id: int, person: str) -> bool:
    """Whether the finding is about a commit of theirs. If that bars them, they are refused, on the record."""
    with engine.db.read() as session:
        config = engine.config(session)
        finding = findings.find(session, finding_id)
    if finding.state == "closed" or not makers.is_own(config.settings, finding, person):
        return False
    if why := makers.why_barred(config.settings, finding, person):
        record_refusal(engine, finding_id, person)
        raise Refused(why)
    return True


def record_refusal(engine: Engine, finding_id: int, person: str) -> None:
    with engine.db.write() as session:
        finding = findings.find(session, finding_id)
        audit.record(session, "dismissal.refused", actor=person, loop=finding.loop, finding=finding.id)


def _refuse_pull_request(config: Config, finding: Finding) -> None:
    """Its status would stay pending, with nobody left to decide."""
    loop = config.loops.get(finding.loop)
    if loop and loop.gates_others:
        raise Refused(f"Finding {finding.id} is a pull request. Approve it, reject it, or close it.")


def _check(finding: Finding, dismissal: Dismissal) -> None:
    if not dismissal.reason.strip():
        raise LoopdError("Give a reason. An auditor will read it.")
    if len(dismissal.reason) > MAX_REASON:
        raise LoopdError(f"A reason may have {MAX_REASON:,} characters. Shorten it.")
    if dismissal.kind == "rotated" and not finding.is_secret:
        raise LoopdError(f"Finding {finding.id} is no secret. Dismiss it as false-positive or accepted.")
    if dismissal.kind == "rotated" and dismissal.until:
        raise LoopdError("A rotation does not expire. Leave the date out.")
    today = now().date()
    if dismissal.until and not today <= dismissal.until <= today + MAX_TERM:
        raise LoopdError(f"A dismissal's last day must be from today, {today} in UTC, to ten years on.")


def _fit_to_store(reason: str, config: Config) -> str:
    return mask_secrets(scrub(reason), config.policy).strip()
