"""What an evaluation is for: how many trials each cell wants, and what they come to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from loopd.evals.baseline import Entry
from loopd.evals.gate import Gate, Verdict, too_many
from loopd.evals.plan import Cell
from loopd.store.eval_tables import Trial
from loopd.text import plural


class Aim(Protocol):
    def wanted(self, cell: Cell) -> int:
        """How many of the cell's trials may be under way now."""

    def verdict(self, cell: Cell) -> Verdict | None:
        """None until the cell has had the trials that it needs."""


def _spoilt(cell: Cell, trials: int) -> Verdict | None:
    if not too_many(cell.errors, cell.rate.trials, trials):
        return None
    cause = next(trial.detail for trial in reversed(cell.trials) if trial.outcome == "error")
    return Verdict(
        "inconclusive", f"{plural(cell.errors, 'error')} beside {plural(cell.rate.trials, 'trial')}. {cause}"
    )


@dataclass(frozen=True)
class Measuring:
    trials: int

    def wanted(self, cell: Cell) -> int:
        return 0 if self.verdict(cell) else self.trials - (cell.rate.trials or cell.errors)

    def verdict(self, cell: Cell) -> Verdict | None:
        measured = Verdict("measured", f"{cell.rate} passed.")
        return _spoilt(cell, self.trials) or (measured if cell.rate.trials >= self.trials else None)


@dataclass(frozen=True)
class Regrading:
    earlier: Mapping[Cell, list[Trial]]

    def wanted(self, cell: Cell) -> int:
        return len(self.earlier[cell]) - len(cell.trials)

    def verdict(self, cell: Cell) -> Verdict | None:
        measured = Verdict("measured", f"{cell.rate} passed.")
        return None if self.wanted(cell) else _spoilt(cell, len(cell.trials)) or measured


@dataclass(frozen=True)
class Gating:
    gate: Gate
    baselines: Mapping[Cell, Entry]

    def wanted(self, cell: Cell) -> int:
        """One at a time: were failures quicker than passes, the first to end would be no fair sample."""
        return 0 if self.verdict(cell) else 1

    def verdict(self, cell: Cell) -> Verdict | None:
        if not (baseline := self.baselines.get(cell)):
            return Verdict(
                "inconclusive", "It has no baseline. Run with --save-baseline, and commit the file."
            )
        if baseline.checker != cell.fixture.checker:
            fix = "Run with --save-baseline, or add --regrade to reuse that baseline's trials."
            return Verdict("inconclusive", f"Its checker has changed since the baseline. {fix}")
        return _spoilt(cell, self.gate.trials) or self.gate.judge(baseline.rate, cell.rate)
