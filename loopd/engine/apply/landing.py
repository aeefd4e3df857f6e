"""The two moments of every outside effect: its intent is recorded before, and its result after."""

from sqlmodel import Session

from loopd.engine.apply.target import fetch_target
from loopd.engine.gate import asking, rules
from loopd.engine.open_run import OpenRun
from loopd.engine.state import runs, snapshots


def begin(opened: OpenRun) -> bool:
    """Pass the gate and record the intent, in one step. False if it may not land, and the job has ended."""
    proposal = opened.proposal
    assert proposal
    if not keeps_its_base(opened):
        return False
    with opened.saving() as session:
        config = opened.latest_config(session)
        run = opened.run
        # An earlier intent stays: part of its effect may have happened.
        if not rules.lets_through(session, config, run):
            opened.claim.finish(session)
            return False
        run.intent = True
        approval = rules.granted(session, config, run, proposal)
        runs.begin(session, run, "apply")
        runs.record(
            session,
            run,
            "apply.begun",
            approval=approval.id if approval else None,
            commit=proposal.commit,
            digest=proposal.digest,
            policy=snapshots.keep(session, config.policy.text),
        )
    return True


def keeps_its_base(opened: OpenRun) -> bool:
    """A base that has left the branch would bring back what a forced push removed, so it means a replay."""
    remote = opened.runner.remote
    assert opened.proposal
    if remote is None or opened.loop.apply == "report":
        return True
    with opened.claim.waiting_on_remote():
        _, tip = fetch_target(opened)
    if not opened.base_is_lost and remote.descends(tip, opened.proposal.base):
        return True
    with opened.finishing() as session:
        runs.record(session, opened.run, "base.rewritten", base=opened.proposal.base, tip=tip)
        runs.schedule(session, opened.run, "replay")
    return False


def finish(opened: OpenRun, result: str) -> None:
    with opened.finishing() as session:
        record_result(session, opened, result)


def record_result(session: Session, opened: OpenRun, result: str, detail: str = "") -> None:
    opened.run.result = result
    opened.run.merged = opened.loop.apply == "merge"
    runs.end(session, opened.config, opened.run, "applied", detail)


def ask_outcome(opened: OpenRun, what_happened: str) -> None:
    """Where no evidence can tell whether the effect happened, a person looks."""
    why = f"{what_happened} It may or may not have taken effect."
    with opened.finishing() as session:
        asking.ask(session, opened.latest_config(session), opened.run, "unknown-outcome", why)
