"""The Retry button, under the message about a run that failed."""

import json
from datetime import datetime

from sqlmodel import col, select

from loopd.engine import control
from loopd.engine.context import Engine
from loopd.engine.state import runs
from loopd.errors import Refused
from loopd.slack import buttons, command
from loopd.slack.api import Json
from loopd.store.tables import AuditEntry, Finding, Notice

ACTION = "retry"


def button(notice: Notice) -> Json:
    """A run can fail again after a retry, so the button says which failure it is about."""
    value = json.dumps({"run": notice.subject, "told": notice.created.isoformat()})
    return buttons.single("Retry", ACTION, value)


def click(engine: Engine, payload: Json) -> str:
    carried = json.loads(payload["actions"][0]["value"])
    person = command.approver(engine, payload["user"]["id"], "retry a run")
    if settled := _settled(engine, carried["run"], datetime.fromisoformat(carried["told"])):
        buttons.replace(engine, payload, settled)
        raise Refused(f"{settled} Nothing was changed.")
    outcome = command.retried(control.retry(engine, carried["run"], person))
    buttons.replace(engine, payload, f"Retried by {person}. {outcome}")
    return f"Retried. {outcome}"


def _settled(engine: Engine, run_id: str, told: datetime) -> str:
    """Why there is nothing left to retry, if that is so."""
    with engine.db.read() as session:
        run = runs.find(session, run_id)
        retries = select(AuditEntry).where(AuditEntry.run == run.id, AuditEntry.event == "run.retried")
        last = session.exec(retries.order_by(col(AuditEntry.seq).desc())).first()
        newest = session.get_one(Finding, run.finding_id).last_run
    if last and datetime.fromisoformat(last.at) > told:
        return f"Already retried by {last.actor}."
    if newest and newest != run.id:
        return f"Its finding has had a newer run, {newest}."
    return ""
