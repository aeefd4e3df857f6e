"""Handing due jobs to threads. It sleeps until it is woken or a job comes due: a wait holds no thread."""

import logging
import os
import select as io
import time
import weakref
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime

from sqlalchemy import ColumnElement, bindparam, true
from sqlmodel import Session, col, func, select

from loopd.clock import now
from loopd.engine.context import Engine
from loopd.engine.handlers import HANDLERS, Handler, perform
from loopd.engine.state import jobs
from loopd.engine.state.jobs import Claim
from loopd.errors import Unavailable
from loopd.sandbox.sweep import sweep
from loopd.store.tables import Job

log = logging.getLogger("loopd")

RENEW_EVERY = 10.0
LONGEST_SLEEP = 30.0
GRACE = 25.0


class Queue:
    """What the job table holds. It is asked at every turn, so its queries are built once."""

    def __init__(self, scope: ColumnElement[bool], kinds: list[str]) -> None:
        self.scope = scope
        free = scope, col(Job.lease).is_(None), col(Job.kind).in_(kinds)
        place = func.row_number().over(partition_by=Job.kind, order_by=(col(Job.not_before), col(Job.id)))
        due = (
            select(Job.id, Job.kind, place.label("place"))
            .where(*free, col(Job.not_before) <= bindparam("now"))
            .subquery()
        )
        self._due = select(due.c.id, due.c.kind).where(due.c.place <= bindparam("size")).order_by(due.c.place)
        self._later = select(func.min(Job.not_before)).where(*free, col(Job.not_before) > bindparam("now"))
        self._leased = select(Job.lease, Job.holder, Job.lease_until).where(scope, col(Job.lease) > "")

    def look(
        self, session: Session, size: int
    ) -> tuple[dict[str, tuple[str, datetime]], dict[int, str], datetime | None]:
        """Who holds each lease and until when; the first due jobs of each kind; when the next comes due."""
        ask, given = session.connection().execute, {"now": now(), "size": size}
        leased = {lease: (holder, until) for lease, holder, until in ask(self._leased)}
        return leased, {row.id: row.kind for row in ask(self._due, given)}, ask(self._later, given).scalar()


class Dispatcher:
    def __init__(
        self,
        engine: Engine,
        handlers: Mapping[str, Handler] = HANDLERS,
        scope: ColumnElement[bool] | None = None,
    ) -> None:
        self.engine, self.handlers = engine, handlers
        self._queue = Queue(true() if scope is None else scope, list(handlers))
        self.running: dict[str, tuple[Claim, Future[None]]] = {}
        self.stopping = False
        self.last_turn = self._renewed = time.monotonic()
        self._threads = ThreadPoolExecutor(2000, "job")
        self._heard, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        # Closed only when nothing can call `wake` any more: a reused descriptor would get its byte.
        for end in (self._heard, self._waker):
            weakref.finalize(self, os.close, end)
        self.bells = [self._heard]
        engine.db.on_new_work.append(self.wake)

    def wake(self, *_: object) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b".")

    def stop(self, *_: object) -> None:
        self.stopping = True
        self.wake()

    def run(self, *, until_idle: bool = False) -> None:
        """Work until stopped or, if `until_idle`, until every job in scope has ended or waits."""
        try:
            while not self.stopping:
                try:
                    sleep, busy = self._turn()
                except Unavailable as error:
                    if until_idle and not self.running:
                        raise
                    log.warning("%s", error)
                    sleep, busy = 1, True
                if until_idle and not busy:
                    break
                self.last_turn = time.monotonic()
                self._sleep(sleep if self.running or not until_idle else min(sleep, 0.1))
        finally:
            self._wind_down()

    def _turn(self) -> tuple[float, bool]:
        """Start what is due. Gives the time to sleep, and whether any job in scope is under way."""
        self._reap()
        with self.engine.db.read() as session:
            size = self.engine.config(session).settings.concurrency
            leased, due, later = self._queue.look(session, size)
        for lease in self.running.keys() - leased.keys():
            self.running[lease][0].stop.set()
        others = [holding for lease, holding in leased.items() if lease not in self.running]
        if any(jobs.is_abandoned(*each) for each in others):
            sweep()
            jobs.take_back(self.engine, self._queue.scope & col(Job.lease).not_in(self.running))
        for claim in jobs.take(self.engine, self._room_for(due, size)):
            future = self._threads.submit(perform, claim, self.handlers[claim.job.kind])
            self.running[claim.job.lease or ""] = claim, future
            future.add_done_callback(self.wake)
        sleep = 2.0 if others else RENEW_EVERY if self.running else LONGEST_SLEEP
        sleep = min(sleep, (later - now()).total_seconds()) if later else sleep
        return sleep, bool(due or leased or self.running)

    def _room_for(self, due: dict[int, str], size: int) -> list[int]:
        busy = Counter(self.handlers[claim.job.kind].lane for claim, _ in self.running.values())
        chosen = []
        for job_id, kind in due.items():
            busy[lane := self.handlers[kind].lane] += 1
            if busy[lane] <= size:
                chosen.append(job_id)
        return chosen

    def _reap(self) -> None:
        for lease, (claim, future) in list(self.running.items()):
            if future.done():
                del self.running[lease]
                if error := future.exception():
                    log.warning("%s %s could not be put back: %s", claim.job.kind, claim.job.subject, error)
        if time.monotonic() - self._renewed >= RENEW_EVERY - 1:
            if self.running:
                jobs.renew(self.engine, self.running)
            self._renewed = time.monotonic()

    def _sleep(self, seconds: float) -> None:
        for bell in io.select(self.bells, [], [], max(seconds, 0))[0]:
            with suppress(BlockingIOError):
                os.read(bell, 65536)

    def _wind_down(self) -> None:
        """Steps are stopped, to be done again later. An effect that is under way is given time to end."""
        deadline = time.monotonic() + GRACE
        while self.running:
            for claim, _ in self.running.values():
                if claim.job.kind != "apply" or time.monotonic() > deadline:
                    claim.stop.set()
            self._sleep(0.2)
            with suppress(Unavailable):
                self._reap()
        self._threads.shutdown()
        self.engine.db.on_new_work.remove(self.wake)


def carry_on(engine: Engine, scope: ColumnElement[bool], handlers: Mapping[str, Handler] = HANDLERS) -> None:
    """Do some jobs here and now, until each has ended or waits."""
    Dispatcher(engine, handlers, scope).run(until_idle=True)
