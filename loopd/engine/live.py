"""Showing a step while it runs. It goes through the database, so that any node can show it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event, Thread

from sqlmodel import Session, col, delete

from loopd.engine.state.jobs import Claim, Interrupted
from loopd.errors import LoopdError
from loopd.steps.readable import ReadableOutput
from loopd.store.tables import LiveStep, StepLog

EVERY = 1.0
"""The seconds between two writes. A shorter step is never written, nor is a silent one again."""
MAX_SHOWN = 64_000


@dataclass
class StepWatcher:
    claim: Claim
    row: LiveStep
    output: ReadableOutput
    dollars: Callable[[], float]
    """What the step has cost so far."""
    is_shown: bool = False
    _is_behind: bool = True
    _ended: Event = field(default_factory=Event)

    @contextmanager
    def watching(self) -> Iterator[None]:
        thread = Thread(target=self._keep_up, name="live step", daemon=True)
        if self.row.run_id:
            thread.start()
        try:
            yield
        finally:
            self._ended.set()
            if thread.is_alive():
                thread.join()

    def hand_over(self, session: Session, log: StepLog) -> None:
        """The log takes the live row's place, in one transaction, so that a follower misses nothing."""
        session.add(log)
        if self.is_shown:
            session.exec(delete(LiveStep).where(col(LiveStep.id) == self.row.id))

    def fill_in(self, log: StepLog, ending: str = "") -> None:
        """`ending` is what loopd has to say of how the step ended."""
        self.output.end(ending)
        log.live_id = self.row.id
        log.readable, log.lines_cut = self.output.tail()

    def _keep_up(self) -> None:
        while not self._ended.wait(EVERY):
            if self.output.catch_up() or self.dollars() != self.row.dollars:
                self._is_behind = True
            # Neither is this thread's to deal with: the job meets it too.
            with suppress(LoopdError, Interrupted):
                if self._is_behind:
                    self._write()

    def _write(self) -> None:
        self.row.readable, self.row.lines_cut = self.output.tail(MAX_SHOWN)
        self.row.dollars = self.dollars()
        # The job's own transaction, which also stores the short steps that came before.
        with self.claim.transaction() as session:
            session.merge(self.row)
        self.is_shown = True
        self._is_behind = False
