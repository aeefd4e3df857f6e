"""A run's life: how it starts, moves and ends. Each change goes into the audit log."""

from datetime import datetime

from sqlalchemy import bindparam
from sqlmodel import Session, col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.state import budgets, holds, jobs, notices, snapshots
from loopd.store import audit
from loopd.store.tables import LIVE, Approval, Finding, Run
from loopd.text import clip, scrub

JOBS = ("attempt", "apply")
RETRYING = "loopd will try again."

_APPROVALS = select(Approval).where(Approval.run_id == bindparam("run")).order_by(col(Approval.created))


def admit(session: Session, config: Config, name: str) -> str:
    """Start runs for the findings that want one, as far as the limits allow. Says what kept the rest back."""
    loop = config.loops.get(name)
    if not loop or not loop.worker or holds.reason(session, config, name):
        return ""
    wanting = _wanting(name).where(col(Finding.repo).in_(loop.repo or [""]))
    ready = wanting.where(col(Finding.not_before).is_(None) | (col(Finding.not_before) <= now()))
    open_runs = session.exec(select(func.count()).where(col(Run.open), Run.loop == name)).one()
    room = {
        "limits.open_runs": max(loop.limits.open_runs - open_runs, 0),
        "limits.runs_per_day": max(budgets.left(session, config, name, "runs"), 0),
    }
    limit = min(room, key=room.__getitem__)
    findings = session.exec(ready.order_by(col(Finding.id)).limit(room[limit] + 1)).all()
    for finding in findings[: room[limit]]:
        start(session, config, finding)
    return f"Some findings wait for room under {limit}." if len(findings) > room[limit] else ""


def _wanting(loop: str) -> SelectOfScalar[Finding]:
    return select(Finding).where(
        Finding.state == "open", Finding.loop == loop, col(Finding.wanted), ~col(Finding.quiet)
    )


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
        loop_hash=snapshots.keep(session, loop.model_dump_json(exclude_unset=True)),
        policy_hash=snapshots.keep(session, config.policy.text),
        attempt_limit=loop.max_attempts,
    )
    session.add(run)
    finding.wanted, finding.last_run = False, run.id
    budgets.charge(session, config, run.loop, runs=1)
    snapshot = {"loop_hash": run.loop_hash, "policy": run.policy_hash}
    record(session, run, "run.queued", actor=actor, finding=run.finding, repo=run.repo, **snapshot)
    jobs.enqueue(session, "attempt", run.id, run.loop)
    return run


def record(session: Session, run: Run, event: str, actor: str = "loopd", **data: object) -> None:
    audit.record(session, event, actor=actor, loop=run.loop, run=run.id, **data)


def move(session: Session, run: Run, state: str, stage: str | None = None, detail: str = "") -> None:
    new = state, stage or run.stage, clip(scrub(detail), 4000)
    if new != (run.state, run.stage, run.detail):
        run.state, run.stage, run.detail = new
        record(session, run, f"run.{state}", stage=run.stage, detail=run.detail)


def schedule(session: Session, run: Run, stage: str) -> None:
    move(session, run, "queued", stage)
    _enqueue(session, run, jobs.AT_ONCE)


def wait(session: Session, run: Run, detail: str, until: datetime, stage: str | None = None) -> None:
    move(session, run, "waiting", stage, detail)
    _enqueue(session, run, until)


def _enqueue(session: Session, run: Run, at: datetime) -> None:
    jobs.enqueue(session, "apply" if run.stage in ("gate", "apply") else "attempt", run.id, run.loop, at)


def end(
    session: Session, config: Config, run: Run, state: str, detail: str = "", actor: str = "loopd"
) -> None:
    run.state, run.detail, run.ended, run.open = state, clip(scrub(detail), 4000), now(), False
    record(session, run, f"run.{state}", actor=actor, detail=run.detail, result=run.result)
    asked = approvals_of(session, run)
    for approval in asked:
        if approval.state == "pending":
            close_approval(session, config, run, approval, "withdrawn")
    finding = session.get_one(Finding, run.finding_id)
    finding.quiet |= state == "rejected"
    if finding.state == "open" and not snapshots.loop_of(session, run).detect:
        finding.state, finding.closed = "closed", now()
    if state in ("applied", "unchanged", "failed"):
        cause = f"Run {run.id} failed. {run.detail}" if state == "failed" else ""
        notices.trouble(session, config, run.loop, "run", cause, run.id)
    # Its message shows how the run ended.
    if asked and asked[-1].state == "approved":
        notices.about(session, config, asked[-1])
    if session.exec(_wanting(run.loop).limit(1)).first():
        jobs.enqueue(session, "admit", run.loop, run.loop)


def cancel(session: Session, config: Config, run: Run, detail: str, actor: str = "loopd") -> None:
    jobs.remove(session, run.id, JOBS)
    end(session, config, run, "cancelled", detail, actor)


def close_approval(
    session: Session,
    config: Config,
    run: Run,
    approval: Approval,
    state: str,
    actor: str = "loopd",
    **data: object,
) -> None:
    approval.state, approval.decided = state, now()
    record(session, run, f"approval.{state}", actor, approval=approval.id, digest=approval.digest, **data)
    notices.about(session, config, approval)


def approvals_of(session: Session, run: Run) -> list[Approval]:
    return list(session.exec(_APPROVALS, params={"run": run.id}))


def live_run(session: Session, finding: Finding) -> Run | None:
    run = session.get(Run, finding.last_run) if finding.last_run else None
    return run if run and run.state in LIVE else None
