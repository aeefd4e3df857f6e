"""What is wrong with Slack, for `status` and /healthz."""

import logging

from loopd.engine.context import Engine
from loopd.engine.state import nodes
from loopd.store import facts

log = logging.getLogger("loopd")

OUTBOX = "outbox"


def note(engine: Engine, part: str, cause: str) -> None:
    """`part` is the outbox or, for its tokens and its socket, a daemon. A daemon's trouble goes with it."""
    parts = {OUTBOX, part, *nodes.alive(engine)}

    def revised(known: dict[str, str]) -> dict[str, str]:
        return {name: text for name, text in (known | {part: cause}).items() if text and name in parts}

    with engine.db.read() as session:
        known = facts.get(session, "slack", {})
    if revised(known) != known:
        with engine.db.write() as session:
            facts.put(session, "slack", revised(facts.get(session, "slack", {})))
        if cause and cause not in known.values():
            log.warning("Slack: %s", cause)
