"""Running trials side by side, within a budget."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from threading import Event

from loopd.evals.budget import Budget
from loopd.evals.modes import Mode
from loopd.evals.plan import Cell
from loopd.evals.trial import Ended
from loopd.store.eval_tables import Trial

SAVE_EVERY = 0.2
"""Trials that are quicker than this share a transaction."""
Runner = Callable[[Cell, int], Ended]
"""Given a cell, and the trial's number in it."""


@dataclass
class Schedule:
    cells: list[Cell]
    mode: Mode
    concurrency: int
    budget: Budget
    stop: Event
    halt: str = ""
    """Why no further trial starts."""
    _running: dict[Future[Ended], Cell] = field(default_factory=dict)

    def run(self, trial: Runner, save: Callable[[list[Trial]], None]) -> None:
        """Go round the cells while any wants trials."""
        unsaved: list[Trial] = []
        saved_at = 0.0
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                while True:
                    self._start(pool, trial)
                    if unsaved and (not self._running or time.monotonic() >= saved_at + SAVE_EVERY):
                        save(unsaved)
                        unsaved, saved_at = [], time.monotonic()
                    if not self._running:
                        return
                    done, _ = wait(self._running, SAVE_EVERY if unsaved else None, FIRST_COMPLETED)
                    unsaved += map(self._collect, done)
            except BaseException:
                self.stop.set()
                raise

    def _start(self, pool: ThreadPoolExecutor, trial: Runner) -> None:
        for cell, number in self._next():
            self._running[pool.submit(trial, cell, number)] = cell

    def _next(self) -> Iterator[tuple[Cell, int]]:
        """The cells that have had the fewest trials go first, so that a bad hour hits all variants alike."""
        busy = Counter(self._running.values())
        limits = {cell: self.mode.trials_wanted(cell) for cell in self.cells if not self.mode.verdict(cell)}
        if self.stop.is_set():
            self.halt = self.halt or "It was stopped."
        self.halt = self.halt or self.budget.why_spent()
        while not self.halt and busy.total() < self.concurrency:
            ready = {cell: len(cell.trials) + busy[cell] for cell in limits if busy[cell] < limits[cell]}
            if not ready:
                return
            cell = min(ready, key=ready.__getitem__)
            busy[cell] += 1
            yield cell, ready[cell]

    def _collect(self, future: Future[Ended]) -> Trial:
        ended = future.result()
        self._running.pop(future).trials.append(ended.trial)
        if ended.ends_suite:
            self.halt = self.halt or ended.trial.detail
        return ended.trial
