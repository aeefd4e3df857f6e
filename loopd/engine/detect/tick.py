"""DETECT: one tick, from its detector to its findings and their runs."""

from datetime import timedelta
from typing import Any

from sqlmodel import Session, col

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.detect import afterlife, detectors, digest, follow_up, triage
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.detect.reconcile import Reconciler
from loopd.engine.state import admission, findings, holds, issues, jobs, notices, runs, snapshots, ticks
from loopd.engine.state.jobs import Claim, Wait
from loopd.errors import LoopdError, Unavailable
from loopd.store import audit
from loopd.store.tables import Finding, Tick
from loopd.text import clip, scrub

Outcomes = dict[str, Detection | LoopdError]
"""By repository."""

TRY_AGAIN_AFTER = timedelta(minutes=5)


def tick_job(claim: Claim) -> None:
    engine = claim.engine
    name = claim.job.subject
    with engine.db.read() as session:
        config = engine.config(session)
        held = holds.reason(session, config, name)
        is_another_try = ticks.pending(session, name) is None
    if is_another_try and not held:
        with claim.transaction() as session:
            ticks.again(session, name)
    outcomes = {} if held else _detect_everywhere(claim, config, name)
    seen = [] if held else afterlife.look(claim, config, name, _tips(outcomes))

    with claim.commit() as session:
        afterlife.record(session, config, name, seen)
        tick = ticks.pending(session, name)
        if tick is None:
            return
        if held:
            tick.state = "skipped"
            tick.detail = held
        else:
            _conclude(session, config, tick, outcomes)
            # The loop may have been edited while its detector ran.
            if kept_back := admission.admit(session, engine.config(session), name, tick.only):
                tick.detail = f"{tick.detail}\n{kept_back}".strip()
        _record(session, tick)


def fail(session: Session, config: Config, name: str, cause: str, error: Exception) -> None:
    if tick := ticks.pending(session, name):
        tick.state = "failed"
        tick.detail = cause
        _record(session, tick)
    _note_trouble(session, config, name, cause, [error])


def _note_trouble(session: Session, config: Config, name: str, cause: str, errors: list[Exception]) -> None:
    """Trouble that passes must not cost a weekly loop its week, so the tick is tried again."""
    passing = [each for each in errors if isinstance(each, Unavailable | Wait)]
    services = {each.service for each in passing}
    is_one_outage = len(passing) == len(errors) and len(services) == 1
    notices.trouble(session, config, name, "tick", cause, service=services.pop() if is_one_outage else "")
    if passing and name in config.loops and config.loop(name).schedule:
        waits = [each.until for each in passing if isinstance(each, Wait)]
        jobs.enqueue(session, "tick", name, name, max([now() + TRY_AGAIN_AFTER, *waits]))


def _record(session: Session, tick: Tick) -> None:
    audit.record(
        session,
        f"tick.{tick.state}",
        loop=tick.loop,
        due=tick.due,
        detail=tick.detail,
        evidence=tick.evidence,
    )
    if ticks.pending(session, tick.loop):
        jobs.enqueue(session, "tick", tick.loop, tick.loop)


def _detect_everywhere(claim: Claim, config: Config, name: str) -> Outcomes:
    """One repository's failure does not keep the others from being looked at."""
    loop = config.loop(name)
    outcomes: Outcomes = {}
    if not loop.detect:
        return outcomes
    for repo in loop.places:
        try:
            outcomes[repo] = detectors.detect(claim, config, name, repo)
        except LoopdError as error:
            claim.check()
            outcomes[repo] = error
    return outcomes


def _tips(outcomes: Outcomes) -> dict[str, str]:
    tips = {}
    for repo, outcome in outcomes.items():
        if isinstance(outcome, Detection):
            tips[repo] = outcome.evidence.get("commit", "")
    return tips


def _conclude(session: Session, config: Config, tick: Tick, outcomes: Outcomes) -> None:
    loop = config.loop(tick.loop)
    reconciler = Reconciler(session, config, tick.loop, tick.only)
    reconciler.close_outside(loop.places)
    if loop.detect:
        _take_detections(reconciler, tick, outcomes)
    else:
        _open_own_findings(reconciler, tick)
    reconciler.record()
    news = reconciler.news.by_event()
    news["expired"] = triage.expire(session, tick.loop)
    if tick.asked_by and loop.worker:
        for finding in session.exec(findings.wanting_a_run(tick.loop).where(~col(Finding.by_hand))).all():
            if tick.only in ("", finding.key):
                finding.asked_by = sorted({*finding.asked_by, *tick.asked_by})
    digest.send(session, config, tick.loop, news)
    if loop.worker and loop.detect and tick.state == "done":
        follow_up.send(session, config, tick.loop)
    issues.attend_soon(session, tick.loop)
    if loop.destination == "pull-request":
        jobs.enqueue(session, "watch", tick.loop, tick.loop)


def _open_own_findings(reconciler: Reconciler, tick: Tick) -> None:
    """With no detector, the tick itself is the finding."""
    session = reconciler.session
    loop = reconciler.config.loop(tick.loop)
    own = findings.open_in(tick.loop).where(~col(Finding.by_hand))
    unsettled = session.exec(own.where(~col(Finding.quiet))).all()
    busy = {each.repo for each in unsettled if each.wanted or runs.live_run(session, each)}
    key = tick.due.isoformat().replace("+00:00", "Z")
    for repo in loop.places:
        if repo not in busy:
            reconciler.take(repo, Detection([Found(key, loop.description or tick.loop)]))
    tick.findings = len(reconciler.news.opened)
    if tick.findings:
        tick.state = "done"
    else:
        tick.state = "skipped"
        tick.detail = "Its last run has not ended."
    notices.recovered(session, reconciler.config, tick.loop, "tick")


def _take_detections(reconciler: Reconciler, tick: Tick, outcomes: Outcomes) -> None:
    session = reconciler.session
    config = reconciler.config
    policy = snapshots.keep(session, config.policy.text)
    detections = []
    evidence = []
    causes = []
    for repo, outcome in outcomes.items():
        if isinstance(outcome, Detection):
            reconciler.take(repo, outcome)
            detections.append(outcome)
        shown = _evidence(outcome)
        evidence.append({"repo": repo, "policy": policy, **shown})
        if cause := shown["detail"]:
            causes.append(f"{repo}: {cause}" if len(outcomes) > 1 else cause)

    tick.evidence = evidence
    tick.findings = sum(len(each.found) + each.unrotated for each in detections)
    tick.detail = clip("\n".join(causes), 4000)
    if len(detections) < len(outcomes):
        tick.state = "failed"
    elif any(each.inconclusive for each in detections):
        tick.state = "inconclusive"
    else:
        tick.state = "done"
    if tick.detail:
        errors: list[Exception] = [each for each in outcomes.values() if isinstance(each, LoopdError)]
        _note_trouble(session, config, tick.loop, tick.detail, errors)
    else:
        notices.recovered(session, config, tick.loop, "tick")


def _evidence(outcome: Detection | LoopdError) -> dict[str, Any]:
    if isinstance(outcome, LoopdError):
        return {"result": "failed", "detail": clip(scrub(str(outcome)), 2000)}
    if outcome.found or outcome.unrotated:
        result = "findings"
    elif outcome.inconclusive:
        result = "inconclusive"
    else:
        result = "clean"
    detail = clip(scrub(outcome.inconclusive), 2000)
    return {
        **outcome.evidence,
        "result": result,
        "findings": len(outcome.found) + outcome.unrotated,
        "detail": detail,
    }
