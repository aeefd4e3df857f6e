"""Named values."""

from typing import Any

from sqlmodel import Session

from loopd.store.tables import Fact


def get(session: Session, name: str, default: Any = None) -> Any:
    fact = session.get(Fact, name)
    return default if fact is None or fact.value is None else fact.value


def put(session: Session, name: str, value: Any) -> None:
    session.merge(Fact(name=name, value=value))
