"""`loopd serve` on a clock that only the benchmark moves. Its arguments are the folder and the time.

It reads a line at a time. A time means: jump there. An empty line only asks. Each gets `idle` or `busy`.
"""

import os
import sys
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path
from threading import Lock, Thread

from sqlmodel import col, select

from loopd import clock
from loopd.config import schedule
from loopd.daemon import logs
from loopd.daemon.serve import serve
from loopd.engine.context import Engine
from loopd.engine.state import jobs, nodes, ticks
from loopd.forges.gitea import Gitea
from loopd.store.tables import Job, LoopState

INSTANT = timedelta(microseconds=1)


class StillClock:
    """It stands still between jumps, so a slow machine lives the same month. No two readings are equal."""

    def __init__(self, moment):
        self.moment = moment
        self.lock = Lock()

    def __call__(self):
        with self.lock:
            self.moment += INSTANT
            return self.moment


def jump(engine, still, moment):
    """Nothing changes in the world during a jump, so each loop's last tick in it stands for the others."""
    with engine.db.write() as session:
        config = engine.config(session)
        for state in session.exec(select(LoopState)).all():
            loop = config.loop(state.name)
            times = schedule.due_times(loop.schedule, config.zone(loop), state.accounted)
            if due := list(takewhile(lambda each: each <= moment, times))[:-1]:
                state.accounted = due[-1]
        with still.lock:
            still.moment = max(still.moment, moment)
        jobs.announce(session)
    nodes.announce(engine)
    ticks.record_due(engine, config.loops)


def is_busy(engine):
    """The database paces the month. It has no say in the judging."""
    due_or_under_way = col(Job.lease).is_not(None) | (col(Job.not_before) <= clock.now())
    with engine.db.read() as session:
        return session.exec(select(Job.id).where(due_or_under_way)).first() is not None


def obey(engine, still):
    try:
        for line in sys.stdin:
            if line.strip():
                jump(engine, still, datetime.fromisoformat(line.strip()))
            print("busy" if is_busy(engine) else "idle", flush=True)
    except Exception:
        sys.excepthook(*sys.exc_info())
    os._exit(1)  # The benchmark has gone.


def main(folder, start):
    # The forge's own clock runs at its usual pace, where thirty seconds would span days of the month.
    Gitea.overlap = timedelta(seconds=2)
    still = StillClock(datetime.fromisoformat(start))
    with clock.injected(still):
        logs.start(as_json=False)
        engine = Engine(Path(folder))
        serve(engine, Thread(target=obey, args=(engine, still), daemon=True).start)


if __name__ == "__main__":
    main(*sys.argv[1:])
