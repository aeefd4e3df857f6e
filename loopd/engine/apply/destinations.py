"""APPLY: the table of destinations.

Where `run.intent` is already set, an earlier try may have landed, so each destination looks first.
"""

from collections.abc import Callable
from typing import NamedTuple

from loopd.config.loop import ApplyCommand, Destination, Loop
from loopd.engine.apply import branch, command, merge, report, status
from loopd.engine.apply.pull_requests import push
from loopd.engine.open_run import OpenRun, open_run
from loopd.engine.state.jobs import Claim


class Effect(NamedTuple):
    land: Callable[[OpenRun], None]
    description: str
    """Completes "If approved, loopd will…"."""


EFFECTS: dict[Destination, Effect] = {
    "branch": Effect(branch.land, "push a new branch"),
    "pull-request": Effect(push.land, "push it to a pull request"),
    "merge": Effect(merge.land, "merge it"),
    "report": Effect(report.land, "post the report"),
    "status": Effect(status.land, "mark the pull request as passed"),
}


def effect_of(loop: Loop) -> Effect:
    destination = loop.destination
    if isinstance(destination, ApplyCommand):
        return Effect(command.land, f"run {destination.run}")
    if loop.pull_request.merge == "when-green":
        return Effect(push.land, "push it to a pull request, and merge that once it is green")
    return EFFECTS[destination]


def apply(claim: Claim) -> None:
    with open_run(claim) as opened:
        effect_of(opened.loop).land(opened)
