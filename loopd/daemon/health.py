"""Is this daemon doing its job? Each check gives what is wrong, or nothing."""

import time
from datetime import timedelta

from sqlmodel import col, func, select

from loopd.clock import now
from loopd.daemon.scheduler import Scheduler
from loopd.engine.context import Engine
from loopd.engine.dispatch import LONGEST_SLEEP, Dispatcher
from loopd.engine.recovery import QUIET_FAILURES
from loopd.errors import LoopdError
from loopd.store import facts
from loopd.store.tables import Job
from loopd.text import plural


def stalled(scheduler: Scheduler, dispatcher: Dispatcher) -> str:
    """What only a restart would mend."""
    if not scheduler.healthy:
        return "The scheduler has stopped."
    silent = time.monotonic() - dispatcher.last_turn > 4 * LONGEST_SLEEP
    return "Jobs are no longer being handed out." if silent else ""


def check(engine: Engine, scheduler: Scheduler, dispatcher: Dispatcher) -> dict[str, str]:
    found = {
        "scheduler": stalled(scheduler, dispatcher),
        "database": "",
        "config": "",
        "slack": "",
        "work": "",
    }
    try:
        with engine.db.read() as session:
            config = engine.config(session)
            lapsed = col(Job.lease).is_not(None) & (col(Job.lease_until) < now() - timedelta(minutes=2))
            stuck = session.exec(
                select(func.count()).where(lapsed | (col(Job.failures) > QUIET_FAILURES))
            ).one()
            slack = facts.get(session, "slack", {}) if config.settings.slack else {}
    except LoopdError as error:
        return found | {"database": str(error)}
    return found | {
        "config": str(config.problems[0]) if config.problems else "",
        "slack": " ".join(filter(None, slack.values())),
        "work": f"Stuck or failing again and again: {plural(stuck, 'job')}." if stuck else "",
    }
