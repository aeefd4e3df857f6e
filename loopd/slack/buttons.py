"""The one button under a message that is about no approval."""

from contextlib import suppress

from loopd.engine.context import Engine
from loopd.errors import LoopdError
from loopd.slack.api import Json, connect
from loopd.slack.blocks import label, paragraph, short


def single(words: str, action: str, value: str) -> Json:
    element = {"type": "button", "action_id": action, "value": value, "text": label(words)}
    return {"type": "actions", "elements": [element]}


def replace(engine: Engine, payload: Json, words: str) -> None:
    """If Slack fails now, the button stays, and the next click on it takes it away."""
    shown = payload["message"]
    blocks = [block for block in shown["blocks"] if block["type"] != "actions"]
    blocks.append(paragraph([[f"🔁 {short(words, 300)}"]]))
    with suppress(LoopdError):
        connect(engine.config().settings).call(
            "chat_update",
            channel=payload["container"]["channel_id"],
            ts=payload["container"]["message_ts"],
            text=shown["text"],
            blocks=blocks,
            parse="none",
        )
