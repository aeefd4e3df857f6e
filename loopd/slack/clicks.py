"""Buttons, and the form that asks for a reason. Each gives the words that the person is answered with."""

import json

from loopd.engine.context import Engine
from loopd.engine.gate import decisions
from loopd.engine.gate.quorum import Voter
from loopd.engine.queries import options
from loopd.engine.state import runs
from loopd.errors import Refused
from loopd.slack import dismissing, people, resume, retry, sample
from loopd.slack.api import Json, connect
from loopd.slack.blocks import label
from loopd.store.tables import Approval, Run
from loopd.store.words import Choice

REASON = "reason"

_AT_ONCE: dict[str, Choice] = {"approve": "approve", "done": "done", "again": "again", "abandon": "reject"}
_WITH_A_REASON: dict[str, Choice] = {"reject": "reject", "revise": "revise"}


def click(engine: Engine, payload: Json) -> str:
    action = payload["actions"][0]["action_id"]
    if action == retry.ACTION:
        return retry.click(engine, payload)
    if action == resume.ACTION:
        return resume.click(engine, payload)
    if action == dismissing.ACTION:
        return dismissing.click(engine, payload)
    if action not in _AT_ONCE | _WITH_A_REASON:
        raise Refused("loopd does not know that button.")
    approval_id = payload["actions"][0].get("value", "")
    if approval_id == sample.ID:
        return sample.ANSWER
    approval = _approval(engine, approval_id)
    voter = _voter(engine, approval, payload["user"]["id"], action)
    if action in _AT_ONCE:
        directory = people.Directory(engine.config().settings)
        return decisions.decide(engine, approval.id, voter, _AT_ONCE[action], directory=directory).message
    if refused := decisions.refusal(engine, approval.id, voter):
        _record_refusal(engine, approval.id, voter.slack, action, refused)
        raise Refused(refused)
    carried = {"approval": approval.id, "response_url": payload["response_url"]}
    form = _form(options.chosen(approval.reason, action), carried)
    connect(engine.config().settings).call("views_open", trigger_id=payload["trigger_id"], view=form)
    return ""


def submit(engine: Engine, payload: Json) -> str:
    view = payload["view"]
    if view["callback_id"] == dismissing.ACTION:
        return dismissing.submit(engine, payload)
    choice = _WITH_A_REASON.get(view["callback_id"])
    if choice is None:
        raise Refused("loopd does not know that form.")
    approval = _approval(engine, origin(payload)["approval"])
    reason = view["state"]["values"][REASON][REASON].get("value") or ""
    if choice == "revise" and not reason.strip():
        if approval.reason == "question":
            raise Refused("Write your answer.")
        raise Refused("Say what the worker should change.")
    voter = _voter(engine, approval, payload["user"]["id"], choice)
    return decisions.decide(engine, approval.id, voter, choice, reason).message


def origin(payload: Json) -> Json:
    """A form comes back with no word of the message that it was opened from, save what it was given."""
    return dict(json.loads(payload["view"]["private_metadata"]))


def _approval(engine: Engine, approval_id: str) -> Approval:
    with engine.db.read() as session:
        approval = session.get(Approval, approval_id)
    if approval is None:
        raise Refused("This loopd has no such approval. Does another installation share its Slack app?")
    return approval


def _voter(engine: Engine, approval: Approval, user: str, choice: str) -> Voter:
    try:
        return people.voter(engine.config().settings, user, approval.domains)
    except Refused as refusal:
        _record_refusal(engine, approval.id, user, choice, str(refusal))
        raise


def _record_refusal(engine: Engine, approval_id: str, user: str, choice: str, why: str) -> None:
    with engine.db.write() as session:
        run = session.get_one(Run, session.get_one(Approval, approval_id).run_id)
        person = engine.config(session).settings.person(slack=user)
        runs.record(session, run, "vote.refused", actor=person, approval=approval_id, choice=choice, why=why)


def _form(option: options.Option, carried: Json) -> Json:
    box = {"type": "plain_text_input", "action_id": REASON, "multiline": True, "max_length": 3000}
    field = {"type": "input", "block_id": REASON, "label": label(option.prompt), "element": box}
    return {
        "type": "modal",
        "callback_id": option.action,
        "private_metadata": json.dumps(carried),
        "title": label(option.label),
        "submit": label(option.label),
        "blocks": [field | {"optional": option.action == "reject"}],
    }
