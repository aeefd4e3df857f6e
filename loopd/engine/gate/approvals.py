"""Deciding an approval. Slack and the command line both come through `decide`."""

from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.gate import gate, quorum
from loopd.engine.gate.quorum import Voter
from loopd.engine.state import notices, runs
from loopd.engine.state.jobs import Claim
from loopd.errors import LoopdError, Refused
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store.tables import Approval, Remark, Run, Vote
from loopd.text import clip, one_line, scrub

# An unknown outcome is decided by done, again or reject (which abandons it); any other by the first three.
Choice = Literal["approve", "reject", "revise", "done", "again"]


@dataclass(frozen=True)
class Decision:
    run_id: str
    message: str


def decide(engine: Engine, approval_id: str, voter: Voter, choice: Choice, reason: str = "") -> Decision:
    """Check the state, the deadline and the person, and count their vote, in one step. Raises Refused."""
    with engine.db.write() as session:
        config, approval = engine.config(session), _find(session, approval_id)
        run, person = session.get_one(Run, approval.run_id), quorum.name(config.settings, voter)
        if approval.state == "pending" and approval.expires <= now():
            _expire(session, config, run, approval)
        if refused := _refusal(session, config, approval, voter):
            runs.record(
                session, run, "vote.refused", person, approval=approval.id, choice=choice, why=refused
            )
        else:
            reason = clip(mask_secrets(scrub(reason), config.policy), 4000).strip()
            _check_usage(approval, choice, reason)
            vote = Vote(approval_id=approval.id, person=person, choice=choice, reason=reason, **vars(voter))
            message = _count(session, config, run, approval, vote)
    if refused:
        raise Refused(refused)
    return Decision(run.id, message)


def refusal(engine: Engine, approval_id: str, voter: Voter) -> str | None:
    """Why `decide` would refuse, so that nobody is asked for a reason in vain."""
    with engine.db.read() as session:
        return _refusal(session, engine.config(session), _find(session, approval_id), voter)


def timer(claim: Claim) -> None:
    with claim.commit() as session:
        config, approval = claim.engine.config(session), session.get_one(Approval, claim.job.subject)
        run = session.get_one(Run, approval.run_id)
        if approval.state == "pending" and approval.expires <= now():
            _expire(session, config, run, approval)
        elif approval.state == "pending":
            notices.about(session, config, approval, "reminder")
            gate.set_timer(session, config, run, approval)


def _find(session: Session, approval_id: str) -> Approval:
    if approval := session.get(Approval, one_line(approval_id)):
        return approval
    pending = select(Approval.id).where(Approval.run_id == one_line(approval_id), Approval.state == "pending")
    if own := session.exec(pending).first():
        raise LoopdError(
            f"That is a run's id. An approval is about one exact proposal, and this run's is {own}."
        )
    raise LoopdError(
        f"There is no approval {one_line(approval_id, 40)}. `loopd approvals` lists those that wait."
    )


def _refusal(session: Session, config: Config, approval: Approval, voter: Voter) -> str | None:
    if approval.state != "pending":
        people = ", ".join(dict.fromkeys(vote.person for vote in gate.votes(session, approval)))
        return f"This is already {approval.state}{f' ({people})' if people else ''}. Nothing was changed."
    if config.blockers:
        return f"Nothing can be decided while the policy or the approvers are in doubt. {config.blockers[0]}"
    if not quorum.may_decide(config.settings, approval.domains, voter):
        needs = quorum.tally(config.settings, approval.domains, [])
        who = ", ".join(dict.fromkeys(who for need in needs if need.approvers for who in need.approvers.who))
        person = quorum.name(config.settings, voter)
        return f"{person} is not an approver for this. It needs: {who or 'the owner of .loopd/'}."
    return None


def _check_usage(approval: Approval, choice: Choice, reason: str) -> None:
    if approval.reason == "unknown-outcome" and choice in ("approve", "revise"):
        raise LoopdError(
            "Say what happened: approve with `--outcome done` or `--outcome again`, or reject to abandon it."
        )
    if approval.reason != "unknown-outcome" and choice in ("done", "again"):
        raise LoopdError("--outcome is only for an approval whose reason is unknown-outcome.")
    if choice == "revise" and not reason:
        raise LoopdError("Say what the worker should change, with --reason.")


def _count(session: Session, config: Config, run: Run, approval: Approval, vote: Vote) -> str:
    earlier = gate.votes(session, approval)
    repeated = any(
        each.choice == vote.choice
        and quorum.name(config.settings, each) == vote.person
        and each.groups == vote.groups
        for each in earlier
    )
    if not repeated:
        session.add(vote)
        given = vote.model_dump(include={"choice", "reason", "slack", "login", "groups"})
        given |= {"approval": approval.id, "digest": approval.digest}
        runs.record(session, run, "vote.cast", vote.person, **given)
    if vote.choice in ("reject", "revise"):
        return _send_away(session, config, run, approval, vote)
    needs = quorum.tally(config.settings, approval.domains, [*earlier, vote], vote.choice)
    if not all(need.met for need in needs):
        notices.about(session, config, approval)
        return f"{'You are already counted' if repeated else 'Counted'}: {', '.join(map(str, needs))}."
    met = {need.domain: {"quorum": need.quorum, "by": need.approved_by} for need in needs}
    runs.close_approval(session, config, run, approval, "approved", vote.person, quorums=met)
    if vote.choice == "done":
        detail = f"{vote.person} confirmed that it took effect."
        runs.end(session, config, run, "applied", detail, vote.person)
        return "Recorded as done."
    run.intent = False
    runs.schedule(session, run, "apply")
    return "Approved."


def _send_away(session: Session, config: Config, run: Run, approval: Approval, vote: Vote) -> str:
    if vote.reason and approval.reason != "unknown-outcome":
        session.add(Remark(source="person", origin=run.id, loop=run.loop, text=vote.reason))
    if vote.choice == "reject":
        runs.close_approval(session, config, run, approval, "rejected", vote.person)
        detail = f"Rejected by {vote.person}. {vote.reason}".strip()
        runs.end(session, config, run, "rejected", detail, vote.person)
        return "Rejected. Its finding stays quiet until `loopd retry`."
    runs.close_approval(session, config, run, approval, "revised", vote.person)
    run.requests, run.attempt_limit = [*run.requests, vote.reason], max(run.attempt_limit, run.attempts + 1)
    runs.schedule(session, run, "work")
    return "Sent back to the worker."


def _expire(session: Session, config: Config, run: Run, approval: Approval) -> None:
    runs.close_approval(session, config, run, approval, "expired")
    runs.end(session, config, run, "expired", "Nobody decided in time, which is a no.")
