"""A run keeps the loop and the policy that it started under."""

from functools import lru_cache

from sqlalchemy import bindparam
from sqlmodel import Session, select

from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.store.tables import Run, Snapshot
from loopd.text import digest

_HAS = select(Snapshot.hash).where(Snapshot.hash == bindparam("hash"))
_TEXT = select(Snapshot.text).where(Snapshot.hash == bindparam("hash"))


def keep(session: Session, text: str) -> str:
    """Gives the hash that it is kept under."""
    key = digest(text)
    if session.connection().execute(_HAS, {"hash": key}).first() is None:
        session.add(Snapshot(hash=key, text=text))
        session.flush()
    return key


def keep_loop(session: Session, loop: Loop) -> str:
    return keep(session, loop.model_dump_json(exclude_unset=True))


def loop_of(session: Session, run: Run) -> Loop:
    return _loop(_text(session, run.loop_hash))


def policies_of(session: Session, config: Config, run: Run) -> list[Policy]:
    """Today's policy and, if it differs, the run's own. A proposal must satisfy both."""
    if run.policy_hash == config.policy.hash:
        return [config.policy]
    return [config.policy, Policy.model_validate_json(_text(session, run.policy_hash))]


def _text(session: Session, key: str) -> str:
    return session.connection().execute(_TEXT, {"hash": key}).scalar_one()


@lru_cache(maxsize=256)
def _loop(text: str) -> Loop:
    return Loop.model_validate_json(text)
