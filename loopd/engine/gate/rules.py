"""GATE: the one place that says whether a proposal may land. It is asked again at the moment of APPLY."""

from typing import NamedTuple

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.engine.gate import asking, overruling, quorum
from loopd.engine.state import approvals, holds, runs, snapshots
from loopd.results import OLD_DEPENDENCIES
from loopd.store.eval_tables import Evaluation
from loopd.store.tables import Approval, Proposal, Run
from loopd.store.words import ApprovalReason
from loopd.text import digest, plural


class Question(NamedTuple):
    """Why a person must decide."""

    reason: ApprovalReason
    why: str


def policy_stamp(config: Config, loop: str) -> str:
    """Changes whenever a proposal must be judged again. Exceptions expire with no file changing."""
    tags = config.loops[loop].catalogue if loop in config.loops else []
    classifier = config.classifier(config.loops[loop]) if loop in config.loops else None
    exceptions = [each.live for each in config.policy.exceptions]
    return digest(repr([config.policy.hash, exceptions, tags, str(classifier)]))


def send_on(session: Session, config: Config, run: Run) -> None:
    if lets_through(session, config, run):
        runs.schedule(session, run, "apply")


def lets_through(session: Session, config: Config, run: Run) -> bool:
    """Whether the run may be applied now. If not, this arranges what happens instead."""
    if held := holds.reason(session, config, run.loop):
        runs.hold(session, run, "gate", held)
        return False
    proposal = session.get_one(Proposal, run.proposal_id)
    if proposal.judged_under != policy_stamp(config, run.loop):
        runs.schedule(session, run, "recheck")
        return False
    question = _question(session, config, run, proposal)
    if question and not granted(session, config, run, proposal):
        asking.ask(session, config, run, question.reason, question.why)
        return False
    # An objection kept these from running, and has now been overruled.
    if proposal.not_run:
        runs.schedule(session, run, "recheck")
        return False
    return True


def _question(session: Session, config: Config, run: Run, proposal: Proposal) -> Question | None:
    if secret := overruling.refusal(proposal.objections, config.policy_in(run.repo)):
        return Question("retry-limit", secret)
    if proposal.objections and all(each.is_for_a_person for each in proposal.objections):
        return Question("unverified", _what_is_unverified(proposal))
    if proposal.objections:
        attempts = plural(run.attempts, "attempt")
        objections = plural(len(proposal.objections), "objection")
        why = f"It has {objections}." if run.their_head else f"After {attempts} it still has {objections}."
        if _has_old_dependencies(proposal):
            why = f"{why} {OLD_DEPENDENCIES}"
        return Question("retry-limit", why)
    if run.domains:
        return Question("sensitive", f"It touches {', '.join(run.domains)}.")
    then_and_now = [snapshots.loop_of(session, run), config.loop(run.loop)]
    if any(loop.always_asks for loop in then_and_now):
        return Question("always", "This loop asks for approval of every change.")
    for loop in then_and_now:
        if loop.depends_on and (doubt := _doubt_about(session, loop.depends_on)):
            why = f"The eval suite {loop.depends_on}, which this loop depends on, {doubt}."
            return Question("always", why)
    # A person who sent it back has not said yes to what came of that.
    if run.requests:
        return Question("always", "A person asked for changes to it.")
    if run.their_head and (earlier := _run_that_got_a_no(session, run, proposal)):
        return Question("always", f"A person said no to this same change, in run {earlier}.")
    return None


def _run_that_got_a_no(session: Session, run: Run, proposal: Proposal) -> str | None:
    """An empty commit or a new pull request is a new run, in which a flaky check may pass."""
    rejected = select(Run.id).where(
        Run.loop == run.loop,
        Run.state == "rejected",
        Run.repo == run.repo,
        Proposal.id == Run.proposal_id,
        Proposal.digest == proposal.digest,
    )
    return session.exec(rejected).first()


def _has_old_dependencies(proposal: Proposal) -> bool:
    return any(each.on_old_dependencies for each in proposal.checks)


def _what_is_unverified(proposal: Proposal) -> str:
    sentences = []
    if _has_old_dependencies(proposal):
        sentences.append(OLD_DEPENDENCIES)
    if any(each.source == "classifier" for each in proposal.objections):
        sentences.append(
            "The classifier gave no answer, so only the rules have looked for sensitive changes."
        )
    if names := [each.name for each in proposal.objections if each.source == "ask"]:
        sentences.append(f"A person must answer the catalogue's {', '.join(names)}.")
    sentences += [each.text for each in proposal.objections if each.source in ("fork", "unmeasured")]
    return " ".join(sentences)


def _doubt_about(session: Session, suite: str) -> str | None:
    verdicts = select(Evaluation.verdict).where(
        Evaluation.suite == suite,
        col(Evaluation.verdict).in_(["passed", "regressed"]),
    )
    latest = session.exec(verdicts.order_by(col(Evaluation.started).desc())).first()
    if latest is None:
        return "has no verdict yet"
    if latest == "regressed":
        return "has regressed"
    return None


def granted(session: Session, config: Config, run: Run, proposal: Proposal) -> Approval | None:
    """The approval that covers this very content, its domains and its objections, by today's quorum."""
    approval = overruling.latest_yes(session, proposal)
    if approval is None:
        return None
    covers = (
        set(run.domains) <= set(approval.domains)
        and not overruling.standing(proposal.objections, approval, config.policy_in(run.repo))
        and all(need.met for need in needs(session, config, approval))
    )
    return approval if covers else None


def needs(session: Session, config: Config, approval: Approval) -> list[quorum.Need]:
    return quorum.tally(config.settings, approval.domains, approvals.votes(session, approval))
