"""DETECT: one tick, from its detector to its findings and their runs."""

from collections.abc import Callable
from typing import Any

from sqlmodel import Session, col, select, update

from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.engine.context import Engine
from loopd.engine.detect import catalogue, command, doctor, evals, lessons
from loopd.engine.detect.detection import MAX_FINDINGS, Detection, Found
from loopd.engine.state import findings, holds, jobs, notices, runs, snapshots, ticks
from loopd.engine.state.jobs import Claim
from loopd.engine.step_runner import Bench
from loopd.errors import LoopdError
from loopd.git.workspace import workspace
from loopd.store import audit
from loopd.store.tables import Finding, Job, Tick
from loopd.text import clip, scrub

DETECTORS: dict[str, Callable[[Bench], Detection]] = {
    "run": command.run,
    "check": command.check,
    "catalogue": catalogue.scan,
    "doctor": doctor.examine,
    "eval": evals.regressions,
    "lessons": lessons.recurring,
}

Outcome = Detection | LoopdError


def tick(claim: Claim) -> None:
    engine, name = claim.engine, claim.job.subject
    with engine.db.read() as session:
        config = engine.config(session)
        held = holds.reason(session, config, name)
    loop = config.loops.get(name)
    repos = (loop.repo or [""]) if loop and loop.detect and not held else []
    outcomes = {repo: _try(claim, config, name, repo) for repo in repos}
    with claim.commit() as session:
        if not (due := ticks.pending(session, name)):
            return
        if held or not loop:
            due.state, due.detail = "skipped", held or ""
        else:
            _conclude(session, config, loop, due, outcomes)
            # The loop may have been edited while its detector ran.
            kept_back = runs.admit(session, engine.config(session), name)
            due.detail = "\n".join(filter(None, [due.detail, kept_back]))
        _record(session, due)


def fail(session: Session, config: Config, name: str, cause: str) -> None:
    if due := ticks.pending(session, name):
        due.state, due.detail = "failed", cause
        _record(session, due)
    notices.trouble(session, config, name, "tick", cause)


def _record(session: Session, tick: Tick) -> None:
    told = tick.model_dump(include={"loop", "due", "detail", "evidence"})
    audit.record(session, f"tick.{tick.state}", **told)


def detect(engine: Engine, config: Config, name: str, repo: str, claim: Claim | None = None) -> Detection:
    loop = config.loop(name)
    assert loop.detect
    detector = next(each for key, each in DETECTORS.items() if getattr(loop.detect, key) is not None)
    claim = claim or Claim(engine, Job(kind="tick", subject=name, not_before=None))
    remote = engine.remote(repo, claim.stop) if repo else None
    base = remote.fetch(loop.branch)[1] if remote else ""
    with workspace(engine.state / "work", remote.objects if remote else None, base) as space:
        detection = detector(Bench(claim, config, name, loop, remote, space))
    if len(detection.found) > MAX_FINDINGS:
        raise LoopdError(f"There are over {MAX_FINDINGS:,} findings. Narrow the detector, or add exceptions.")
    detection.evidence["commit"] = base
    return detection


def _try(claim: Claim, config: Config, name: str, repo: str) -> Outcome:
    try:
        return detect(claim.engine, config, name, repo, claim)
    except LoopdError as error:
        claim.check()
        return error


def _conclude(session: Session, config: Config, loop: Loop, tick: Tick, outcomes: dict[str, Outcome]) -> None:
    news = findings.News()
    mine = select(Finding).where(Finding.state == "open", Finding.loop == tick.loop)
    for finding in session.exec(mine.where(col(Finding.repo).not_in(loop.repo or [""]))).all():
        findings.close(session, config, finding, news)
    if loop.detect:
        _take_detections(session, config, tick, outcomes, news)
    else:
        _open_own_findings(session, config, loop, tick, news)
    findings.record(session, tick.loop, news)
    if not loop.worker:
        findings.digest(session, config, tick.loop, news)
    if loop.apply == "pull-request":
        watching = col(Job.loop) == tick.loop, col(Job.kind) == "watch"
        session.exec(update(Job).where(*watching).values(not_before=jobs.AT_ONCE))
        jobs.announce(session)


def _open_own_findings(session: Session, config: Config, loop: Loop, tick: Tick, news: findings.News) -> None:
    """With no detector, the tick itself is the finding."""
    busy = select(Finding).where(Finding.state == "open", Finding.loop == tick.loop, ~col(Finding.quiet))
    taken = {each.repo for each in session.exec(busy).all() if each.wanted or runs.live_run(session, each)}
    for repo in [repo for repo in loop.repo or [""] if repo not in taken]:
        found = Found(tick.due.isoformat().replace("+00:00", "Z"), loop.description or tick.loop)
        findings.reconcile(session, config, tick.loop, repo, Detection([found]), news)
    tick.findings = len(news.opened)
    tick.state, tick.detail = ("done", "") if news.opened else ("skipped", "Its last run has not ended.")
    notices.trouble(session, config, tick.loop, "tick", "")


def _take_detections(
    session: Session, config: Config, tick: Tick, outcomes: dict[str, Outcome], news: findings.News
) -> None:
    policy = snapshots.keep(session, config.policy.text)
    tick.evidence = [{"repo": repo, "policy": policy, **_evidence(each)} for repo, each in outcomes.items()]
    for repo, outcome in outcomes.items():
        if isinstance(outcome, Detection):
            findings.reconcile(session, config, tick.loop, repo, outcome, news)
            tick.findings += len(outcome.found)
    results = {each["result"] for each in tick.evidence}
    unsure = any(isinstance(each, Detection) and each.inconclusive for each in outcomes.values())
    tick.state = "failed" if "failed" in results else "inconclusive" if unsure else "done"
    causes = [(each["repo"], each["detail"]) for each in tick.evidence if each["detail"]]
    tick.detail = clip(
        "\n".join(f"{repo}: {cause}" if len(outcomes) > 1 else cause for repo, cause in causes), 4000
    )
    notices.trouble(session, config, tick.loop, "tick", tick.detail)


def _evidence(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, LoopdError):
        return {"result": "failed", "detail": clip(scrub(str(outcome)), 2000)}
    result = "findings" if outcome.found else "inconclusive" if outcome.inconclusive else "clean"
    detail = clip(scrub(outcome.inconclusive), 2000)
    return {**outcome.evidence, "result": result, "findings": len(outcome.found), "detail": detail}
