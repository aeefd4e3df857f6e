"""A run's life: how it starts, waits and ends, and what follows for its finding, jobs and approvals."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.engine.state import (
    approvals,
    budgets,
    findings,
    issues,
    jobs,
    notices,
    pulls,
    rejections,
    secrets,
    snapshots,
    transitions,
    unwanted,
)
from loopd.errors import LoopdError
from loopd.store import audit
from loopd.store.tables import Approval, Finding, Job, Proposal, Run
from loopd.store.words import LIVE, Ending, JobKind, Stage, WaitReason
from loopd.text import one_line

JOBS: tuple[JobKind, ...] = ("attempt", "apply")


def find(session: Session, given: str) -> Run:
    """A run, by its own id or by one of its approvals'."""
    given = one_line(given, 40)
    approval = session.get(Approval, given)
    run = session.get(Run, approval.run_id if approval else given)
    if run is None:
        raise LoopdError(f"There is no run {given}. `loopd runs` lists them.")
    return run


def live_run(session: Session, finding: Finding) -> Run | None:
    if finding.last_run is None:
        return None
    run = session.get_one(Run, finding.last_run)
    return run if run.state in LIVE else None


def same_work_as(run: Run) -> ColumnElement[bool]:
    """Selects the run itself or, since each push to somebody's pull request is a run, all of those."""
    if run.their_head:
        return (col(Run.loop) == run.loop) & (col(Run.finding_id) == run.finding_id)
    return col(Run.id) == run.id


def record(session: Session, run: Run, event: str, actor: str = "loopd", **data: object) -> None:
    audit.record(session, event, actor=actor, loop=run.loop, run=run.id, **data)


def start(session: Session, config: Config, finding: Finding, actor: str = "loopd") -> Run:
    loop = config.loop(finding.loop)
    run = Run(
        loop=finding.loop,
        finding_id=finding.id,
        finding=finding.key,
        title=finding.title,
        data=finding.data,
        repo=finding.repo,
        branch=loop.branch,
        loop_hash=snapshots.keep_loop(session, loop),
        policy_hash=snapshots.keep(session, config.policy.text),
        attempt_limit=1 if loop.gates_others else loop.max_attempts,
        their_head=finding.data.get("head", "") if loop.gates_others else "",
        asked_by=sorted({*finding.asked_by, actor} - {"loopd"}),
        by_hand=finding.by_hand,
    )
    if pull := pulls.open_for(session, finding.id):
        pull.closing = ""
        # What people asked for there still stands.
        run.reviews = session.get_one(Run, pull.run_id).reviews
    session.add(run)
    finding.wanted = False
    finding.asked_by = []
    finding.overdue = False
    finding.last_run = run.id
    budgets.charge(session, config, run.loop, runs=1)
    record(
        session,
        run,
        "run.queued",
        actor,
        finding=run.finding,
        title=run.title,
        url=run.data["url"] if run.their_head else "",
        repo=run.repo,
        asked_by=run.asked_by,
        loop_hash=run.loop_hash,
        policy=run.policy_hash,
    )
    _enqueue(session, run, jobs.AT_ONCE)
    if run.their_head and _has_passed_before(session, run):
        _show_on_their_pull_request(session, run)
    return run


def _has_passed_before(session: Session, run: Run) -> bool:
    """Then its commit is green already, for a diff that may not be this one."""
    passed = select(Run.id).where(Run.their_head == run.their_head, Run.repo == run.repo, col(Run.intent))
    return session.exec(passed).first() is not None


def schedule(session: Session, run: Run, stage: Stage) -> None:
    transitions.move(session, run, "queued", stage)
    _enqueue(session, run, jobs.AT_ONCE)


def begin(session: Session, run: Run, stage: Stage) -> None:
    transitions.move(session, run, "running", stage)


def wait(session: Session, run: Run, stage: Stage, reason: WaitReason, detail: str, until: datetime) -> None:
    transitions.move(session, run, "waiting", stage, detail, reason)
    _enqueue(session, run, until)


def hold(session: Session, run: Run, stage: Stage, detail: str) -> None:
    """Wait until the loop is resumed, or the folder changes."""
    wait(session, run, stage, "hold", detail, jobs.HELD)


def wait_for_person(session: Session, run: Run, stage: Stage, why: str) -> None:
    """It has no job meanwhile: the decision schedules one."""
    transitions.move(session, run, "waiting", stage, why, "person")
    _show_on_their_pull_request(session, run)


def _show_on_their_pull_request(session: Session, run: Run) -> None:
    if run.their_head and run.state != "applied":
        jobs.enqueue(session, "status", run.id, run.loop)


def _enqueue(session: Session, run: Run, at: datetime) -> None:
    kind = transitions.TRANSITIONS[run.stage].job
    assert kind
    jobs.enqueue(session, kind, run.id, run.loop, at)


def cancel(session: Session, config: Config, run: Run, detail: str, actor: str = "loopd") -> None:
    jobs.remove(session, run.id, JOBS)
    end(session, config, run, "cancelled", detail, actor)


