"""A run keeps the loop and the policy that it started under."""

from functools import lru_cache

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.store.tables import Run, Snapshot
from loopd.text import digest


def keep(session: Session, text: str) -> str:
    key = digest(text)
    if session.get(Snapshot, key) is None:
        session.add(Snapshot(hash=key, text=text))
    return key


def loop_of(session: Session, run: Run) -> Loop:
    return _loop(session.get_one(Snapshot, run.loop_hash).text)


def policies_of(session: Session, config: Config, run: Run) -> list[Policy]:
    """Today's policy and, if it differs, the run's own. A proposal must satisfy both."""
    if run.policy_hash == config.policy.hash:
        return [config.policy]
    return [config.policy, Policy.model_validate_json(session.get_one(Snapshot, run.policy_hash).text)]


@lru_cache(maxsize=256)
def _loop(text: str) -> Loop:
    return Loop.model_validate_json(text)
