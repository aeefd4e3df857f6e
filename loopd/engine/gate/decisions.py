"""Deciding an approval. Slack and the command line both come through `decide`."""

from dataclasses import asdict, dataclass

from sqlmodel import Session, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.gate import asking, authors, overruling, quorum, voters
from loopd.engine.gate.quorum import Voter
from loopd.engine.gate.voters import Directory
from loopd.engine.state import approvals, notices, runs
from loopd.errors import LoopdError, Refused
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store.tables import Approval, Remark, Run, Vote
from loopd.store.words import TO_LAND, Choice
from loopd.text import clip, one_line, scrub

MAX_REASON = 4000


@dataclass(frozen=True)
class Decision:
    run_id: str
    message: str
    awaits_slack: bool = False
    """The quorum is complete, if Slack confirms that the earlier voters still count."""


def decide(
    engine: Engine,
    approval_id: str,
    voter: Voter,
    choice: Choice,
    reason: str = "",
    directory: Directory | None = None,
) -> Decision:
    """Count a vote. Raises Refused. If earlier voters cannot be looked up now, a job does it later."""
    decision = _vote(engine, approval_id, voter, choice, reason)
    if not decision.awaits_slack or directory is None:
        return decision
    try:
        return Decision(decision.run_id, recount(engine, approval_id, directory))
    except LoopdError as error:
        return Decision(decision.run_id, f"{decision.message} {error}", awaits_slack=True)


def recount(engine: Engine, approval_id: str, directory: Directory) -> str:
    """Drop the votes of those who have left, and approve if the rest meet the quorum. Says which."""
    with engine.db.read() as session:
        settings = engine.config(session).settings
        cast = approvals.votes(session, _find(session, approval_id))
    standings = voters.look_up(settings, cast, directory)
    with engine.db.write() as session:
        config = engine.config(session)
        approval = _find(session, approval_id)
        run = session.get_one(Run, approval.run_id)
        asking.expire_if_due(session, config, run, approval)
        if approval.state != "pending":
            return f"{approval.state.capitalize()}."
        said = voters.drop_leavers(session, config, run, approval, standings)
        # A vote that came during the lookups brings its own recount.
        looked_at = {vote.id for vote in cast}
        votes = [vote for vote in approvals.votes(session, approval) if vote.id in looked_at]
        choice = votes[-1].choice if votes else "approve"
        needs = quorum.tally(config.settings, approval.domains, votes, choice)
        if all(need.met for need in needs) and not config.blockers:
            said.append(_approve(session, config, run, approval, votes[-1], needs))
        else:
            said.append(f"Counted: {', '.join(map(str, needs))}.")
    return " ".join(said)


def _vote(engine: Engine, approval_id: str, voter: Voter, choice: Choice, reason: str) -> Decision:
    """Check the state, the deadline and the person, and count their vote, in one step. Raises Refused."""
    with engine.db.write() as session:
        config = engine.config(session)
        approval = _find(session, approval_id)
        run = session.get_one(Run, approval.run_id)
        person = quorum.name(config.settings, voter)
        asking.expire_if_due(session, config, run, approval)
        refused = _refusal(session, config, approval, voter)
        if refused is None and choice == "approve" and approval.reason in TO_LAND:
            refused = overruling.refusal(approval.shown, config.policy_in(run.repo))
            refused = refused or authors.as_author(config.settings, run, person)
        if refused is None:
            reason = _fit_to_store(config, reason)
            _check_usage(approval, choice, reason)
            vote = Vote(approval_id=approval.id, person=person, choice=choice, reason=reason, **asdict(voter))
            not_independent = authors.as_asker(config.settings, run, person)
            vote.asked_for_run = bool(not_independent)
            is_no = choice in ("reject", "revise")
            if is_no or quorum.counts_anywhere(config.settings, approval.domains, vote):
                return _count(session, config, run, approval, vote)
            refused = not_independent
        runs.record(session, run, "vote.refused", person, approval=approval.id, choice=choice, why=refused)
    # Outside the transaction, so that the refusal stays in the audit log.
    raise Refused(refused)


def answer_from_forge(
    session: Session, config: Config, approval_id: str, login: str, text: str, where: str
) -> None:
    """Someone with write access has replied to a question, approver or not. Nothing lands by an answer."""
    approval = session.get_one(Approval, approval_id)
    assert approval.reason == "question"
    run = session.get_one(Run, approval.run_id)
    asking.expire_if_due(session, config, run, approval)
    if approval.state == "pending":
        person = config.settings.person(forge=login)
        runs.record(session, run, "issue.answered", person, approval=approval.id, forge=login, comment=where)
        vote = Vote(
            approval_id=approval.id, person=person, choice="revise", reason=_fit_to_store(config, text)
        )
        _count(session, config, run, approval, vote)


def _fit_to_store(config: Config, reason: str) -> str:
    return clip(mask_secrets(scrub(reason), config.policy), MAX_REASON).strip()


def refusal(engine: Engine, approval_id: str, voter: Voter) -> str | None:
    """Why `decide` would refuse, so that nobody is asked for a reason in vain."""
    with engine.db.read() as session:
        return _refusal(session, engine.config(session), _find(session, approval_id), voter)


def _find(session: Session, approval_id: str) -> Approval:
    given = one_line(approval_id, 40)
    if approval := session.get(Approval, given):
        return approval
    pending = select(Approval.id).where(Approval.run_id == given, Approval.state == "pending")
    if meant := session.exec(pending).first():
        fix = f"An approval is about one exact proposal, and this run's is {meant}."
        raise LoopdError(f"That is a run's id. {fix}")
    raise LoopdError(f"There is no approval {given}. `loopd approvals` lists those that wait.")


