"""A comparison in sentences, for an approver. A worker reads them too, so they name no fixture."""

from loopd.evals import comparison
from loopd.evals.report import Json, rate_of
from loopd.evals.statistics import interval_of_difference
from loopd.store.eval_tables import Evaluation
from loopd.text import one_line, plural


def told(evaluation: Evaluation) -> str:
    """The figures come first, since a small screen cuts the end."""
    report = evaluation.report
    base, proposal = report["variants"]
    sentences = [_rates(base, proposal), _cost(base, proposal), _conclusion(evaluation)]
    if errors := report["errors"]:
        sentences.append(f"{plural(errors, 'trial')} ended in an error.")
    return " ".join(filter(None, sentences))


def _rates(base: Json, proposal: Json) -> str:
    before = rate_of(base)
    after = rate_of(proposal)
    if not before.trials or not after.trials:
        return ""
    low, high = interval_of_difference(before, after)
    return (
        f"Trials pass {before} ({before.share:.0%}) with the base's rules, "
        f"and {after} ({after.share:.0%}) with these: {100 * (after.share - before.share):+.0f} points "
        f"(95% interval {100 * low:+.0f} to {100 * high:+.0f})."
    )


def _cost(base: Json, proposal: Json) -> str:
    if base["cost"] is None or proposal["cost"] is None:
        return ""
    before, after = (each["cost"] / (rate_of(each).trials + each["errors"]) for each in (base, proposal))
    change = f" ({after / before - 1:+.0%})" if before else ""
    return f"A trial's cost goes from ${before:.3f} to ${after:.3f}{change}."


def _conclusion(evaluation: Evaluation) -> str:
    results = evaluation.report["results"]
    fixtures = plural(len(results) // 2, "fixture")
    if evaluation.verdict == "inconclusive":
        causes = [each["error"]["why"] for each in results if each["error"]]
        return f"Not enough evidence, for errors such as: {one_line(causes[0], 400)}"
    if evaluation.verdict == "worse":
        return f"At least one of {fixtures} does worse, by more than chance."
    if evaluation.verdict == "no-worse":
        return f"Of {fixtures}, none does worse by more than chance."
    judgement = "That is more than chance" if evaluation.verdict == "better" else "No gain is shown"
    needed = f"edit {evaluation.edit} needs {comparison.threshold(evaluation.edit):.2g}"
    chance = evaluation.report["chance"]
    return f"{judgement}, on {fixtures} that the worker never saw (p = {chance:.2g}; {needed})."
