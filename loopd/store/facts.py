"""Named values."""

from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, select

from loopd.store.tables import Fact

_GET = select(Fact.value).where(Fact.name == bindparam("name"))


def get(session: Session, name: str, default: Any = None) -> Any:
    value = session.connection().execute(_GET, {"name": name}).scalar()
    return default if value is None else value


def put(session: Session, name: str, value: Any) -> None:
    session.merge(Fact(name=name, value=value))
    session.flush()
