"""Asking people for an approval, reminding them, and giving up."""

from datetime import timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.gate import voters
from loopd.engine.state import approvals, issues, jobs, notices, runs
from loopd.engine.state.jobs import Claim
from loopd.store.tables import Approval, Proposal, Run
from loopd.store.words import ApprovalReason, Stage


def ask(session: Session, config: Config, run: Run, reason: ApprovalReason, why: str) -> None:
    """At the gate, about the run's proposal. Each of its domains needs a quorum."""
    proposal = session.get_one(Proposal, run.proposal_id)
    approval = _new(config, proposal, reason, why)
    approval.domains = run.domains
    approval.objections = [each.name for each in proposal.objections]
    approval.shown = proposal.objections
    _request(session, config, run, proposal, approval, "gate")


def ask_to_go_on(session: Session, config: Config, run: Run, reason: ApprovalReason, why: str) -> None:
    """Part way through the run. Nothing lands by the answer, so the default approvers give it."""
    work = session.get_one(Proposal, run.kept_id or run.proposal_id)
    _request(session, config, run, work, _new(config, work, reason, why), run.stage)


def _new(config: Config, proposal: Proposal, reason: ApprovalReason, why: str) -> Approval:
    return Approval(
        run_id=proposal.run_id,
        proposal_id=proposal.id,
        digest=proposal.digest,
        reason=reason,
        why=why,
        expires=now() + timedelta(seconds=config.settings.approval_expiry),
    )


def _request(
    session: Session, config: Config, run: Run, proposal: Proposal, approval: Approval, stage: Stage
) -> None:
    session.add(approval)
    runs.record(
        session,
        run,
        "approval.requested",
        approval=approval.id,
        reason=approval.reason,
        commit=proposal.commit,
        digest=proposal.digest,
        domains=approval.domains,
        policy=config.policy.hash,
    )
    runs.wait_for_person(session, run, stage, approval.why)
    notices.about(session, config, approval)
    if approval.reason == "question":
        issues.ask(session, run, approval)
    voters.watch(session, config, approval)
    _set_timer(session, config, run, approval)


def timer_job(claim: Claim) -> None:
    with claim.commit() as session:
        config = claim.engine.config(session)
        approval = session.get_one(Approval, claim.job.subject)
        run = session.get_one(Run, approval.run_id)
        expire_if_due(session, config, run, approval)
        if approval.state == "pending":
            notices.remind(session, config, approval)
            _set_timer(session, config, run, approval)


def expire_if_due(session: Session, config: Config, run: Run, approval: Approval) -> None:
    if approval.state == "pending" and approval.expires <= now():
        approvals.close(session, config, run, approval, "expired")
        runs.end(session, config, run, "expired", "Nobody decided in time, which is a no.")


def _set_timer(session: Session, config: Config, run: Run, approval: Approval) -> None:
    reminder = now() + timedelta(seconds=config.settings.remind_every)
    jobs.enqueue(session, "timer", approval.id, run.loop, min(reminder, approval.expires))
