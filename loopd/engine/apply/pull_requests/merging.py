"""`merge: when-green`. A merge is an effect like any other: the run takes it through the gate."""

from datetime import timedelta

from loopd.clock import now
from loopd.engine.apply import landing
from loopd.engine.apply.pull_requests import endings
from loopd.engine.open_run import OpenRun
from loopd.forges.forge import Forge
from loopd.forges.values import PullRequest
from loopd.store.pull_tables import Pull

# After an outage or a restart, someone may have objected.
GREEN_FOR = timedelta(minutes=2)


def is_due(pull: Pull, commit: str) -> bool:
    if pull.seen_green is None or pull.closing or pull.taken_over:
        return False
    return pull.pushed == commit and now() - pull.seen_green < GREEN_FOR


def merge(opened: OpenRun, host: Forge, pull: Pull, seen: PullRequest) -> None:
    # If the gate keeps it waiting, it must be found green afresh.
    with opened.saving() as session:
        session.get_one(Pull, pull.id).seen_green = None
    if not landing.begin(opened):
        return
    message = opened.space.git("log", "-1", "--format=%B", pull.pushed)
    answer = host.merge(seen.number, pull.pushed, message)
    with opened.finishing() as session:
        pull = session.get_one(Pull, pull.id)
        if answer.outcome == "merged":
            endings.take_state(session, opened.config, pull, "merged")
        else:
            why_not = answer.reason or "Its head has moved."
            landing.record_result(session, opened, pull.url, f"It is green, and not yet merged. {why_not}")
