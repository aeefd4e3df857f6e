"""Proving that a fixture can be both failed and passed: with nothing done, and with its solution."""

from dataclasses import replace

from loopd.config.fixture import SOLUTION_FOLDER, SOLUTION_SCRIPT, Solution
from loopd.config.step import Step
from loopd.evals.gate import Verdict
from loopd.evals.plan import Cell

UNTOUCHED = "untouched"
SOLVED = "solution"
_NOTHING = Solution({}, "")


def cells(planned: list[Cell]) -> list[Cell]:
    """Two for each fixture, with a script in the worker's place."""
    made = []
    for cell in planned:
        made.append(_worked_by(cell, UNTOUCHED, _NOTHING))
        made.append(_worked_by(cell, SOLVED, cell.fixture.solution or _NOTHING))
    return made


def _worked_by(cell: Cell, variant: str, solution: Solution) -> Cell:
    # No script can use a skill, so such a check would fail both and prove nothing.
    checks = {name: check for name, check in cell.fixture.checks.items() if not check.skill}
    # It prints a line, since a checker refuses an empty transcript.
    step = Step(run=f"set -e; echo No agent ran.\n{solution.script}")
    return replace(
        cell,
        variant=variant,
        fixture=cell.fixture._replace(checks=checks),
        task=replace(cell.task, step=step),
        inputs=cell.inputs.model_copy(update={"agent": variant, "model": None, "version": None}),
        solved=solution.files,
        trials=[],
    )


class Proving:
    def trials_wanted(self, cell: Cell) -> int:
        return 1

    def verdict(self, cell: Cell) -> Verdict | None:
        if cell.variant == SOLVED and not cell.fixture.solution:
            return Verdict("inconclusive", f"It has no solution. Add {SOLUTION_FOLDER} or {SOLUTION_SCRIPT}.")
        if not cell.trials:
            return None
        if cell.errors:
            return Verdict("inconclusive", cell.trials[0].detail)
        if cell.variant == UNTOUCHED:
            if cell.rate.passed:
                return Verdict("unsound", "It passes with nothing done. Add a check that needs the work.")
            return Verdict("proved", "It fails with nothing done.")
        if cell.rate.passed:
            return Verdict("proved", "Its solution passes.")
        return Verdict("unsound", "Its solution fails. Mend the solution, or the check.")
