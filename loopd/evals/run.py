"""Running a suite: to measure it, to save its baseline, or as a gate."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from threading import Event
from typing import Literal

from loopd.config import suite as suites
from loopd.config.fixture import Fixture
from loopd.config.folder import Config
from loopd.errors import LoopdError, choices
from loopd.evals import baseline, history, plan, report
from loopd.evals.aims import Aim, Gating, Measuring, Regrading
from loopd.evals.gate import MAX_TRIALS, Gate, Verdict
from loopd.evals.plan import Cell
from loopd.evals.schedule import run_trials
from loopd.evals.trial import Ended, run_trial
from loopd.store.database import Database
from loopd.store.eval_tables import Evaluation, Trial
from loopd.text import digest

Mode = Literal["measure", "smoke", "baseline", "gate"]


@dataclass(frozen=True)
class Request:
    mode: Mode = "measure"
    trials: int | None = None
    variants: Collection[str] = ()
    fixtures: Collection[str] = ()
    regrade: bool = False
    resume: bool = True
    max_tokens: int | None = None
    progress: Callable[[int, int], None] = lambda done, most: None

    def trials_of(self, suite: suites.Suite) -> int:
        return self.trials or {"measure": suite.trials, "smoke": 1}.get(self.mode, MAX_TRIALS)

    def chosen(self, loaded: suites.Loaded) -> list[tuple[str, Fixture]]:
        gated = self.mode in ("baseline", "gate")
        variants = [name for name, variant in loaded.suite.variants.items() if variant.gate or not gated]
        if not variants:
            raise LoopdError(f"Every variant of {loaded.name} has gate: false. Remove it from one.")
        fixtures = {fixture.name: fixture for fixture in loaded.fixtures}
        names = _among(self.fixtures, list(fixtures), "fixture")[: 1 if self.mode == "smoke" else None]
        return [
            (each, fixtures[name]) for name in names for each in _among(self.variants, variants, "variant")
        ]


def _among(asked: Collection[str], known: list[str], noun: str) -> list[str]:
    for name in sorted({*asked} - {*known}):
        raise LoopdError(f"This run has no {noun} named {name}. {choices(name, known)}")
    return [name for name in known if name in asked or not asked]


def gate(db: Database, config: Config, suite: str, stop: Event, max_tokens: int | None) -> Evaluation:
    """Raises LoopdError if the suite, or a repository that it names, cannot be read."""
    return evaluate(db, config, suites.load(config.root, suite), Request("gate", max_tokens=max_tokens), stop)


def fingerprint(config: Config, suite: str) -> str:
    """Changes with anything that the gate's answer depends on, but for the model's own behaviour."""
    loaded = suites.load(config.root, suite)
    with plan.cells(config, loaded, Request("gate").chosen(loaded), Event()) as cells:
        return _digest(
            cells, loaded.suite.min_pass_rate, baseline.read(config.root, suite), config.settings.upstreams
        )


def _digest(cells: list[Cell], *more: object) -> str:
    return digest(
        ascii([(cell.key, cell.inputs, cell.fixture.checker, cell.judge) for cell in cells] + [more])
    )


def evaluate(
    db: Database, config: Config, loaded: suites.Loaded, request: Request, stop: Event
) -> Evaluation:
    saved = baseline.read(config.root, loaded.name) if request.mode in ("baseline", "gate") else {}
    trials = request.trials_of(loaded.suite)
    with plan.cells(config, loaded, request.chosen(loaded), stop) as cells:
        aim: Aim = Measuring(trials)
        if request.regrade:
            aim = _regrading(db, loaded.name, request, cells)
            cells = list(aim.earlier)
        elif request.mode == "gate":
            entries = {cell: saved[cell.key] for cell in cells if cell.key in saved}
            aim = Gating(Gate(len(cells), loaded.suite.min_pass_rate, trials), entries)
        inputs = _digest(cells, trials, saved, config.settings.upstreams)
        new = Evaluation(
            suite=loaded.name, mode="regrade" if request.regrade else request.mode, resumes=inputs
        )
        keep = timedelta(seconds=config.settings.keep_transcripts)
        evaluation = history.begin(db, new, request.resume and not request.regrade, keep)
        try:
            _carry_out(db, config, loaded.suite, evaluation, request, aim, cells, stop)
            evaluation.report["warnings"] += _gaps(aim, cells, saved)
        finally:
            history.end(db, evaluation)
    if request.mode == "baseline" and not evaluation.resumes:
        _save_baseline(config, loaded, [cell for cell in cells if _is_measured(aim, cell)], request.regrade)
    return evaluation


def _regrading(db: Database, suite: str, request: Request, cells: list[Cell]) -> Regrading:
    modes = ["baseline"] if request.mode == "baseline" else ["measure", "baseline", "gate"]
    stored = history.last_trials(db, suite, modes)
    earlier = {cell: [each for each in stored if (each.variant, each.fixture) == cell.key] for cell in cells}
    if not (earlier := {cell: trials for cell, trials in earlier.items() if trials}):
        raise LoopdError(
            f"The last run of {suite} has no trials of these fixtures and variants. Run it again."
        )
    for cell, trials in earlier.items():
        cell.inputs = cell.inputs.model_copy(update={"version": trials[0].inputs["version"]})
    return Regrading(earlier)


def _carry_out(
    db: Database,
    config: Config,
    suite: suites.Suite,
    evaluation: Evaluation,
    request: Request,
    aim: Aim,
    cells: list[Cell],
    stop: Event,
) -> None:
    graded = [trial for trial in history.trials(db, evaluation) if trial.outcome != "error"]
    for cell in cells:
        cell.trials = [trial for trial in graded if (trial.variant, trial.fixture) == cell.key]
    queues = (
        {cell: iter(trials) for cell, trials in aim.earlier.items()} if isinstance(aim, Regrading) else {}
    )

    def prepare(cell: Cell, tokens: int) -> Callable[[], Ended]:
        return partial(run_trial, cell, tokens, history.trial(db, next(queues[cell]).id) if queues else None)

    def save(trial: Trial) -> None:
        history.save(db, evaluation, trial)
        done = sum(cell.rate.trials for cell in cells)
        left = sum(request.trials_of(suite) - cell.rate.trials for cell in cells if not aim.verdict(cell))
        request.progress(done, done + left)

    budget = (
        suite.limits.tokens if request.max_tokens is None else min(suite.limits.tokens, request.max_tokens)
    )
    halt = run_trials(
        cells, aim.wanted, prepare, save, suite.concurrency or config.settings.concurrency, budget, stop
    )
    unfinished = Verdict("inconclusive", f"The suite was cut short. {halt}")
    verdicts = {cell: aim.verdict(cell) or unfinished for cell in cells}
    is_resumable = bool(halt) and any(each.word == "inconclusive" for each in verdicts.values())
    evaluation.resumes = evaluation.resumes if is_resumable else ""
    evaluation.report = {
        "id": evaluation.id,
        "suite": evaluation.suite,
        "mode": evaluation.mode,
        **report.build(verdicts, aim.baselines if isinstance(aim, Gating) else {}),
        "cut_short": halt if is_resumable else None,
        "resumed": {"trials": len(graded), "tokens": sum(trial.tokens for trial in graded)},
    }
    evaluation.verdict = evaluation.report["verdict"]


def _gaps(aim: Aim, cells: list[Cell], saved: baseline.Baseline) -> list[str]:
    """Where a gate guards less than it seems to."""
    if not isinstance(aim, Gating):
        return []
    gone = sorted(saved.keys() - {cell.key for cell in cells})
    weak = [cell.key for cell, entry in aim.baselines.items() if not aim.gate.can_fail(entry.rate)]
    return [
        *(f"{fixture} under {variant} has a baseline, but is no longer gated." for variant, fixture in gone),
        *(
            f"{fixture} under {variant} cannot regress: its baseline has too few passes."
            for variant, fixture in weak
        ),
    ]


def _is_measured(aim: Aim, cell: Cell) -> bool:
    return (verdict := aim.verdict(cell)) is not None and verdict.word == "measured"


def _save_baseline(config: Config, loaded: suites.Loaded, cells: list[Cell], regraded: bool) -> None:
    gated = {(variant, fixture.name) for variant, fixture in Request("gate").chosen(loaded)}
    saved = {key: entry for key, entry in baseline.read(config.root, loaded.name).items() if key in gated}
    for cell in cells:
        entry = baseline.Entry(
            variant=cell.variant,
            fixture=cell.fixture.name,
            checker=cell.fixture.checker,
            models=cell.models,
            inputs=cell.inputs,
            **cell.rate._asdict(),
        )
        # Regraded trials may be in the old count already.
        saved[cell.key] = entry if regraded else entry.added_to(saved.get(cell.key))
    if cells:
        baseline.write(config.root, loaded.name, saved)