def _refusal(session: Session, config: Config, approval: Approval, voter: Voter) -> str | None:
    settings = config.settings
    if approval.state != "pending":
        people = dict.fromkeys(vote.person for vote in approvals.votes(session, approval))
        by_whom = f" ({', '.join(people)})" if people else ""
        return f"This is already {approval.state}{by_whom}. Nothing was changed."
    if config.blockers:
        return f"Nothing can be decided while the policy or the approvers are in doubt. {config.blockers[0]}"
    if not quorum.may_decide(settings, approval.domains, voter):
        needed = ", ".join(quorum.listed(settings, approval.domains)) or "the owner of .loopd/"
        return f"{quorum.name(settings, voter)} is not an approver for this. It needs: {needed}."
    return None


def _check_usage(approval: Approval, choice: Choice, reason: str) -> None:
    asks_outcome = approval.reason == "unknown-outcome"
    if asks_outcome and choice in ("approve", "revise"):
        raise LoopdError(
            "Say what happened: approve with `--outcome done` or `--outcome again`, or reject to abandon it."
        )
    if not asks_outcome and choice in ("done", "again"):
        raise LoopdError("--outcome is only for an approval whose reason is unknown-outcome.")
    if approval.reason == "question" and choice == "approve":
        raise LoopdError(f"This is a question. Answer it: loopd revise {approval.id} --reason TEXT")
    if choice == "revise" and not reason:
        raise LoopdError("Say what the worker should change, with --reason.")


def _count(session: Session, config: Config, run: Run, approval: Approval, vote: Vote) -> Decision:
    earlier = approvals.votes(session, approval)
    is_repeat = any(_is_same(config, each, vote) for each in earlier)
    if not is_repeat:
        _record(session, run, approval, vote)
    # Somebody else's pull request has no worker to send it back to. Its author reads the reason there.
    if vote.choice == "reject" or (vote.choice == "revise" and run.their_head):
        return Decision(run.id, _reject(session, config, run, approval, vote))
    if vote.choice == "revise":
        return Decision(run.id, _revise(session, config, run, approval, vote))

    needs = quorum.tally(config.settings, approval.domains, [*earlier, vote], vote.choice)
    is_met = all(need.met for need in needs)
    if is_met and not any(voters.rests_on_slack(config.settings, each) for each in earlier):
        return Decision(run.id, _approve(session, config, run, approval, vote, needs))
    notices.about(session, config, approval)
    if is_met:
        voters.plan_recount(session, now() + voters.SOON)
        message = "Counted. It is approved once Slack confirms that the earlier voters still count."
        return Decision(run.id, message, awaits_slack=True)
    counted = "You are already counted" if is_repeat else "Counted"
    return Decision(run.id, f"{counted}: {', '.join(map(str, needs))}.")


def _is_same(config: Config, earlier: Vote, vote: Vote) -> bool:
    return (
        earlier.choice == vote.choice
        and quorum.name(config.settings, earlier) == vote.person
        and earlier.groups == vote.groups
    )


def _record(session: Session, run: Run, approval: Approval, vote: Vote) -> None:
    session.add(vote)
    runs.record(
        session,
        run,
        "vote.cast",
        vote.person,
        approval=approval.id,
        digest=approval.digest,
        choice=vote.choice,
        reason=vote.reason,
        slack=vote.slack,
        login=vote.login,
        groups=vote.groups,
    )


def _approve(
    session: Session, config: Config, run: Run, approval: Approval, vote: Vote, needs: list[quorum.Need]
) -> str:
    quorums = {need.domain: {"quorum": need.quorum, "by": need.approved_by} for need in needs}
    approvals.close(session, config, run, approval, "approved", vote.person, quorums=quorums)
    if vote.choice == "done":
        detail = f"{vote.person} confirmed that it took effect."
        runs.end(session, config, run, "applied", detail, vote.person)
        return "Recorded as done."
    if approval.reason == "over-budget":
        run.dollars_approved = run.dollars
    if approval.reason in ("over-budget", "max-rounds"):
        runs.schedule(session, run, run.stage)
        return "It goes on."
    if vote.choice == "again":
        run.intent = False
    runs.schedule(session, run, "apply")
    return "Approved."


def _reject(session: Session, config: Config, run: Run, approval: Approval, vote: Vote) -> str:
    _keep_remark(session, run, approval, vote)
    approvals.close(session, config, run, approval, "rejected", vote.person)
    detail = f"Rejected by {vote.person}. {vote.reason}".strip()
    runs.end(session, config, run, "rejected", detail, vote.person)
    retry = notices.command(config, f"retry {run.id}")
    return f"Rejected. loopd leaves this finding alone while it stays the same. {retry} tries again."


def _revise(session: Session, config: Config, run: Run, approval: Approval, vote: Vote) -> str:
    _keep_remark(session, run, approval, vote)
    approvals.close(session, config, run, approval, "revised", vote.person)
    if approval.reason == "question":
        run.answers = [*run.answers, f"{approval.why}\nAnswer: {vote.reason}"]
    else:
        run.requests = [*run.requests, vote.reason]
    if approval.reason == "over-budget":
        run.dollars_approved = run.dollars
    run.attempt_limit = max(run.attempt_limit, run.attempts + 1)
    runs.schedule(session, run, "work")
    return "Sent back to the worker."


def _keep_remark(session: Session, run: Run, approval: Approval, vote: Vote) -> None:
    """A person's reason for saying no to the work is material for lessons."""
    if vote.reason and approval.reason in TO_LAND:
        remark = Remark(source="person", origin=run.id, loop=run.loop, text=vote.reason)
        remark.proposal_id = approval.proposal_id
        session.add(remark)
