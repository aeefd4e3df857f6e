"""Running a suite: to measure it, to save its baseline, or as a gate."""

from threading import Event

from loopd.config.folder import Config
from loopd.config.suite import Loaded, load
from loopd.errors import LoopdError
from loopd.evals import baseline, history, plan, reference, report
from loopd.evals.budget import Budget
from loopd.evals.gate import Verdict
from loopd.evals.modes import Gating, Measuring, Mode, Regrading
from loopd.evals.plan import Cell
from loopd.evals.request import Request
from loopd.evals.schedule import Schedule
from loopd.evals.trial import Ended, run_trial
from loopd.steps.task import UNLIMITED, Amount, Pay
from loopd.store.database import Database
from loopd.store.eval_tables import Evaluation, Trial
from loopd.text import digest


def gate(
    db: Database,
    config: Config,
    suite: str,
    stop: Event,
    allowance: Amount = UNLIMITED,
    pay: Pay | None = None,
) -> Evaluation:
    """Raises LoopdError if the suite, or a repository that it names, cannot be read."""
    request = Request("gate", allowance=allowance, pay=pay)
    return evaluate(db, config, load(config.root, suite), request, stop)


def fingerprint(config: Config, suite: str) -> str:
    """Changes with anything that the gate's answer depends on, but for the model's own behaviour."""
    loaded = load(config.root, suite)
    with plan.cells(config, loaded, Request("gate"), Event()) as cells:
        return _digest(cells, loaded.suite.min_pass_rate, baseline.read(config.root, suite))


def inputs_of(config: Config, loaded: Loaded, request: Request) -> str:
    """The same, for a run that has no baseline."""
    with plan.cells(config, loaded, request, Event()) as cells:
        return _digest(cells, request.trials_of(loaded))


def _digest(cells: list[Cell], *more: object) -> str:
    facts = [(cell.key, cell.inputs, cell.checker, cell.judge) for cell in cells]
    urls = {name: each.url for name, each in cells[0].task.settings.upstreams.items()}
    return digest(ascii([facts, urls, more]))


def evaluate(db: Database, config: Config, loaded: Loaded, request: Request, stop: Event) -> Evaluation:
    suite, trials = loaded.suite, request.trials_of(loaded)
    saved = baseline.read(config.root, loaded.name) if request.mode in ("baseline", "gate") else {}
    budget = Budget(suite.limits, request.allowance, request.pay)
    with plan.cells(config, loaded, request, stop) as cells:
        mode: Mode = Measuring(trials)
        if request.regrade:
            mode = Regrading()
            cells = _with_earlier_trials(db, loaded.name, request, cells)
        elif request.mode == "prove":
            mode = reference.Proving()
            cells = reference.cells(cells)
        elif request.mode == "gate":
            mode = Gating(len(cells), suite.min_pass_rate, trials)
            for cell in cells:
                cell.baseline = saved.get(cell.key)
        schedule = Schedule(cells, mode, suite.concurrency or config.settings.concurrency, budget, stop)
        inputs = _digest(cells, trials, saved)
        with history.evaluation(db, loaded.name, request, inputs, config.settings) as evaluation:
            _carry_out(db, evaluation, schedule, request, trials)
            is_whole = len(cells) == len(Request(request.mode).chosen(loaded))
            evaluation.partial = not is_whole or bool(evaluation.report["cut_short"])
            evaluation.report["unpriced"] = sorted(budget.unpriced)
            evaluation.report["warnings"] += budget.warnings()
            if isinstance(mode, Gating):
                _add_gaps(evaluation, mode, cells, saved)
    if request.mode == "baseline" and not evaluation.resumes:
        measured = [cell.entry for cell in cells if (end := mode.verdict(cell)) and end.word == "measured"]
        gated = {(variant, fixture.name) for variant, fixture in Request("gate").chosen(loaded)}
        # Regraded trials may be in the old counts already.
        baseline.save(config.root, loaded.name, measured, gated, add=not request.regrade)
    return evaluation


def _with_earlier_trials(db: Database, suite: str, request: Request, cells: list[Cell]) -> list[Cell]:
    modes = ["baseline"] if request.mode == "baseline" else ["measure", "baseline", "gate"]
    stored = history.last_trials(db, suite, modes)
    for cell in cells:
        cell.earlier = cell.own(stored)
        # A new CLI, or a sandbox mended for the checker's sake, does not alter what the worker did.
        then = {key: each.inputs[key] for each in cell.earlier[:1] for key in ("version", "sandbox")}
        cell.inputs = cell.inputs.model_copy(update=then)
    if not any(cell.earlier for cell in cells):
        raise LoopdError(f"No trials of {suite} are stored from a {' or '.join(modes)} run. Run it first.")
    return [cell for cell in cells if cell.earlier]


def _carry_out(db: Database, evaluation: Evaluation, schedule: Schedule, request: Request, most: int) -> None:
    cells = schedule.cells
    mode = schedule.mode
    resumed = [trial for trial in history.trials(db, evaluation.id) if trial.outcome != "error"]
    for cell in cells:
        cell.trials = cell.own(resumed)

    def run(cell: Cell, number: int) -> Ended:
        earlier = history.trial(db, cell.earlier[number].id) if cell.earlier else None
        return run_trial(cell, schedule.budget, earlier)

    def save(ended: list[Trial]) -> None:
        history.save(db, evaluation.id, ended)
        ends = (cell.rate.trials if mode.verdict(cell) else len(cell.earlier) or most for cell in cells)
        request.progress(sum(cell.rate.trials for cell in cells), sum(ends))

    schedule.run(run, save)
    unfinished = Verdict("inconclusive", f"The suite was cut short. {schedule.halt}")
    verdicts = {cell: mode.verdict(cell) or unfinished for cell in cells}
    is_cut_short = schedule.halt and any(each.word == "inconclusive" for each in verdicts.values())
    evaluation.resumes = evaluation.resumes if is_cut_short else ""
    evaluation.report = {
        **evaluation.model_dump(include={"id", "suite", "mode"}),
        **report.build(verdicts, resumed, compare=request.mode != "prove"),
        "cut_short": schedule.halt if is_cut_short else None,
    }
    evaluation.verdict = evaluation.report["verdict"]


def _add_gaps(evaluation: Evaluation, mode: Gating, cells: list[Cell], saved: baseline.Baseline) -> None:
    """Where a gate guards less than it seems to."""
    gated = {cell.key for cell in cells}
    for (variant, fixture), entry in saved.items():
        if (variant, fixture) not in gated:
            report.add_missing(evaluation.report, entry)
        elif not mode.can_fail(entry.rate):
            warning = f"{fixture} under {variant} cannot regress in {mode.trials} trials, from {entry.rate}."
            evaluation.report["warnings"].append(warning)
    evaluation.verdict = evaluation.report["verdict"]
