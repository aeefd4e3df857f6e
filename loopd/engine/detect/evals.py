"""`detect.eval`: a suite's gate, where each regression is a finding."""

from sqlmodel import Session, col, select

from loopd.engine.context import Engine
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state import budgets
from loopd.engine.step_runner import StepRunner
from loopd.errors import LoopdError
from loopd.store import facts
from loopd.store.eval_tables import Evaluation


def detect(runner: StepRunner) -> Detection:
    from loopd.evals import run

    how = runner.loop.detect
    assert how and how.eval
    db = runner.engine.db
    fact = f"eval:{runner.loop_name}"
    inputs = run.fingerprint(runner.config, how.eval) if how.only_when_changed else None
    with db.read() as session:
        last = facts.get(session, fact, {})
        if inputs and last.get("inputs") == inputs:
            return _detection(session.get_one(Evaluation, last["id"]), is_repeat=True)
        tokens = budgets.tokens_left(session, runner.config, runner.loop_name)
    if tokens <= 0:
        raise LoopdError("Today's tokens are spent (limits.tokens_per_day), so the suite was not run.")

    evaluation = run.gate(db, runner.config, how.eval, runner.claim.stop, tokens)
    detection = _detection(evaluation, is_repeat=False)
    with db.write() as session:
        _charge(session, runner, evaluation)
        settled = {"inputs": inputs, "id": evaluation.id}
        facts.put(session, fact, {} if detection.inconclusive else settled)
    runner.claim.check()
    return detection


def _charge(session: Session, runner: StepRunner, evaluation: Evaluation) -> None:
    """Trials that an earlier, interrupted evaluation paid for are not charged again."""
    report = evaluation.report
    tokens = report["tokens"] - report["resumed"]["tokens"]
    dollars = (report["cost"] or 0) - (report["resumed"]["cost"] or 0)
    budgets.charge(session, runner.config, runner.loop_name, tokens=tokens, dollars=dollars)


def last_detection(engine: Engine, suite: str) -> Detection:
    """By the suite's last verdict, without running it."""
    judged = select(Evaluation).where(
        Evaluation.suite == suite,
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
