"""GATE: the one place that says whether a proposal may land. It is asked again at the moment of APPLY."""

from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.gate import quorum
from loopd.engine.state import holds, jobs, notices, runs, snapshots
from loopd.store.eval_tables import Evaluation
from loopd.store.tables import Approval, Proposal, Run, Vote
from loopd.text import digest, plural


def stamp(config: Config, loop: str) -> str:
    """Changes whenever a proposal must be judged again. Exceptions expire with no file changing."""
    tags = config.loops[loop].catalogue if loop in config.loops else []
    return digest(repr([config.policy.hash, [each.live for each in config.policy.exceptions], tags]))


def send_on(session: Session, config: Config, run: Run) -> None:
    if lets_through(session, config, run):
        runs.schedule(session, run, "apply")


def lets_through(session: Session, config: Config, run: Run) -> bool:
    """Whether the run may be applied now. If not, this arranges what happens instead."""
    proposal = session.get_one(Proposal, run.proposal_id)
    if held := holds.reason(session, config, run.loop):
        runs.wait(session, run, held, jobs.HELD, "gate")
    elif proposal.judged_under != stamp(config, run.loop):
        runs.schedule(session, run, "recheck")
    elif (need := _need(session, config, run, proposal)) and not granted(session, config, run, proposal):
        ask(session, config, run, *need)
    else:
        return True
    return False


def _need(session: Session, config: Config, run: Run, proposal: Proposal) -> tuple[str, str] | None:
    """Why a person must decide, as a reason and a sentence."""
    loops = snapshots.loop_of(session, run), config.loop(run.loop)
    if proposal.objections:
        left = plural(len(proposal.objections), "objection")
        return "retry-limit", f"After {plural(run.attempts, 'attempt')} it still has {left}."
    if run.domains:
        return "sensitive", f"It touches {', '.join(run.domains)}."
    if any(loop.always_asks for loop in loops):
        return "always", "This loop asks for approval of every change."
    for suite in {loop.depends_on for loop in loops if loop.depends_on}:
        if _has_regressed(session, suite):
            return "always", f"The eval suite {suite}, which this loop depends on, has regressed."
    # A person who sent it back has not said yes to what came of that.
    return ("always", "A person asked for changes to it.") if run.requests else None


def _has_regressed(session: Session, suite: str) -> bool:
    judged = select(Evaluation.verdict).where(
        Evaluation.suite == suite, col(Evaluation.verdict).in_(["passed", "regressed"])
    )
    return session.exec(judged.order_by(col(Evaluation.started).desc())).first() == "regressed"


def granted(session: Session, config: Config, run: Run, proposal: Proposal) -> Approval | None:
    """The approval that covers this very content, its domains and its objections, by today's quorum."""
    asked = select(Approval).where(Approval.run_id == run.id, Approval.reason != "unknown-outcome")
    latest = asked.order_by(col(Approval.proposal_id).desc(), col(Approval.created).desc())
    approval = session.exec(latest).first()
    if approval is None or approval.state != "approved":
        return None
    covers = (
        approval.digest == proposal.digest
        and set(run.domains) <= set(approval.domains)
        and {each["name"] for each in proposal.objections} <= set(approval.objections)
        and all(need.met for need in needs(session, config, approval))
    )
    return approval if covers else None


def needs(session: Session, config: Config, approval: Approval) -> list[quorum.Need]:
    return quorum.tally(config.settings, approval.domains, votes(session, approval))


def votes(session: Session, approval: Approval) -> list[Vote]:
    return list(session.exec(select(Vote).where(Vote.approval_id == approval.id).order_by(col(Vote.id))))


def ask(session: Session, config: Config, run: Run, reason: str, why: str) -> None:
    proposal, settings = session.get_one(Proposal, run.proposal_id), config.settings
    approval = Approval(
        run_id=run.id,
        proposal_id=proposal.id,
        digest=proposal.digest,
        reason=reason,
        why=why,
        domains=run.domains,
        objections=[each["name"] for each in proposal.objections],
        expires=now() + timedelta(seconds=settings.approval_expiry),
    )
    session.add(approval)
    subject: dict[str, Any] = {"commit": proposal.commit, "digest": proposal.digest, "domains": run.domains}
    subject |= {"approval": approval.id, "reason": reason, "policy": config.policy.hash}
    runs.record(session, run, "approval.requested", **subject)
    runs.move(session, run, "waiting", "gate", why)
    notices.about(session, config, approval)
    set_timer(session, config, run, approval)


def set_timer(session: Session, config: Config, run: Run, approval: Approval) -> None:
    reminder = now() + timedelta(seconds=config.settings.remind_every)
    jobs.enqueue(session, "timer", approval.id, run.loop, min(reminder, approval.expires))
