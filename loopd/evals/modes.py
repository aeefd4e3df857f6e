"""The ways to run a suite: how many trials each cell wants, and what they come to."""

from dataclasses import dataclass
from typing import Protocol

from loopd.evals.gate import Gate, Verdict, are_too_many_errors
from loopd.evals.plan import Cell
from loopd.text import plural


class Mode(Protocol):
    def trials_wanted(self, cell: Cell) -> int:
        """How many trials may be under way at once, while there is no verdict."""

    def verdict(self, cell: Cell) -> Verdict | None: ...


@dataclass(frozen=True)
class Measuring:
    trials: int

    def trials_wanted(self, cell: Cell) -> int:
        # Errors are made up for only once some trial has worked.
        return self.trials - (cell.rate.trials or cell.errors)

    def verdict(self, cell: Cell) -> Verdict | None:
        if inconclusive := _too_many_errors(cell, self.trials):
            return inconclusive
        if cell.rate.trials < self.trials:
            return None
        return _measured(cell)


class Regrading:
    def trials_wanted(self, cell: Cell) -> int:
        return len(cell.earlier) - len(cell.trials)

    def verdict(self, cell: Cell) -> Verdict | None:
        if self.trials_wanted(cell):
            return None
        return _too_many_errors(cell, len(cell.trials)) or _measured(cell)


class Gating(Gate):
    def trials_wanted(self, cell: Cell) -> int:
        """One: were failures quicker than passes, the first to end would be no fair sample."""
        return 1

    def verdict(self, cell: Cell) -> Verdict | None:
        fix = "Run with --save-baseline, and commit the file."
        if not cell.baseline:
            return Verdict("inconclusive", f"It has no baseline. {fix}")
        if cell.baseline.checker != cell.checker:
            return Verdict("inconclusive", f"Its checker has changed since the baseline. {fix}")
        if inconclusive := _too_many_errors(cell, self.trials):
            return inconclusive
        return self.judge(cell.baseline.rate, cell.rate, cell.errors)


def _measured(cell: Cell) -> Verdict:
    return Verdict("measured", f"{cell.rate} passed.")


def _too_many_errors(cell: Cell, trials: int) -> Verdict | None:
    if not are_too_many_errors(cell.errors, cell.rate.trials, trials):
        return None
    counts = f"{plural(cell.errors, 'error')} beside {plural(cell.rate.trials, 'trial')}."
    return Verdict("inconclusive", f"{counts} {next(each.detail for each in cell.trials if each.detail)}")
