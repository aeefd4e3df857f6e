"""Giving a finding another try. A run that stopped part way, and holds work, goes on from it."""

from collections.abc import Collection

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.config.loop import ApplyCommand, Loop
from loopd.engine.state import approvals, findings, rejections, runs, snapshots
from loopd.errors import Refused
from loopd.store.tables import Content, Finding, Proposal, Run
from loopd.store.words import TO_LAND


def retry(session: Session, config: Config, run: Run, actor: str) -> Run | None:
    """Gives the run that is now at work, or None if the finding has closed."""
    loop = config.loop(run.loop)
    finding = session.get_one(Finding, run.finding_id)
    if finding.resolution == "dismissed":
        raise Refused(f"Its finding is dismissed. `loopd reopen {finding.id}` takes that back.")
    rejections.forget(session, run, finding)
    runs.record(session, run, "run.retried", actor)
    is_current = finding.last_run == run.id and not finding.wanted
    if finding.state == "closed":
        if loop.detect and not finding.by_hand:
            return None
        findings.reopen(finding)
        findings.record(session, "opened", [finding], actor)
    finding.retried_by = actor
    if is_current and _stopped_part_way(session, run) and holds_work(session, run, loop):
        finding.wanted = False
        if actor != "loopd":
            run.asked_by = sorted({*run.asked_by, actor})
        _resume(session, config, run, loop)
        return run
    finding.asked_by = run.asked_by
    return runs.start(session, config, finding, actor)


def retry_failed(
    session: Session, config: Config, loops: Collection[str], *, only_outside: bool = False
) -> None:
    """Something has changed that may have been the cause: try these loops' failed runs again."""
    names = [name for name in loops if name in config.loops and not config.loops[name].is_monitor]
    failed = select(Run, Finding).where(
        Finding.state == "open",
        col(Finding.loop).in_(names),
        ~col(Finding.wanted),
        ~col(Finding.is_gone),
        Finding.last_run == Run.id,
        Run.state == "failed",
    )
    if only_outside:
        failed = failed.where(col(Run.failed_outside))
    for run, finding in session.exec(failed.order_by(col(Finding.id))).all():
        # A command that failed part way may have done something. Only a person runs it again.
        if run.intent and isinstance(snapshots.loop_of(session, run).apply, ApplyCommand):
            continue
        run.failed_outside = False
        if holds_work(session, run, config.loop(run.loop)):
            retry(session, config, run, "loopd")
        else:
            runs.record(session, run, "run.retried")
            finding.retried_by = "loopd"
            finding.wanted = True
            finding.asked_by = run.asked_by
    runs.admit_waiting(session, names)


def take_up_edit(session: Session, config: Config, run: Run) -> bool:
    """For a run that cannot get on. If its loop has been edited since, it goes on under today's."""
    loop = config.loops.get(run.loop)
    if not loop or not loop.worker or run.intent or snapshots.keep_loop(session, loop) == run.loop_hash:
        return False
    if (run.kept_id or run.proposal_id) and not holds_work(session, run, loop):
        return False
    _resume(session, config, run, loop)
    return True


def _stopped_part_way(session: Session, run: Run) -> bool:
    """Nobody said no to its work: it failed, or asked for an answer or for money in vain."""
    if run.state == "expired":
        asked = approvals.of_run(session, run)
        return bool(asked) and asked[-1].reason in ("question", "over-budget")
    return run.state == "failed"


def holds_work(session: Session, run: Run, loop: Loop) -> bool:
    latest = run.kept_id or run.proposal_id
    before = snapshots.loop_of(session, run)
    if latest is None or loop.branch != before.branch or loop.gates_others != before.gates_others:
        return False
    # A commit that held a secret is deleted when its run ends.
    is_deleted = session.get_one(Proposal, latest).files and not session.get_one(Content, latest).bundle
    return not is_deleted


def _resume(session: Session, config: Config, run: Run, loop: Loop) -> None:
    """Under today's loop."""
    before = snapshots.loop_of(session, run)
    stage = run.stage
    if stage == "replay" and run.proposal_id is None:
        # It conflicted. What still fits is kept for the worker.
        stage = "work"
    if stage == "work":
        run.attempt_limit = run.attempts + loop.max_attempts
    elif stage != "replay" and (loop.checks, loop.reviewer) != (before.checks, before.reviewer):
        stage = "verify"
    if loop.worker != before.worker:
        run.next_step = 0
    goes_elsewhere = loop.where_it_goes != before.where_it_goes
    if goes_elsewhere:
        _withdraw_approvals(session, config, run)
    if goes_elsewhere or isinstance(loop.apply, ApplyCommand):
        run.intent = False
    run.loop_hash = snapshots.keep_loop(session, loop)
    run.failed_outside = False
    runs.record(session, run, "run.resumed", loop_hash=run.loop_hash)
    runs.schedule(session, run, stage)


def _withdraw_approvals(session: Session, config: Config, run: Run) -> None:
    """People said yes to another destination."""
    for approval in approvals.of_run(session, run):
        if approval.state == "approved" and approval.reason in TO_LAND:
            approvals.close(session, config, run, approval, "withdrawn")
