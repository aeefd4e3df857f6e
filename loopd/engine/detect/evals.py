"""`detect.eval`: a suite's gate, where each regression is a finding."""

from collections import defaultdict

from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state import budgets
from loopd.engine.step_runner import Bench
from loopd.errors import LoopdError
from loopd.store import facts
from loopd.store.eval_tables import Evaluation


def regressions(bench: Bench) -> Detection:
    from loopd.evals import run

    assert bench.loop.detect and bench.loop.detect.eval
    suite, db, config = bench.loop.detect.eval, bench.engine.db, bench.config
    inputs = run.fingerprint(config, suite) if bench.loop.detect.only_when_changed else None
    with db.read() as session:
        tokens = budgets.left(session, config, bench.name, "tokens")
        last = facts.get(session, f"eval:{bench.name}", {})
        if inputs and last.get("inputs") == inputs:
            return _detection(session.get_one(Evaluation, last["id"]), repeated=True)
    if tokens <= 0:
        raise LoopdError("Today's tokens are spent (limits.tokens_per_day), so the suite was not run.")
    evaluation = run.gate(db, config, suite, bench.claim.stop, tokens)
    report = evaluation.report
    with db.write() as session:
        spent = report["tokens"] - report["resumed"]["tokens"]
        cost = report["cost"] and report["cost"] - (report["resumed"]["cost"] or 0)
        budgets.charge(session, config, bench.name, tokens=spent, cost=cost if spent else 0)
        settled = all(each["verdict"] != "inconclusive" for each in report["results"])
        facts.put(session, f"eval:{bench.name}", {"inputs": inputs, "id": evaluation.id} if settled else {})
    bench.claim.check()
    return _detection(evaluation, repeated=False)


def _detection(evaluation: Evaluation, *, repeated: bool) -> Detection:
    by_verdict: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for result in evaluation.report["results"]:
        key = f"{evaluation.suite}/{result['variant']}/{result['fixture']}"
        by_verdict[result["verdict"]][key] = {name: result[name] for name in ("variant", "fixture", "why")}
    regressed, spoilt = by_verdict["regressed"], by_verdict["inconclusive"]
    return Detection(
        [Found(key, f"{key} has regressed. {each['why']}", data=each) for key, each in regressed.items()],
        unknown={*by_verdict["undecided"], *spoilt},
        inconclusive="\n".join(f"{key}: {each['why']}" for key, each in spoilt.items()),
        evidence={"evaluation": evaluation.id, "verdict": evaluation.verdict, "unchanged": repeated},
    )
