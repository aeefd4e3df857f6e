"""The Resume button, under a message about a loop that has paused itself."""

from loopd.engine import control
from loopd.engine.context import Engine
from loopd.errors import Refused
from loopd.slack import buttons, command
from loopd.slack.api import Json
from loopd.store.tables import LoopState, Notice

ACTION = "resume"


def button(notice: Notice) -> Json:
    return buttons.single("Resume", ACTION, notice.loop)


def click(engine: Engine, payload: Json) -> str:
    """An old button never lifts a pause that a person has set since."""
    loop = payload["actions"][0]["value"]
    person = command.approver(engine, payload["user"]["id"], "resume loops")
    with engine.db.read() as session:
        state = session.get(LoopState, loop)
    if not (state and state.paused_why):
        settled = "A person has resumed or paused it since."
        buttons.replace(engine, payload, settled)
        raise Refused(f"{settled} Nothing was changed.")
    said = control.set_paused(engine, loop, False, person)
    buttons.replace(engine, payload, f"Resumed by {person}.")
    return said
