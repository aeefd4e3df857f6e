"""The Dismiss button under a digest, and the form that it opens."""

import json
from datetime import date

from sqlmodel import col, select

from loopd.engine.context import Engine
from loopd.engine.detect import digest, triage
from loopd.engine.gate.quorum import Voter
from loopd.engine.state import findings
from loopd.errors import Refused
from loopd.slack import command
from loopd.slack.api import Json, connect
from loopd.slack.blocks import label
from loopd.store.tables import Finding, Notice
from loopd.store.words import DismissedAs
from loopd.text import one_line

ACTION = "dismiss"
MAX_CHOICES = 60

_KINDS: dict[DismissedAs, str] = {
    "false-positive": "A false positive",
    "accepted": "An accepted risk",
    "rotated": "A secret that has been rotated",
}


def button(notice: Notice) -> Json:
    value = json.dumps(notice.findings[:MAX_CHOICES])
    element = {"type": "button", "action_id": ACTION, "value": value, "text": label("Dismiss one…")}
    return {"type": "actions", "elements": [element]}


def click(engine: Engine, payload: Json) -> str:
    ids = json.loads(payload["actions"][0]["value"])
    _approver(engine, payload, ids[0])
    listed = select(Finding).where(col(Finding.id).in_(ids), Finding.state == "open")
    with engine.db.read() as session:
        still_open = session.exec(listed.order_by(col(Finding.id))).all()
    if not still_open:
        raise Refused("Every finding that this message lists has closed.")
    form = _form(digest.worst_first(still_open), payload["response_url"])
    connect(engine.config().settings).call("views_open", trigger_id=payload["trigger_id"], view=form)
    return ""


def submit(engine: Engine, payload: Json) -> str:
    given = {name: block[name] for name, block in payload["view"]["state"]["values"].items()}
    finding_id = int(given["finding"]["selected_option"]["value"])
    voter = _approver(engine, payload, finding_id)
    day = given["until"].get("selected_date")
    dismissal = triage.Dismissal(
        kind=next(kind for kind in _KINDS if kind == given["kind"]["selected_option"]["value"]),
        reason=given["reason"].get("value") or "",
        until=date.fromisoformat(day) if day else None,
    )
    finding = triage.dismiss(engine, finding_id, voter, dismissal)
    return f"Finding {finding.id}: {findings.how_it_closed(finding)}"


def _approver(engine: Engine, payload: Json, finding_id: int) -> Voter:
    user = payload["user"]["id"]
    try:
        return command.approving_voter(engine, user, "dismiss a finding")
    except Refused:
        triage.record_refusal(engine, finding_id, engine.config().settings.person(slack=user))
        raise


def _form(listed: list[Finding], response_url: str) -> Json:
    which = [_option(str(each.id), f"#{each.id} {each.title}") for each in listed]
    has_secret = any(each.is_secret for each in listed)
    kinds = [_option(kind, text) for kind, text in _KINDS.items() if has_secret or kind != "rotated"]
    box = {"type": "plain_text_input", "multiline": True, "max_length": triage.MAX_REASON}
    return {
        "type": "modal",
        "callback_id": ACTION,
        "private_metadata": json.dumps({"response_url": response_url}),
        "title": label("Dismiss a finding"),
        "submit": label("Dismiss"),
        "blocks": [
            _field("finding", "Finding", {"type": "static_select", "options": which}),
            _field("kind", "It is", {"type": "radio_buttons", "options": kinds}),
            _field("reason", "Why, for the audit log", box),
            _field("until", "Reopen it after", {"type": "datepicker"}) | {"optional": True},
        ],
    }


def _field(name: str, prompt: str, element: Json) -> Json:
    return {
        "type": "input",
        "block_id": name,
        "label": label(prompt),
        "element": element | {"action_id": name},
    }


def _option(value: str, text: str) -> Json:
    return {"value": value, "text": label(one_line(text, 70))}
