"""`apply: merge`."""

from loopd.engine.apply import landing
from loopd.engine.apply.target import fetch_target
from loopd.engine.open_run import OpenRun
from loopd.engine.state import runs
from loopd.errors import Refused
from loopd.git.remote import Remote
from loopd.store.tables import Proposal
from loopd.store.words import Stage


def land(opened: OpenRun) -> None:
    remote = opened.runner.remote
    proposal = opened.proposal
    assert remote and proposal
    target, tip = fetch_target(opened)
    if tip == proposal.base:
        _fast_forward(opened, remote, proposal, target)
    elif remote.descends(tip, proposal.commit):
        landing.finish(opened, proposal.commit)
    elif opened.run.intent and not remote.descends(tip, proposal.base):
        landing.ask_outcome(opened, f"The merge was interrupted, and {target} has been rewritten since.")
    else:
        _start_over(opened, "replay")


def _fast_forward(opened: OpenRun, remote: Remote, proposal: Proposal, target: str) -> None:
    if remote.is_checked_out(target):
        raise Refused(
            f"{target} is checked out in {remote.url}, and merging would leave its files behind. "
            "Use a bare repository, or apply: branch."
        )
    if not landing.begin(opened):
        return
    if remote.push(opened.space.git, proposal.commit, target, expect=proposal.base):
        landing.finish(opened, proposal.commit)
    else:
        _start_over(opened, "apply")


def _start_over(opened: OpenRun, stage: Stage) -> None:
    """It is known not to have landed."""
    with opened.finishing() as session:
        opened.run.intent = False
        runs.schedule(session, opened.run, stage)
