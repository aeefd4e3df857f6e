"""`merge: when-green`. A merge is an effect like any other: the run takes it through the gate."""

from loopd.engine.apply import landing
from loopd.engine.apply.pull_requests import endings
from loopd.engine.open_run import OpenRun
from loopd.forges.forge import Forge
from loopd.forges.values import PullRequest
from loopd.store.pull_tables import Pull


def merge(opened: OpenRun, host: Forge, pull: Pull, seen: PullRequest) -> None:
    # If the gate keeps it waiting, it must be found green afresh.
    with opened.saving() as session:
        session.get_one(Pull, pull.id).may_merge = False
    if not landing.begin(opened):
        return
    answer = host.merge(seen.number, pull.pushed)
    with opened.finishing() as session:
        pull = session.get_one(Pull, pull.id)
        if answer.outcome == "merged":
            endings.take_state(session, opened.config, pull, "merged")
        else:
            why_not = answer.reason or "Its head has moved."
            landing.record_result(session, opened, pull.url, f"It is green, and not yet merged. {why_not}")