def settle_by_pull_request(session: Session, config: Config, run: Run, ending: Ending, detail: str) -> None:
    jobs.remove(session, run.id, JOBS)
    end(session, config, run, ending, detail)


def end(
    session: Session, config: Config, run: Run, ending: Ending, detail: str = "", actor: str = "loopd"
) -> None:
    transitions.end(session, run, ending, detail, actor)
    secrets.erase_at_end(session, run)
    _settle_approvals(session, config, run)
    _settle_finding(session, config, run)
    _settle_round(session, config, run)
    _show_on_their_pull_request(session, run)
    issues.tell_of_ending(session, run)
    look_past_trouble(session, config, run.loop)


def look_past_trouble(session: Session, config: Config, loop: str) -> None:
    """A run has ended, or got on after a wait. That may end the loop's trouble, and let findings in."""
    if not troubled_repos(session, loop):
        notices.recovered(session, config, loop, "run")
    admit_waiting(session, [loop])


def admit_waiting(session: Session, loops: Collection[str]) -> None:
    for loop in findings.loops_wanting_a_run(session, loops):
        jobs.enqueue(session, "admit", loop, loop)


def troubled_repos(session: Session, loop: str) -> set[str]:
    """Where a run of the loop waits for something that another would meet too."""
    troubled = select(Run.repo).where(
        Job.loop == loop,
        col(Job.kind).in_(JOBS),
        Job.subject == Run.id,
        col(Run.state).in_(LIVE),
        (col(Job.failures) > 0) | col(Run.waits_for).in_(["budget", "quota"]),
    )
    return set(session.exec(troubled))


def _settle_approvals(session: Session, config: Config, run: Run) -> None:
    asked = approvals.of_run(session, run)
    for approval in asked:
        if approval.state == "pending":
            approvals.close(session, config, run, approval, "withdrawn")
    # Its message shows how the run ended.
    if asked and asked[-1].state == "approved":
        notices.about(session, config, asked[-1])


def _settle_finding(session: Session, config: Config, run: Run) -> None:
    finding = session.get_one(Finding, run.finding_id)
    has_detector = snapshots.loop_of(session, run).detect is not None and not run.by_hand
    finding.retries = finding.retries + 1 if finding.retried_by else 0
    after_retry = _after_retry(finding)
    finding.retried_by = ""
    if run.state in ("rejected", "expired"):
        unwanted.pause_if_so(session, config, run.loop)
    if run.state == "rejected":
        rejections.note(run, finding)
    if run.state == "failed":
        # Each tick of a loop with no detector is a new finding, and may fail in the same way.
        if has_detector or run.by_hand or not _failed_as_the_last_did(session, run):
            notices.offer_retry(session, config, run, f"failed{after_retry}", run.detail)
    elif not has_detector:
        # No detector will ever report it gone.
        if finding.state == "open":
            dropped = findings.Settlement("dropped", reason=f"Its run ended: {run.state}.")
            findings.close(finding, findings.FIXED if run.state == "applied" else dropped)
            findings.record(session, "closed", [finding])
    elif run.state == "unchanged" and finding.state == "open" and not _is_cleared(run):
        last_words = session.get_one(Proposal, run.proposal_id).summary
        text = f"{run.detail}\n{last_words}".strip()
        notices.offer_retry(session, config, run, f"not fixed{after_retry}", text)


def _after_retry(finding: Finding) -> str:
    if finding.retries > 1:
        return f" after {finding.retries} retries, the last by {finding.retried_by}"
    return f" after a retry by {finding.retried_by}" if finding.retries else ""


def _is_cleared(run: Run) -> bool:
    """Its detector only suspected a fault, so finding none is no news, unless a person asked."""
    return run.data.get("suspected") is True and not run.asked_by


def _settle_round(session: Session, config: Config, run: Run) -> None:
    """Work for an open pull request has ended with no push. Why may be private, and stays off the forge."""
    if run.state == "applied" or run.pull_request not in (None, "open"):
        return
    pull = pulls.open_for(session, run.finding_id)
    if pull and not pull.url:
        pulls.follow(session, pull)  # Its branch may be left over.
    if pull is None or not pull.url or pull.taken_over:
        return
    if run.state == "unchanged" and pull.run_id == run.id:
        pulls.close_soon(session, run.finding_id, "Nothing is left of this change.")
        return
    finding = session.get_one(Finding, run.finding_id)
    is_about_to_close = run.state == "cancelled" and finding.state == "closed"
    if not (finding.wanted or is_about_to_close):
        until = notices.command(config, f"retry {run.id}") + ", or a new revision"
        if pull.run_id == run.id:
            until = f"a new request here, {until}"
        text = f"I have pushed nothing: run `{run.id}` ended as {run.state}. I will do no more until {until}."
        pulls.say(session, pull, text)


def _failed_as_the_last_did(session: Session, run: Run) -> bool:
    earlier = select(Run).where(Run.loop == run.loop, col(Run.created) < run.created)
    last = session.exec(earlier.order_by(col(Run.created).desc()).limit(1)).first()
    return last is not None and (last.state, last.detail, last.repo) == (run.state, run.detail, run.repo)
