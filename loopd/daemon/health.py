"""Is this daemon doing its job? Each check gives what is wrong, or nothing."""

import time
from datetime import timedelta

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.daemon.scheduler import Scheduler
from loopd.engine.context import Engine
from loopd.engine.dispatch import LONGEST_SLEEP, Dispatcher
from loopd.engine.queries.loops import loop_statuses
from loopd.engine.state.jobs import QUIET_FAILURES
from loopd.errors import LoopdError
from loopd.store import facts
from loopd.store.tables import Job
from loopd.text import both_ends

SHOWN = 5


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
        "loops": "",
    }
    try:
        with engine.db.read() as session:
            config = engine.config(session)
            stuck = _stuck_jobs(session)
            failing = [each for each in loop_statuses(session, config) if each.health == "failing"]
            slack = facts.get(session, "slack", {}) if config.settings.slack else {}
    except LoopdError as error:
        return found | {"database": str(error)}
    return found | {
        "config": str(config.problems[0]) if config.problems else "",
        "slack": " ".join(filter(None, slack.values())),
        "work": f"Stuck or failing again and again: {_some(stuck, ', ')}." if stuck else "",
        "loops": _some([f"{each.name}: {both_ends(each.detail, 400)}" for each in failing], " "),
    }


def _stuck_jobs(session: Session) -> list[str]:
    lapsed = col(Job.lease).is_not(None) & (col(Job.lease_until) < now() - timedelta(minutes=2))
    stuck = session.exec(select(Job).where(lapsed | (col(Job.failures) > QUIET_FAILURES)))
    return [f"the {job.kind} job of {job.loop or job.subject}" for job in stuck]


def _some(texts: list[str], separator: str) -> str:
    shown = texts[:SHOWN]
    if len(texts) > SHOWN:
        shown.append(f"and {len(texts) - SHOWN:,} more")
    return separator.join(shown)
