"""Running trials side by side, within a budget."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from threading import Event

from loopd.evals.plan import Cell
from loopd.evals.trial import Ended
from loopd.store.eval_tables import Trial


def run_trials(
    cells: list[Cell],
    wanted: Callable[[Cell], int],
    run: Callable[[Cell, int], Callable[[], Ended]],
    save: Callable[[Trial], None],
    concurrency: int,
    tokens: int,
    stop: Event,
) -> str:
    """Go round the cells while any wants trials. Gives the reason, if that was cut short.

    `wanted` says how many of a cell's trials may be under way. `run` prepares one, given its tokens.
    """
    running: dict[Future[Ended], tuple[Cell, int]] = {}
    ended: list[Trial] = []
    halt = ""
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            while True:
                chosen = list(_next(cells, wanted, [cell for cell, _ in running.values()], concurrency))
                if chosen and not halt:
                    halt = (
                        "It was stopped." if stop.is_set() else "" if tokens > 0 else "Its tokens are spent."
                    )
                free = tokens - sum(share for _, share in running.values())
                for cell in [] if halt else chosen:
                    share = max(free // len(chosen), 0)
                    running[pool.submit(run(cell, share))] = cell, share
                while ended:
                    save(ended.pop(0))  # Only now, so that the next trials need not wait for the disk.
                if not running:
                    return halt
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    trial, ends_suite = future.result()
                    running.pop(future)[0].trials.append(trial)
                    ended.append(trial)
                    tokens -= trial.tokens
                    halt = halt or (trial.detail if ends_suite or stop.is_set() else "")
        except BaseException:
            stop.set()
            raise


def _next(cells: list[Cell], wanted: Callable[[Cell], int], busy: list[Cell], slots: int) -> Iterator[Cell]:
    """The cells that have had the fewest trials go first, so that a bad hour hits all variants alike."""
    limits = {cell: wanted(cell) for cell in cells} if len(busy) < slots else {}
    while len(busy) < slots and (
        ready := [cell for cell, limit in limits.items() if busy.count(cell) < limit]
    ):
        busy.append(min(ready, key=lambda cell: len(cell.trials) + busy.count(cell)))
        yield busy[-1]
