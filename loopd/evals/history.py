"""Evaluations and their trials in the database."""

from datetime import timedelta
from typing import Any

from sqlalchemy import delete, insert
from sqlalchemy.orm import defer
from sqlmodel import col, select

from loopd import holder
from loopd.errors import LoopdError
from loopd.store.columns import now
from loopd.store.database import Database
from loopd.store.eval_tables import Evaluation, Trial

RESUME_WITHIN = timedelta(days=1)
"""Older trials say little about today's model."""
_BULKY: dict[str, Any] = {"record": {}, "transcript": "", "diff": "", "work": None}
_ADD = insert(Trial)


def begin(db: Database, new: Evaluation, resume: bool, keep: timedelta) -> Evaluation:
    """The new evaluation, or the last one if that had the same inputs and was cut short."""
    alike = select(Evaluation).where(Evaluation.suite == new.suite, Evaluation.mode == new.mode)
    with db.write() as session:
        session.exec(delete(Trial).where(col(Trial.started) < now() - max(keep, RESUME_WITHIN)))
        last = session.exec(alike.order_by(col(Evaluation.started).desc()).limit(1)).first()
        evaluation = last if resume and last and _can_resume(last, new.resumes) else new
        evaluation.sqlmodel_update({"holder": holder.me(), "ended": None, "verdict": ""})
        session.add(evaluation)
    return evaluation


def _can_resume(last: Evaluation, inputs: str) -> bool:
    is_free = not last.holder or holder.is_dead(last.holder)
    return is_free and last.resumes == inputs and last.started > now() - RESUME_WITHIN


def end(db: Database, evaluation: Evaluation) -> None:
    evaluation.holder, evaluation.ended = "", now()
    with db.write() as session:
        session.merge(evaluation)


def save(db: Database, evaluation: Evaluation, trial: Trial) -> None:
    """Store a trial, and let go of its bulk."""
    trial.evaluation_id = evaluation.id
    with db.write() as session:
        session.connection().execute(_ADD, trial.model_dump())
    trial.sqlmodel_update(_BULKY)


def trials(db: Database, evaluation: Evaluation) -> list[Trial]:
    """Without their bulk."""
    query = select(Trial).where(Trial.evaluation_id == evaluation.id).order_by(col(Trial.started))
    with db.read() as session:
        return list(session.exec(query.options(*(defer(getattr(Trial, name)) for name in _BULKY))))


def trial(db: Database, trial_id: str) -> Trial:
    with db.read() as session:
        if found := session.get(Trial, trial_id):
            return found
    raise LoopdError(f"There is no trial {trial_id}. Trials are kept for as long as keep_transcripts says.")


def last_trials(db: Database, suite: str, modes: list[str]) -> list[Trial]:
    query = select(Evaluation).where(
        Evaluation.suite == suite,
        col(Evaluation.mode).in_(modes),
        col(Evaluation.id).in_(select(Trial.evaluation_id)),
    )
    with db.read() as session:
        last = session.exec(query.order_by(col(Evaluation.started).desc()).limit(1)).first()
    if not last:
        raise LoopdError(f"No trials of {suite} are stored from a {' or '.join(modes)} run. Run it first.")
    return trials(db, last)
