"""From trials to the report: rates, intervals, comparisons and warnings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from loopd.evals.baseline import Entry
from loopd.evals.baseline import file as baseline_file
from loopd.evals.gate import ALPHA, WORST_FIRST, Verdict
from loopd.evals.statistics import Rate, chance_of_difference, interval
from loopd.store.eval_tables import Trial

if TYPE_CHECKING:  # The pages read reports, and need not load what runs trials.
    from loopd.evals.plan import Cell

Json = dict[str, Any]
_WORDS = {"files": "other files", "version": "CLI version"}


def build(verdicts: Mapping[Cell, Verdict], resumed: list[Trial], *, compare: bool) -> Json:
    cells = list(verdicts)
    firsts = {cell.fixture.name: cell for cell in reversed(cells)}
    against = {cell: first for cell in cells if (first := firsts[cell.fixture.name]) is not cell}
    if not compare:
        against = {}
    variants = {cell.variant: [each for each in cells if each.variant == cell.variant] for cell in cells}
    return {
        "verdict": min((verdict.word for verdict in verdicts.values()), key=WORST_FIRST.index),
        "trials": sum(cell.rate.trials for cell in cells),
        "errors": sum(cell.errors for cell in cells),
        **_spend([trial for cell in cells for trial in cell.trials]),
        "resumed": {"trials": len(resumed), **_spend(resumed)},
        "results": [_result(cell, verdicts[cell], against.get(cell)) for cell in cells],
        "variants": [{"variant": name, **_totals(group, against)} for name, group in variants.items()],
        "warnings": list(dict.fromkeys(w for cell in cells for w in _warnings(cell, against.get(cell)))),
    }


def add_missing(report: Json, entry: Entry) -> None:
    """What the baseline holds and the suite has lost. Deleting what fails must not turn a gate green."""
    file = baseline_file(report["suite"])
    fix = f"Restore it, or remove its entry from {file}."
    result = {
        "variant": entry.variant,
        "fixture": entry.fixture,
        "verdict": "inconclusive",
        "why": f"It has a baseline, but is no longer in the gate. {fix}",
        **_totals([], {}),
        "checks": [],
        "error": None,
        "baseline": entry.rate._asdict(),
        "models": [],
        "inputs": entry.inputs.model_dump(),
    }
    report["results"].append(result)
    report["verdict"] = min(report["verdict"], "inconclusive", key=WORST_FIRST.index)


def _result(cell: Cell, verdict: Verdict, first: Cell | None) -> Json:
    baseline = cell.baseline
    changed = _changes(cell, baseline) if baseline else []
    since = f" Changed since the baseline: {', '.join(changed[:10])}." if changed else ""
    names = dict.fromkeys(name for trial in cell.trials for name in trial.checks)
    return {
        **cell.names,
        "verdict": verdict.word,
        "why": verdict.why + since,
        **_totals([cell], {cell: first} if first else {}),
        "checks": [_check(name, cell, first) for name in names],
        "error": next(({"trial": each.id, "why": each.detail} for each in cell.trials if each.detail), None),
        "baseline": baseline.rate._asdict() if baseline else None,
        "models": cell.models,
        "inputs": cell.inputs.model_dump(),
    }


def _totals(cells: list[Cell], against: Mapping[Cell, Cell]) -> Json:
    rate = Rate(sum(cell.rate.passed for cell in cells), sum(cell.rate.trials for cell in cells))
    pairs = [(cell.rate, against[cell].rate) for cell in cells if cell in against]
    return {
        **_counts(rate),
        "errors": sum(cell.errors for cell in cells),
        **_spend([trial for cell in cells for trial in cell.trials]),
        "difference": difference(against[cells[0]].variant, pairs) if pairs else None,
    }


def _check(name: str, cell: Cell, first: Cell | None) -> Json:
    def rate(of: Cell) -> Rate:
        answers = [trial.checks[name] for trial in of.trials if name in trial.checks]
        return Rate(answers.count(""), len(answers))

    failures = ({"trial": each.id, "why": each.checks[name]} for each in cell.trials if each.checks.get(name))
    return {
        "check": name,
        **_counts(rate(cell)),
        "difference": difference(first.variant, [(rate(cell), rate(first))]) if first else None,
        "failure": next(failures, None),
    }


def rate_of(counts: Json) -> Rate:
    return Rate(counts["passed"], counts["passed"] + counts["failed"])


def _counts(rate: Rate) -> Json:
    low, high = interval(rate)
    return {"passed": rate.passed, "failed": rate.trials - rate.passed, "low": low, "high": high}


def _spend(trials: list[Trial]) -> Json:
    costs = [trial.cost for trial in trials if trial.cost is not None]
    return {"tokens": sum(trial.tokens for trial in trials), "cost": round(sum(costs), 6) if costs else None}


def difference(variant: str, pairs: Iterable[tuple[Rate, Rate]]) -> Json | None:
    if not (both := [(one, other) for one, other in pairs if one.trials and other.trials]):
        return None
    change = sum(one.share - other.share for one, other in both) / len(both)
    chance = chance_of_difference(both)
    return {"against": variant, "change": round(change, 4), "p": chance, "significant": chance <= ALPHA}


def _differences(cell: Cell, other: Cell | Entry) -> list[str]:
    names = cell.inputs.differences(other.inputs)
    if cell.models and other.models and cell.models != other.models and not {"agent", "model"} & {*names}:
        names.append("the model that answered")
    return [_WORDS.get(name, name) for name in names]


def _changes(cell: Cell, baseline: Entry) -> list[str]:
    paths = sorted({path for path, _ in cell.inputs.rules.items() ^ baseline.inputs.rules.items()})
    return [*(name for name in _differences(cell, baseline) if name != "rules"), *paths]


def _warnings(cell: Cell, first: Cell | None) -> Iterator[str]:
    if len(cell.models) > 1:
        yield f"Trials of {cell.variant} were answered by different models: {', '.join(cell.models)}."
    names = _differences(cell, first) if first else []
    things = {name.replace("other files", "rules") for name in names}
    if first and not names:
        yield f"{cell.variant} and {first.variant} do not differ on {cell.fixture.name}. Check their paths."
    if first and (len(things) > 1 or "the model that answered" in names):
        yield f"{cell.variant} and {first.variant} differ in {' and '.join(names)}, not in one thing."
    if cell.baseline and (others := [name for name in _differences(cell, cell.baseline) if name != "rules"]):
        yield f"{cell.variant} differs from its baseline in more than its rules: {', '.join(others)}."
