"""Column types that the tables share."""

import secrets
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from pydantic_core import PydanticUndefined
from sqlalchemy import Dialect, TypeDecorator
from sqlmodel import JSON, AutoString, Field, SQLModel


class Row(SQLModel):
    # Rows are never validated, and building a validator for each table would slow every command.
    model_config = SQLModel.model_config | {"defer_build": True}


def new_id() -> str:
    """Short enough to type. It starts with a letter so that no spreadsheet takes it for a number."""
    return secrets.choice("abcdf") + secrets.token_hex(5)[1:]


class _Records(TypeDecorator[list[Any]]):
    """A list of dataclasses, stored as JSON objects."""

    impl = JSON
    cache_ok = True

    def __init__(self, record: Callable[..., Any]) -> None:
        super().__init__()
        self.record = record

    def process_bind_param(self, value: list[Any] | None, dialect: Dialect) -> list[dict[str, Any]]:
        return [asdict(each) for each in value or []]

    def process_result_value(self, value: Any, dialect: Dialect) -> list[Any]:
        return [self.record(**each) for each in value or []]


def records(record: Callable[..., Any]) -> Any:
    """Edits in place are not saved: assign a new value."""
    return Field(default_factory=list, sa_type=_Records(record))


def word(default: Any = PydanticUndefined, *, index: bool = False) -> Any:
    """A column for one of the `Literal`s in `words`."""
    return Field(default=default, sa_type=AutoString, index=index)


def json_list() -> Any:
    """Edits in place are not saved: assign a new value."""
    return Field(default_factory=list, sa_type=JSON)


def json_dict() -> Any:
    return Field(default_factory=dict, sa_type=JSON)
