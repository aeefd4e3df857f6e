"""What every schema is built from, and how a schema's complaints become messages with lines."""

import os
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from loopd.config import yaml
from loopd.errors import ConfigError, Problem, choices
from loopd.text import one_line

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_SPAN = (
    r"(\d{1,7}(?:\.\d+)?) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?"
)
_WANTED = {
    "model_type": "Give it keys and values, indented beneath it.",
    "dict_type": "Give it keys and values, indented beneath it.",
    "list_type": "Write a list, such as [a, b].",
    "string_type": "It must be one piece of text. Put it in quotes if it holds ': ' or starts with [ or {.",
    "int_parsing": "Write a whole number, with no commas or units.",
    "float_parsing": "Write a number, with no commas, units or currency sign.",
    "missing": "This key is required. Add it.",
}


def invalid(message: str, *at: str | int) -> PydanticCustomError:
    """An error for a validator to raise, pointing at a key below the value that it checks."""
    return PydanticCustomError("located", "{message}", {"message": message, "at": at})


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise invalid(f"Unknown key. {choices(key, known)}", key)
        return data

    def exactly_one(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) != 1:
            has = f" It has {' and '.join(given)}." if given else ""
            raise ValueError(f"Give exactly one of: {', '.join(keys)}.{has}")


def seconds(value: Any) -> float:
    text = str(value).strip().lower()
    if not re.fullmatch(f"(?:{_SPAN}){{1,5}}", text):
        raise ValueError(f"'{one_line(text, 40)}' is not a length of time. Give a unit: 90s, 20m, 2h or 3d.")
    total = sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(_SPAN, text))
    if total > 3650 * _UNITS["d"]:
        raise ValueError("That is over ten years. Give a shorter time.")
    return total


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("Write a real date as year-month-day, such as 2027-06-30.") from None


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        zones = {spelling: zone for zone in available_timezones() for spelling in [zone.lower()]}
        near = [zone for low, zone in zones.items() if low.rpartition("/")[2] == name.lower().split("/")[-1]]
        raise ValueError(
            f"Unknown time zone. Use a name such as {min(near, default='Asia/Tokyo')}."
        ) from None


def matching(pattern: str, message: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.DOTALL):
            raise ValueError(f"'{one_line(value, 40)}' {message}")
        return value

    return AfterValidator(check)


class _OneOrMore:
    """Lets a single value stand for a list of one, in the editor's schema too."""

    def __get_pydantic_json_schema__(self, core: Any, handler: Any) -> Any:
        listed = handler(core)
        return {"anyOf": [listed, listed.get("items", {})]}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Many = Annotated[list[T], BeforeValidator(_listed), _OneOrMore()]
Seconds = Annotated[
    float,
    BeforeValidator(seconds),
    PlainSerializer(
        lambda value: f"{value / 86400:.8f}d" if value >= 1e7 else f"{value:.3f}s", when_used="json"
    ),
    WithJsonSchema({"type": "string", "examples": ["90s", "20m", "2h", "3d"]}),
]
Day = Annotated[date, BeforeValidator(_day)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Dollars = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Text = Annotated[str, matching(r"\s*\S.*", "is empty. Write something, or remove the key.")]
Name = Annotated[str, matching(r"[^\W_][\w.-]{0,99}", "is not a name. Use letters, digits, - and _.")]
Variable = Annotated[str, matching(r"[A-Za-z_]\w*", "is not a variable's name. Give the name, not a value.")]
Url = Annotated[str, matching(r"https?://[^\s/]+\S*", "is not a URL. Start it with https://.")]
Channel = Annotated[
    str, matching(r"[CGD][A-Z0-9]+|#?[^\sA-Z#@<>]+", "is not a channel. Use its id, such as C0123456.")
]
Zone = Annotated[str, AfterValidator(_zone)]


def validate(model: type[M], document: yaml.Document) -> M:
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        raise ConfigError(*(_explain(document, details) for details in error.errors()[:20])) from None


def path_from(root: Path, written: str) -> Path:
    """A path as a file gives it. A ~NAME that is nobody's stays as it is, where pathlib would raise."""
    return root / os.path.expanduser(written)  # noqa: PTH111


def load(model: type[M], path: Path, file: str) -> M:
    return validate(model, yaml.parse(yaml.read(path, file), file))


def _explain(document: yaml.Document, error: ErrorDetails) -> Problem:
    at: yaml.Location = ()
    for part in (*error["loc"], *error.get("ctx", {}).get("at", ())):
        # A single value that stood for a list has no index in the file.
        if part != "[key]" and (isinstance(part, str) or (*at, part) in document.lines):
            at = (*at, part)
    message = _WANTED.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    if error["type"] == "literal_error":
        message = f"'{one_line(str(error['input']), 40)}' is not allowed. Use {error['ctx']['expected']}."
    if not at and error["type"] == "model_type":
        message = "The file must hold keys and values, with a space after each colon."
    where = one_line(".".join(part for part in at if isinstance(part, str)), 120)
    return document.problem(at, f"{where}: {message}" if where else message)
