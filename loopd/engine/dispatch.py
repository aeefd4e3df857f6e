"""Handing due jobs to threads. It sleeps until it is woken or a job comes due: a wait holds no thread."""

import logging
import os
import select
import time
import weakref
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import ColumnElement, true
from sqlmodel import col

from loopd.clock import now
from loopd.engine.context import Engine
from loopd.engine.handlers import HANDLERS, Handler, Lane, perform
from loopd.engine.state import jobs
from loopd.engine.state.jobs import Claim
from loopd.engine.state.queue import Outlook, Queue
from loopd.errors import Unavailable
from loopd.sandbox.sweep import sweep
from loopd.store.tables import Job
from loopd.store.words import JobKind

log = logging.getLogger("loopd")

# In seconds.
RENEW_EVERY = 10.0
WATCH_OTHERS_EVERY = 2.0
LONGEST_SLEEP = 30.0
SLOW_REMOTE = 2.0
GRACE = 25.0

MAX_THREADS = 2000


class Running(NamedTuple):
    claim: Claim
    future: Future[None]


class Turn(NamedTuple):
    sleep: float
    is_busy: bool
    """Some job in scope is due or under way, here or elsewhere."""


class Dispatcher:
    def __init__(
        self,
        engine: Engine,
        handlers: Mapping[JobKind, Handler] = HANDLERS,
        scope: ColumnElement[bool] | None = None,
    ) -> None:
        self.engine = engine
        self.handlers = handlers
        self.running: dict[str, Running] = {}
        """By lease."""
        self.stopping = False
        self.last_turn = time.monotonic()
        self._last_renewal = time.monotonic()
        self._queue = Queue(true() if scope is None else scope, list(handlers))
        self._threads = ThreadPoolExecutor(MAX_THREADS, "job")
        own_bell, self._ringer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        # Closed only when nothing can call `wake` any more: a reused descriptor would get its byte.
        weakref.finalize(self, os.close, own_bell)
        weakref.finalize(self, os.close, self._ringer)
        self.bells = [own_bell]
        """Pipes on which a byte ends the sleep."""
        engine.db.on_new_work.append(self.wake)

    def wake(self, *_: object) -> None:
        with suppress(BlockingIOError):
            os.write(self._ringer, b".")

    def stop(self, *_: object) -> None:
        self.stopping = True
        self.wake()

    def run(self, *, until_idle: bool = False) -> None:
        """Work until stopped or, if `until_idle`, until every job in scope has ended or waits."""
        try:
            while not self.stopping:
                try:
                    turn = self._turn()
                except Unavailable as error:
                    if until_idle and not self.running:
                        raise
                    log.warning("%s", error)
                    turn = Turn(sleep=1, is_busy=True)
                if until_idle and not turn.is_busy:
                    break
                self.last_turn = time.monotonic()
                # Another process has the jobs, and will not say when it is done.
                is_watching = until_idle and not self.running
                self._sleep(min(turn.sleep, 0.1) if is_watching else turn.sleep)
        finally:
            self._wind_down()

    def _turn(self) -> Turn:
        self._reap()
        with self.engine.db.read() as session:
            concurrency = self.engine.config(session).settings.concurrency
            outlook = self._queue.look(session, concurrency)
        for lease in self.running.keys() - outlook.leased.keys():
            self.running[lease].claim.stop.set()
        self._take_back_abandoned(outlook)
        for claim in jobs.take(self.engine, self._with_room(outlook.due, concurrency)):
            self._start(claim)
        is_busy = bool(outlook.due or outlook.leased or self.running)
        return Turn(self._time_to_sleep(outlook), is_busy)

    def _take_back_abandoned(self, outlook: Outlook) -> None:
        others = [holding for lease, holding in outlook.leased.items() if lease not in self.running]
        if any(jobs.is_abandoned(each.holder, each.until) for each in others):
            sweep()
            jobs.take_back(self.engine, self._queue.scope & col(Job.lease).not_in(self.running))

    def _with_room(self, due: dict[int, JobKind], concurrency: int) -> list[int]:
        """The due jobs whose lanes have a thread to spare."""
        busy = self._occupied_lanes(concurrency)
        chosen = []
        for job_id, kind in due.items():
            lane = self.handlers[kind].lane
            if busy[lane] < concurrency:
                busy[lane] += 1
                chosen.append(job_id)
        return chosen

    def _occupied_lanes(self, concurrency: int) -> Counter[Lane]:
        """A job gives up its place while a remote is slow, and is first to get one again."""
        claims = [each.claim for each in self.running.values()]
        for claim in claims:
            since = claim.remote_since
            if since and time.monotonic() - since > SLOW_REMOTE:
                claim.out_of_lane = True
        busy = Counter(self.handlers[claim.job.kind].lane for claim in claims if not claim.out_of_lane)
        for claim in claims:
            lane = self.handlers[claim.job.kind].lane
            if claim.out_of_lane and not claim.remote_since and busy[lane] < concurrency:
                busy[lane] += 1
                claim.out_of_lane = False
        return busy

    def _start(self, claim: Claim) -> None:
        assert claim.job.lease
        future = self._threads.submit(perform, claim, self.handlers[claim.job.kind])
        self.running[claim.job.lease] = Running(claim, future)
        future.add_done_callback(self.wake)

    def _time_to_sleep(self, outlook: Outlook) -> float:
        limits = [LONGEST_SLEEP]
        if self.running:
            limits.append(RENEW_EVERY)
        if outlook.due or any(each.claim.out_of_lane for each in self.running.values()):
            limits.append(SLOW_REMOTE / 2)
        if outlook.leased.keys() - self.running.keys():
            limits.append(WATCH_OTHERS_EVERY)
        if outlook.next_due:
            limits.append((outlook.next_due - now()).total_seconds())
        return min(limits)

    def _reap(self) -> None:
        """Forget the jobs that have ended, and renew the leases of the rest."""
        for lease, (claim, future) in list(self.running.items()):
            if future.done():
                del self.running[lease]
                if error := future.exception():
                    log.warning("%s %s could not be put back: %s", claim.job.kind, claim.job.subject, error)
        if time.monotonic() - self._last_renewal >= RENEW_EVERY - 1:
            if self.running:
                jobs.renew(self.engine, self.running)
            self._last_renewal = time.monotonic()

    def _sleep(self, seconds: float) -> None:
        rung, _, _ = select.select(self.bells, [], [], max(seconds, 0))
        for bell in rung:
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


def carry_on(
    engine: Engine, scope: ColumnElement[bool], handlers: Mapping[JobKind, Handler] = HANDLERS
) -> None:
    """Do some jobs here and now, until each has ended or waits."""
    Dispatcher(engine, handlers, scope).run(until_idle=True)
