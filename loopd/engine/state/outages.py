"""One outage is one message in a channel, however many loops meet it.

The first to fail speaks for the rest. One that still fails when that one has recovered speaks for itself.
"""

from datetime import datetime, timedelta

from sqlmodel import Session

from loopd.clock import now
from loopd.config.folder import Config
from loopd.store import facts

SPEAKS_FOR = timedelta(hours=1)
"""Since it last failed. Its loop may have been paused, and would then never recover."""


def is_to_tell(session: Session, config: Config, loop: str, part: str, service: str, is_new: bool) -> bool:
    """That part of the loop has failed. `service` is the one that is down, if that is the cause."""
    name = f"{loop} {part}"
    silent = set(facts.get(session, "outage:silent", []))
    is_untold = is_new or name in silent
    channel = config.loops[loop].channel if loop in config.loops else None
    outage = f"{service} {channel or ''}"
    speaker = _speakers(session).get(outage)
    if is_untold and speaker not in (None, name):
        facts.put(session, "outage:silent", sorted(silent | {name}))
        return False
    if service and (is_untold or speaker == name):
        stored = facts.get(session, "outage:speakers", {})
        facts.put(session, "outage:speakers", stored | {outage: [name, now().isoformat()]})
    if name in silent:
        facts.put(session, "outage:silent", sorted(silent - {name}))
    return is_untold


def is_speaking(session: Session, loop: str, part: str) -> bool:
    return f"{loop} {part}" in _speakers(session).values()


def forget(session: Session, loop: str, part: str) -> bool:
    """It works again. False if people never heard that it did not."""
    name = f"{loop} {part}"
    speakers = facts.get(session, "outage:speakers", {})
    facts.put(session, "outage:speakers", {key: each for key, each in speakers.items() if each[0] != name})
    silent = facts.get(session, "outage:silent", [])
    facts.put(session, "outage:silent", [each for each in silent if each != name])
    return name not in silent


def _speakers(session: Session) -> dict[str, str]:
    """By service and channel."""
    speakers = {}
    for outage, (name, last_failed) in facts.get(session, "outage:speakers", {}).items():
        if abs(now() - datetime.fromisoformat(last_failed)) < SPEAKS_FOR:
            speakers[outage] = name
    return speakers
