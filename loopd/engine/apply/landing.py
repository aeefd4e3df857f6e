"""The two moments of every outside effect: its intent is recorded before, and its result after."""

from sqlmodel import Session

from loopd.engine.gate import asking, rules
from loopd.engine.open_run import OpenRun
from loopd.engine.state import runs, snapshots


def begin(opened: OpenRun) -> bool:
    """Pass the gate and record the intent, in one step. If the gate says no, the job has ended."""
    proposal = opened.proposal
    assert proposal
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


def finish(opened: OpenRun, result: str) -> None:
    with opened.finishing() as session:
        record_result(session, opened, result)


def record_result(session: Session, opened: OpenRun, result: str) -> None:
    opened.run.result = result
    runs.end(session, opened.config, opened.run, "applied")


def ask_outcome(opened: OpenRun, what_happened: str) -> None:
    """Where no evidence can tell whether the effect happened, a person looks."""
    why = f"{what_happened} It may or may not have taken effect."
    with opened.finishing() as session:
        asking.ask(session, opened.latest_config(session), opened.run, "unknown-outcome", why)
