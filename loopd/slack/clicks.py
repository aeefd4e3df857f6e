"""Buttons, and the form that asks for a reason. Each gives the words that the person is answered with."""

import json
from typing import cast

from loopd.engine.context import Engine
from loopd.engine.gate import decisions
from loopd.engine.gate.quorum import Voter
from loopd.engine.state import runs
from loopd.errors import Refused
from loopd.slack import people
from loopd.slack.api import Json, connect
from loopd.slack.blocks import label
from loopd.store.tables import Approval, Run
from loopd.store.words import Choice

REASON = "reason"

_AT_ONCE: dict[str, Choice] = {"approve": "approve", "done": "done", "again": "again", "abandon": "reject"}
_QUESTIONS = {
    "reject": ("Reject", "Why? Reasons that recur become lessons."),
    "revise": ("Request changes", "What should the worker change?"),
}


def click(engine: Engine, payload: Json) -> str:
    action, approval_id = payload["actions"][0]["action_id"], payload["actions"][0].get("value", "")
    if action not in _AT_ONCE | _QUESTIONS:
        raise Refused("loopd does not know that button.")
    voter = _voter(engine, approval_id, payload["user"]["id"], action)
    if action in _AT_ONCE:
        return decisions.decide(engine, approval_id, voter, _AT_ONCE[action]).message
    if refused := decisions.refusal(engine, approval_id, voter):
        _record_refusal(engine, approval_id, voter.slack, action, refused)
        raise Refused(refused)
    form = _form(action, {"approval": approval_id, "response_url": payload["response_url"]})
    connect(engine.config().settings).call("views_open", trigger_id=payload["trigger_id"], view=form)
    return ""


def submit(engine: Engine, payload: Json) -> str:
    view = payload["view"]
    choice, approval_id = view["callback_id"], origin(payload)["approval"]
    if choice not in _QUESTIONS:
        raise Refused("loopd does not know that form.")
    reason = view["state"]["values"][REASON][REASON].get("value") or ""
    if choice == "revise" and not reason.strip():
        raise Refused("Say what the worker should change.")
    voter = _voter(engine, approval_id, payload["user"]["id"], choice)
    return decisions.decide(engine, approval_id, voter, cast(Choice, choice), reason).message


def origin(payload: Json) -> Json:
    """A form comes back with no word of the message that it was opened from, save what it was given."""
    return dict(json.loads(payload["view"]["private_metadata"]))


def _voter(engine: Engine, approval_id: str, user: str, choice: str) -> Voter:
    with engine.db.read() as session:
        settings, approval = engine.config(session).settings, session.get(Approval, approval_id)
    if approval is None:
        raise Refused("This loopd has no such approval. Does another installation share its Slack app?")
    try:
        return people.voter(settings, user, approval.domains)
    except Refused as refusal:
        _record_refusal(engine, approval_id, user, choice, str(refusal))
        raise


def _record_refusal(engine: Engine, approval_id: str, user: str, choice: str, why: str) -> None:
    with engine.db.write() as session:
        run = session.get_one(Run, session.get_one(Approval, approval_id).run_id)
        person = engine.config(session).settings.person(slack=user)
        runs.record(session, run, "vote.refused", actor=person, approval=approval_id, choice=choice, why=why)


def _form(choice: str, carried: Json) -> Json:
    title, question = _QUESTIONS[choice]
    box = {"type": "plain_text_input", "action_id": REASON, "multiline": True, "max_length": 3000}
    field = {"type": "input", "block_id": REASON, "label": label(question), "element": box}
    return {
        "type": "modal",
        "callback_id": choice,
        "private_metadata": json.dumps(carried),
        "title": label(title),
        "submit": label(title),
        "blocks": [field | {"optional": choice == "reject"}],
    }
