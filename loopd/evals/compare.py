"""Running a suite under the base's rules and a proposal's, for one run. No trial is paid for twice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

from loopd.clock import now
from loopd.config.eval_check import Requirement
from loopd.config.folder import Config
from loopd.config.suite import Loaded
from loopd.evals import comparison, edits, history, plan, report
from loopd.evals.budget import Budget
from loopd.evals.checks import Trouble
from loopd.evals.comparison import Decision, Pair
from loopd.evals.gate import Verdict
from loopd.evals.plan import Cell
from loopd.evals.request import Request
from loopd.evals.schedule import Schedule
from loopd.evals.trial import Ended, run_trial
from loopd.store.database import Database
from loopd.store.eval_tables import Evaluation, Trial
from loopd.text import digest

BASE = "base"
PROPOSAL = "proposal"


@dataclass
class Comparing:
    """The mode, for a `Schedule`."""

    cells: list[Cell]
    """For each fixture, the base's and then the proposal's."""
    require: Requirement
    edit: int
    _decided: dict[int, Decision] = field(default_factory=dict)
    """By the number of trials that had ended."""

    @property
    def pairs(self) -> list[tuple[Cell, Cell]]:
        return list(zip(self.cells[::2], self.cells[1::2], strict=True))

    @property
    def decision(self) -> Decision:
        ended = sum(len(cell.trials) for cell in self.cells)
        if ended not in self._decided:
            pairs = [Pair(_outcomes(base), _outcomes(proposal)) for base, proposal in self.pairs]
            self._decided[ended] = comparison.decide(pairs, self.require, self.edit)
        return self._decided[ended]

    def trials_wanted(self, cell: Cell) -> int:
        return self.decision.wanted[self.cells.index(cell) // 2] - cell.rate.trials

    def verdict(self, cell: Cell) -> Verdict | None:
        if self.decision.word == "open":
            return None
        return Verdict("measured", f"{cell.rate} passed.")


@dataclass
class Comparison:
    db: Database
    config: Config
    loaded: Loaded
    """With the variants BASE and PROPOSAL."""
    require: Requirement
    run_id: str
    stop: Event
    budget: Budget | None = None
    """None unless trials were needed."""
    troubles: list[Trouble] = field(default_factory=list)
    """What stopped trials, through no fault of the rules."""

    def run(self, new_budget: Callable[[], Budget]) -> Evaluation:
        """It has no verdict if it was cut short. It goes on from there when it is run again."""
        with plan.cells(self.config, self.loaded, Request("compare"), self.stop) as cells:
            given = digest(repr([self.require, *map(_given, cells)]))
            evaluation = edits.evaluation(self.db, self.loaded.name, self.run_id, given, self.require)
            if evaluation.verdict:
                return evaluation
            budget = self.budget = new_budget()
            kept = edits.trials(self.db, evaluation, shared=BASE)
            for cell in cells:
                alike = _given(cell)
                cell.trials = [trial for trial in cell.own(kept) if trial.given == alike]
            mode = Comparing(cells, self.require, evaluation.edit)
            concurrency = self.loaded.suite.concurrency or self.config.settings.concurrency
            schedule = Schedule(cells, mode, concurrency, budget, self.stop)
            schedule.run(
                lambda cell, number: self._trial(cell, budget),
                lambda ended: history.save(self.db, evaluation.id, ended),
            )
        if not self.troubles and mode.decision.word != "open":
            _conclude(evaluation, mode, budget)
            with self.db.write() as session:
                session.merge(evaluation)
        return evaluation

    def _trial(self, cell: Cell, budget: Budget) -> Ended:
        ended = run_trial(cell, budget)
        if ended.trouble:
            self.troubles.append(ended.trouble)
            return ended._replace(ends_suite=True)
        ended.trial.given = _given(cell)
        return ended


def _given(cell: Cell) -> str:
    return digest(ascii([cell.fixture.name, cell.inputs, cell.checker, cell.judge]))


def _in_order(cell: Cell) -> list[Trial]:
    """By their starts: were failures quicker than passes, the first to end would be no fair sample."""
    return sorted(cell.trials, key=lambda trial: (trial.started, trial.id))


def _outcomes(cell: Cell) -> list[str]:
    return [trial.outcome for trial in _in_order(cell)]


def _conclude(evaluation: Evaluation, mode: Comparing, budget: Budget) -> None:
    decision = mode.decision
    # An earlier edit may have left the base more trials of some fixtures, which would tilt its total.
    if decision.word != "inconclusive":
        for base, proposal in mode.pairs:
            used = comparison.up_to(_outcomes(base), proposal.rate.trials)
            base.trials = _in_order(base)[: len(used)]
    verdicts = {cell: Verdict("measured", f"{cell.rate} passed.") for cell in mode.cells}
    evaluation.verdict = decision.word
    evaluation.ended = now()
    evaluation.report = {
        **evaluation.model_dump(include={"id", "suite", "mode"}),
        **report.build(verdicts, [], compare=True),
        "verdict": decision.word,
        "chance": decision.chance,
        "cut_short": None,
        "unpriced": sorted(budget.unpriced),
    }
