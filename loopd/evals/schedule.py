"""Running trials side by side, within a budget."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from threading import Event

from loopd.evals.aims import Aim
from loopd.evals.plan import Cell
from loopd.evals.trial import Ended
from loopd.store.eval_tables import Trial


@dataclass
class Schedule:
    cells: list[Cell]
    aim: Aim
    concurrency: int
    tokens: int
    stop: Event
    halt: str = ""
    """Why no further trial starts."""
    _running: dict[Future[Ended], tuple[Cell, int]] = field(default_factory=dict)
    """Each with the tokens set aside for it."""

    def run(self, trial: Callable[[Cell, int, int], Ended], save: Callable[[Trial], None]) -> None:
        """Go round the cells while any wants trials. `trial` gets a cell, a number in it, and tokens."""
        ended: list[Trial] = []
        with ThreadPoolExecutor(self.concurrency) as pool:
            try:
                while True:
                    chosen = list(self._next())
                    free = self.tokens - sum(share for _, share in self._running.values())
                    for cell, number in chosen:
                        share = max(free // len(chosen), 0)
                        self._running[pool.submit(trial, cell, number, share)] = cell, share
                    for each in ended:
                        save(each)  # Only now, so that the next trials need not wait for the disk.
                    if not self._running:
                        return
                    ended = list(map(self._collect, wait(self._running, return_when=FIRST_COMPLETED).done))
            except BaseException:
                self.stop.set()
                raise

    def _next(self) -> Iterator[tuple[Cell, int]]:
        """The cells that have had the fewest trials go first, so that a bad hour hits all variants alike."""
        busy = Counter(cell for cell, _ in self._running.values())
        limits = {cell: self.aim.wanted(cell) for cell in self.cells if not self.aim.verdict(cell)}
        if self.stop.is_set() or self.tokens <= 0:
            self.halt = self.halt or ("It was stopped." if self.tokens > 0 else "Its tokens are spent.")
        while not self.halt and busy.total() < self.concurrency:
            ready = {cell: len(cell.trials) + busy[cell] for cell in limits if busy[cell] < limits[cell]}
            if not ready:
                return
            cell = min(ready, key=ready.__getitem__)
            busy[cell] += 1
            yield cell, ready[cell]

    def _collect(self, future: Future[Ended]) -> Trial:
        trial, ends_suite = future.result()
        self._running.pop(future)[0].trials.append(trial)
        self.tokens -= trial.tokens
        self.halt = self.halt or (trial.detail if ends_suite else "")
        return trial
