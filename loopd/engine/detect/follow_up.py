"""Telling people of a finding that is still reported a day after its fix landed."""

from datetime import timedelta

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.state import notices
from loopd.store.tables import Finding, Run

AFTER = timedelta(days=1)


def send(session: Session, config: Config, name: str) -> None:
    lingering = select(Finding, Run).where(
        Finding.state == "open",
        Finding.loop == name,
        ~col(Finding.wanted),
        ~col(Finding.overdue),
        ~col(Finding.is_gone),
        Finding.last_run == Run.id,
        Run.state == "applied",
        ~col(Run.open),
        col(Run.ended) < now() - AFTER,
    )
    for finding, run in session.exec(lingering).all():
        finding.overdue = True
        text = (
            f"Its change landed as {run.result}, and the detector still reports it. "
            "Merge that change if it waits. If it did not help, retry."
        )
        notices.offer_retry(session, config, run, "still open", text)
