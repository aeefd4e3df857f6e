"""`detect.eval`: a suite's gate, where each regression is a finding."""

from sqlmodel import col, select

from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state.jobs import Wait
from loopd.engine.step_runner import StepRunner
from loopd.errors import LoopdError
from loopd.store import facts
from loopd.store.eval_tables import Evaluation


def detect(runner: StepRunner) -> Detection:
    from loopd.engine.detect import failing_fixtures
    from loopd.evals import run

    how = runner.loop.detect
    assert how and how.eval
    if how.find == "failures":
        return failing_fixtures.detect(runner)
    db = runner.engine.db
    fact = f"eval:{runner.loop_name}"
    inputs = run.fingerprint(runner.config, how.eval) if how.only_when_changed else None
    with db.read() as session:
        last = facts.get(session, fact, {})
        if inputs and last.get("inputs") == inputs:
            return _detection(session.get_one(Evaluation, last["id"]), is_repeat=True)
    try:
        allowance = runner.account.allowance()
    except Wait as wait:
        raise LoopdError(f"{wait} The suite was not run.") from None

    evaluation = run.gate(db, runner.config, how.eval, runner.claim.stop, allowance, runner.account.pay)
    detection = _detection(evaluation, is_repeat=False)
    with db.write() as session:
        if unpriced := evaluation.report["unpriced"]:
            runner.account.report_unpriced(session, unpriced)
        settled = {"inputs": inputs, "id": evaluation.id}
        facts.put(session, fact, {} if detection.inconclusive else settled)
    runner.claim.check()
    return detection


def last_detection(engine: Engine, config: Config, loop: str, repo: str) -> Detection:
    """By the suite's last verdict, without running it."""
    from loopd.engine.detect import failing_fixtures

    how = config.loop(loop).detect
    assert how and how.eval
    if how.find == "failures":
        return failing_fixtures.last_detection(engine, config, loop, repo, how.eval)
    judged = select(Evaluation).where(
        Evaluation.suite == how.eval,
        col(Evaluation.verdict).in_(["passed", "regressed"]),
    )
    with engine.db.read() as session:
        last = session.exec(judged.order_by(col(Evaluation.started).desc()).limit(1)).first()
    return _detection(last, is_repeat=True) if last else Detection()


def _detection(evaluation: Evaluation, *, is_repeat: bool) -> Detection:
    evidence = {"evaluation": evaluation.id, "verdict": evaluation.verdict, "unchanged": is_repeat}
    detection = Detection(evidence=evidence)
    causes = []
    for result in evaluation.report["results"]:
        key = f"{evaluation.suite}/{result['variant']}/{result['fixture']}"
        if result["verdict"] == "regressed":
            data = {name: result[name] for name in ("variant", "fixture", "why")}
            detection.found.append(Found(key, f"{key} has regressed. {result['why']}", data=data))
        elif result["verdict"] == "undecided":
            detection.unknown.add(key)
        elif result["verdict"] == "inconclusive":
            detection.unknown.add(key)
            causes.append(f"{key}: {result['why']}")
    detection.inconclusive = "\n".join(causes)
    return detection
