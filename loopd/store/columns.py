"""Column types that the tables share."""

import secrets
from typing import Any

from sqlmodel import JSON, Field, SQLModel


class Row(SQLModel):
    # Rows are never validated, and building a validator for each table would slow every command.
    model_config = SQLModel.model_config | {"defer_build": True}


def new_id() -> str:
    """Short enough to type. It starts with a letter so that no spreadsheet takes it for a number."""
    return secrets.choice("abcdf") + secrets.token_hex(5)[1:]


def json_list() -> Any:
    """Edits in place are not saved: assign a new value."""
    return Field(default_factory=list, sa_type=JSON)


def json_dict() -> Any:
    return Field(default_factory=dict, sa_type=JSON)
