"""`env`: the variables that a step or a host command gets.

An entry is NAME, for loopd's own variable, or NAME=value.
"""

import os
import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from loopd.errors import LoopdError


def _entries(value: Any) -> list[Any]:
    """Also from {NAME: value}, alone or in the list."""
    entries = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            entries += [_entry(name, text) for name, text in item.items()]
        else:
            entries.append(item)
    return entries


def _entry(name: str, text: Any) -> str:
    if text is None:
        return name
    if not isinstance(text, str):
        raise ValueError(f"The value of {name} must be one piece of text. Put it in quotes.")
    return f"{name}={text}"


def _checked(entries: list[str]) -> list[str]:
    for entry in entries:
        # The entry is not quoted, since it may be a secret that was pasted in.
        if not re.fullmatch(r"[A-Za-z_]\w*(=[^\0]*)?", entry):
            raise ValueError("This is not a variable's name. Write NAME, or NAME=value.")
    for name in literals(entries):
        if name in ("PATH", "HOME", "TMPDIR") or name.startswith("LOOPD_"):
            raise ValueError(f"{name} cannot be given a value here. Set it in the command that needs it.")
    return entries


_Written = str | dict[str, str | float | bool | None]
Environment = Annotated[
    list[str],
    BeforeValidator(_entries, json_schema_input_type=_Written | list[_Written]),
    AfterValidator(_checked),
]


def passed(entries: Iterable[str]) -> list[str]:
    """The names of loopd's own variables."""
    return [entry for entry in entries if "=" not in entry]


def literals(entries: Iterable[str]) -> dict[str, str]:
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def require(entries: Iterable[str], key: str) -> None:
    for name in passed(entries):
        if name not in os.environ:
            raise LoopdError(f"{key} names {name}, which is not set. Set it in loopd's environment.")


def values(entries: list[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in passed(entries)} | literals(entries)
