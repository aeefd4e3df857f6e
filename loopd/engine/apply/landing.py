"""The two moments of every outside effect: its intent is recorded before, and its result after."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlmodel import Session

from loopd.engine.gate import gate
from loopd.engine.open_run import Case
from loopd.engine.state import runs, snapshots
from loopd.errors import Refused
from loopd.git.remote import Remote
from loopd.store.tables import Proposal


def parts(case: Case) -> tuple[Remote, Proposal]:
    assert case.bench.remote and case.proposal
    return case.bench.remote, case.proposal


def branch_name(case: Case) -> str:
    return f"loopd/{case.run.loop}/{case.run.id}"


def begin(case: Case) -> bool:
    """Pass the gate and record the intent, in one step. If the gate says no, the job has ended."""
    assert case.proposal
    with case.saving() as session:
        config, run = case.bench.engine.config(session), case.run
        run.intent = gate.lets_through(session, config, run)
        if run.intent:
            approval = gate.granted(session, config, run, case.proposal)
            what = case.proposal.model_dump(include={"commit", "digest"})
            what["policy"] = snapshots.keep(session, config.policy.text)
            runs.move(session, run, "running", "apply")
            runs.record(session, run, "apply.begun", approval=approval and approval.id, **what)
        else:
            case.bench.claim.finish(session)
    return run.intent


def push_branch(case: Case) -> None:
    """Safe to repeat: it only ever creates the branch, and with this commit."""
    (remote, proposal), name = parts(case), branch_name(case)
    if not remote.push(case.space.git, proposal.commit, name) and remote.tip(name)[1] != proposal.commit:
        raise Refused(f"The branch {name} exists, and holds something else. It was left as it is.")


@contextmanager
def landed(case: Case, result: str) -> Iterator[Session]:
    with case.saving(last=True) as session:
        case.run.result = result
        runs.end(session, case.config, case.run, "applied")
        yield session


def finish(case: Case, result: str) -> None:
    with landed(case, result):
        pass


def ask_outcome(case: Case, what: str) -> None:
    with case.saving(last=True) as session:
        why = f"{what} It may or may not have taken effect."
        gate.ask(session, case.bench.engine.config(session), case.run, "unknown-outcome", why)
