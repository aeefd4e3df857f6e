"""Each version of the folder goes in the audit log, and people hear of what it loosens."""

import json
import re
from datetime import UTC, date, datetime
from typing import Any

from sqlmodel import Session

from loopd.audit import duties
from loopd.config.folder import Config
from loopd.config.loosening import compare
from loopd.engine.state import notices, snapshots
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store import audit, facts
from loopd.text import REDACTED, scrub

_MAY_HOLD_SECRETS = ("database", "headers")
_URL = re.compile(r"(?P<scheme>\w+://)(?:\S*@)?(?P<place>[^\s?]*)\S*")


def keep(session: Session, config: Config) -> dict[str, str]:
    """Store the settings, the policy and what each loop watches. Gives what the audit log says of them."""
    settings = config.settings.model_dump(mode="json", exclude_unset=True)
    return {
        "settings": snapshots.keep(session, json.dumps(_without_secrets(settings, config))),
        "policy": snapshots.keep(session, config.policy.text),
        "duties": snapshots.keep(session, duties.as_text(config)),
        "classifier": "off" if config.settings.classifier == "off" else "on",
    }


def _without_secrets(value: Any, config: Config) -> Any:
    if isinstance(value, str):
        return _masked(value, config)
    if isinstance(value, list):
        return [_without_secrets(each, config) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, each in value.items():
        kept[key] = REDACTED if key in _MAY_HOLD_SECRETS else _without_secrets(each, config)
    return kept


def _masked(text: str, config: Config) -> str:
    """A URL loses its account and its query, where keys are often put."""
    return mask_secrets(scrub(_URL.sub(r"\g<scheme>\g<place>", text)), config.policy)


def tell_what_loosened(session: Session, before: Config, after: Config, actor: str) -> None:
    lines = [_masked(each, before) for each in compare.loosened(before, after, _days_added(session, before))]
    title = "loopd's safeguards were loosened"
    if lines:
        notices.send(session, after, title, _bulleted(lines))
    if moved := compare.slack_moved(before, after):
        lines.append(moved)
        notices.send_last(session, before, title, _bulleted(lines))
    if lines:
        audit.record(session, "config.loosened", actor=actor, changes=lines)


def _days_added(session: Session, config: Config) -> dict[str, date]:
    days = {}
    for name, loop in config.loops.items():
        if loop.is_monitor and (added := facts.get(session, f"added:{name}")):
            days[name] = datetime.fromisoformat(added).astimezone(UTC).date()
    return days


def _bulleted(lines: list[str]) -> str:
    return "\n".join(f"• {each}" for each in lines)
