"""One attempt: WORK, VERIFY, and then back to the worker or on to the gate."""

from sqlmodel import Session

from loopd.change import Change
from loopd.engine.gate import asking, rules
from loopd.engine.open_run import OpenRun, open_run
from loopd.engine.spending import OverBudget
from loopd.engine.state import holds, rejections, retries, runs
from loopd.engine.state.jobs import Claim
from loopd.engine.verify import classifier, examine, outcome, red_base
from loopd.engine.work import conflicts, left_out, proposals, theirs, unfinished, worker
from loopd.engine.work.unfinished import Progress
from loopd.git.diff import changes
from loopd.git.proposal import Unproposable
from loopd.store.tables import Proposal, Run
from loopd.store.words import ApprovalReason, Stage
from loopd.text import inert, plural


def attempt(claim: Claim) -> None:
    with claim.transaction() as session:
        run = session.get_one(Run, claim.job.subject)
        if not _enter(session, claim, run, run.stage):
            return
    with open_run(claim) as opened:
        try:
            _go_on(opened)
        except worker.Question as question:
            _ask(opened, "question", str(question))
        except OverBudget as overrun:
            _ask(opened, "over-budget", str(overrun))
        except theirs.NothingToJudge as why:
            with opened.finishing() as session:
                runs.end(session, opened.config, opened.run, "cancelled", str(why))


def _go_on(opened: OpenRun) -> None:
    is_replay = opened.run.stage == "replay"
    if opened.run.stage in ("work", "replay"):
        changed = _propose(opened)
    elif opened.base_is_lost:
        with opened.finishing() as session:
            runs.schedule(session, opened.run, "replay")
        return
    else:
        changed = _stored_changes(opened)
    if changed is not None:
        _verify(opened, changed, is_replay)


def _ask(opened: OpenRun, reason: ApprovalReason, why: str) -> None:
    """An approval always shows some work, even if that is none."""
    if not opened.kept and not opened.proposal:
        unfinished.keep(opened, Progress(next_step=0), why, files=False)
    with opened.finishing() as session:
        asking.ask_to_go_on(session, opened.latest_config(session), opened.run, reason, why)


def _enter(session: Session, claim: Claim, run: Run, stage: Stage) -> bool:
    """Start a stage or, if the loop is held, end the job and leave the run waiting there."""
    if held := holds.reason(session, claim.engine.config(session), run.loop):
        runs.hold(session, run, stage, held)
        claim.finish(session)
        return False
    runs.begin(session, run, stage)
    return True


def _propose(opened: OpenRun) -> list[Change] | None:
    """Make and store a proposal. Gives its changes, or None if the job has ended."""
    try:
        if opened.run.their_head:
            opened.set_attempt(opened.run.attempt_limit)
            draft = theirs.draft(opened)
        elif opened.run.stage == "replay":
            draft = proposals.replay(opened)
        else:
            opened.set_attempt(opened.run.attempts + 1)
            draft = worker.work(opened)
    except Unproposable as objection:
        if opened.run.stage == "replay":
            conflicts.keep_what_fits(opened)
        _send_back(opened, opened.runner.masked(str(objection)))
        return None

    content = proposals.content_of(opened, draft)
    opened.claim.wait_for_database()
    with opened.saving() as session:
        opened.run.attempts = opened.runner.attempt
        opened.proposal = proposals.store(session, opened, draft, content)
        opened.kept = None
        if nothing_new := _why_nothing_is_new(session, opened, draft):
            runs.end(session, opened.config, opened.run, "unchanged", nothing_new)
            opened.claim.finish(session)
            return None
        if not _enter(session, opened.claim, opened.run, "verify"):
            return None
    return draft.changes


def _why_nothing_is_new(session: Session, opened: OpenRun, draft: proposals.Draft) -> str:
    if draft.is_empty_for(opened.loop) and not opened.run.their_head:
        ignored = left_out.describe(draft.left_out) if draft.left_out else ""
        return f"The worker changed nothing. {ignored}".strip()
    if opened.loop.detect and not opened.run.by_hand:
        return ""
    for rejected in rejections.of_same_content(session, opened.run):
        return f"This is the change of run {rejected.id} again. {rejected.detail}"
    return ""


def _send_back(opened: OpenRun, objection: str) -> None:
    """The attempt left no proposal. An earlier one is still good to build on, unless its replay failed."""
    earlier: Proposal | None = None if opened.run.stage == "replay" else opened.proposal
    with opened.finishing() as session:
        run = opened.run
        run.attempts = opened.runner.attempt
        run.proposal_id = earlier.id if earlier else None
        unanswered = outcome.feedback(earlier.objections) if earlier else []
        run.feedback = [*unanswered, inert(objection)]
        runs.record(session, run, "attempt.failed", attempt=run.attempts, detail=inert(objection))
        if run.attempts < run.attempt_limit or red_base.is_owed_an_attempt(opened):
            runs.schedule(session, run, "work")
        elif earlier and classifier.NAME in earlier.not_run:
            runs.schedule(session, run, "recheck")
        elif earlier:
            rules.send_on(session, opened.latest_config(session), run)
        elif not retries.take_up_edit(session, opened.latest_config(session), run):
            detail = f"No proposal after {plural(run.attempts, 'attempt')}. {objection}"
            runs.end(session, opened.config, run, "failed", detail)


def _stored_changes(opened: OpenRun) -> list[Change]:
    assert opened.proposal
    base = opened.space.base_tree
    return changes(opened.space.git, base, opened.proposal.commit or base)


def _verify(opened: OpenRun, changed: list[Change], is_replay: bool) -> None:
    found = examine.verify(opened, changed)
    if opened.run.their_head:
        theirs.note_writers(opened, changed, found.hits, has_objections=bool(found.objections))
    to_mend = outcome.to_mend(opened, found)
    # Not twice in a row, or a busy branch that stays red would be chased for ever.
    needs_replay = not is_replay and red_base.has_branch_moved(opened, to_mend)
    goes_back = outcome.goes_back(opened, found)
    with opened.finishing() as session:
        run = opened.run
        outcome.store(session, opened, found)
        left_alone = red_base.left_alone_since(session, run, to_mend)
        if needs_replay:
            runs.schedule(session, run, "replay")
        elif left_alone and (until := red_base.next_look(session, run, left_alone)):
            red_base.wait(session, opened, to_mend, until)
        elif left_alone and goes_back:
            # The agent would only say the same again. The classifier must read it before a person does.
            run.attempt_limit = run.attempts
            runs.schedule(session, run, "recheck")
        elif goes_back:
            runs.schedule(session, run, "work")
        else:
            rules.send_on(session, opened.latest_config(session), run)
