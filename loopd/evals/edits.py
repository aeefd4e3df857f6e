"""The edits to rules that a suite has measured, and their trials."""

from sqlmodel import Session, col, func, or_, select

from loopd.config.eval_check import Requirement
from loopd.evals import history
from loopd.store.database import Database
from loopd.store.eval_tables import Evaluation, Trial
from loopd.store.tables import Run


def evaluation(db: Database, suite: str, run_id: str, given: str, require: Requirement) -> Evaluation:
    """The run's own of these very inputs, ended or not, or else a new one."""
    alike = select(Evaluation).where(
        Evaluation.suite == suite,
        Evaluation.run_id == run_id,
        Evaluation.given == given,
        Evaluation.verdict != "inconclusive",
    )
    with db.write() as session:
        if found := session.exec(alike).first():
            return found
        new = Evaluation(suite=suite, mode="compare", run_id=run_id, given=given, partial=True)
        if require == "better":
            new.edit = _tried(session, suite, run_id) + 1
        session.add(new)
    return new


def _tried(session: Session, suite: str, run_id: str) -> int:
    """By any run of any loop, since a gain last landed."""
    landed = select(func.max(Evaluation.started)).where(
        Evaluation.suite == suite,
        Evaluation.verdict == "better",
        Evaluation.run_id == Run.id,
        Run.id != run_id,
        Run.state == "applied",
        or_(col(Run.pull_request).is_(None), Run.pull_request == "merged"),
    )
    tried = select(func.count()).where(Evaluation.suite == suite, Evaluation.edit > 0)
    if since := session.exec(landed).one():
        tried = tried.where(Evaluation.started > since)
    return session.exec(tried).one()


def trials(db: Database, of: Evaluation, shared: str) -> list[Trial]:
    """Its own, and the recent ones of the variant `shared` that the run's other edits paid for."""
    others = select(Evaluation.id).where(
        Evaluation.suite == of.suite, Evaluation.run_id == of.run_id, Evaluation.id != of.id
    )
    borrowed = history.light_trials(
        db,
        col(Trial.evaluation_id).in_(others),
        Trial.variant == shared,
        Trial.outcome != "error",
        Trial.started > of.started - history.RESUME_WITHIN,
    )
    return borrowed + history.trials(db, of.id)
