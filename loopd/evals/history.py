"""Evaluations and their trials in the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, insert
from sqlalchemy.orm import defer
from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from loopd import holder
from loopd.clock import now
from loopd.config.settings import Settings
from loopd.errors import LoopdError
from loopd.evals.request import Request
from loopd.store.database import Database
from loopd.store.eval_tables import Evaluation, Trial

RESUME_WITHIN = timedelta(days=1)
"""Older trials say little about today's model."""
_BULKY: dict[str, Any] = {"record": {}, "transcript": "", "diff": "", "work": None}


@contextmanager
def evaluation(
    db: Database, suite: str, request: Request, inputs: str, settings: Settings
) -> Iterator[Evaluation]:
    """A new evaluation, or the last one if that had the same inputs and was cut short."""
    mode = "regrade" if request.regrade else request.mode
    expired = now() - max(timedelta(seconds=settings.keep_transcripts), RESUME_WITHIN)
    with db.write() as session:
        session.exec(delete(Trial).where(col(Trial.started) < expired))
        last = session.exec(_newest(suite, [mode])).first()
        chosen = last if last and _can_resume(last, request, inputs) else Evaluation(suite=suite, mode=mode)
        chosen.sqlmodel_update({"resumes": inputs, "holder": holder.me(), "ended": None, "verdict": ""})
        session.add(chosen)
    try:
        yield chosen
    finally:
        chosen.holder, chosen.ended = "", now()
        with db.write() as session:
            session.merge(chosen)


def _newest(suite: str, modes: list[str]) -> SelectOfScalar[Evaluation]:
    alike = select(Evaluation).where(Evaluation.suite == suite, col(Evaluation.mode).in_(modes))
    return alike.order_by(col(Evaluation.started).desc()).limit(1)


def _can_resume(last: Evaluation, request: Request, inputs: str) -> bool:
    is_fresh = not request.resume or request.regrade or request.mode == "prove"
    is_alike = not is_fresh and last.resumes == inputs
    is_free = not last.holder or holder.is_dead(last.holder)
    return is_alike and is_free and last.started > now() - RESUME_WITHIN


def save(db: Database, evaluation_id: str, ended: list[Trial]) -> None:
    """Store trials, and let go of their bulk."""
    rows = [each.model_dump() | {"evaluation_id": evaluation_id} for each in ended]
    with db.write() as session:
        session.connection().execute(insert(Trial), rows)
    for each in ended:
        each.sqlmodel_update(_BULKY)


def trials(db: Database, evaluation_id: str) -> list[Trial]:
    return light_trials(db, Trial.evaluation_id == evaluation_id)


def light_trials(db: Database, *conditions: ColumnElement[bool] | bool) -> list[Trial]:
    """Without their bulk."""
    query = select(Trial).where(*conditions).order_by(col(Trial.started))
    with db.read() as session:
        return list(session.exec(query.options(*(defer(getattr(Trial, name)) for name in _BULKY))))


def trial(db: Database, trial_id: str) -> Trial:
    with db.read() as session:
        if found := session.get(Trial, trial_id):
            return found
    raise LoopdError(f"There is no trial {trial_id}. Trials are kept for as long as keep_transcripts says.")


def last_trials(db: Database, suite: str, modes: list[str]) -> list[Trial]:
    has_trials = col(Evaluation.id).in_(select(Trial.evaluation_id))
    with db.read() as session:
        last = session.exec(_newest(suite, modes).where(has_trials)).first()
    return trials(db, last.id) if last else []
