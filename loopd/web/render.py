"""Templates, loaded when the first page is asked for. Whatever they are given stays text."""

from datetime import datetime
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from loopd.clock import now
from loopd.config import schedule
from loopd.engine.queries.options import from_anywhere
from loopd.engine.queries.steps import kinds_of_lines
from loopd.text import both_ends, clip, duration, inert, money, one_line, plural


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html").render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: inert(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"now": now, "explain": schedule.explain, "kinds_of_lines": kinds_of_lines}
    environment.filters |= {"clip": clip, "line": one_line, "plural": plural, "commas": "{:,}".format}
    environment.filters |= {"local": _local, "when": _when, "short": _short}
    environment.filters |= {"ends": both_ends, "duration": duration, "money": money}
    environment.filters |= {"pasteable": _pasteable, "in_words": _in_words}
    return environment


@pass_context
def _local(context: Context, moment: datetime | str) -> datetime:
    zone = ZoneInfo(context["request"].config.settings.timezone)
    return (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(zone)


@pass_context
def _when(context: Context, moment: datetime | str, clock: str = "%H:%M") -> Markup:
    """In loopd's time zone, with as much of the date as differs from today's."""
    local, today = _local(context, moment), _local(context, now()).date()
    day = "" if local.date() == today else "%-d %b, " if local.year == today.year else "%-d %b %Y, "
    tag = Markup('<time datetime="{0}" title="{0}">{1}</time>')
    return tag.format(local.isoformat(timespec="seconds"), local.strftime(day + clock))


@pass_context
def _pasteable(context: Context, command: str) -> str:
    if not (request := context.get("request")):
        return command
    return from_anywhere(command, request.engine.root)


def _in_words(value: object) -> str:
    """Any JSON value, without Python's brackets and quotes."""
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return f"{value:,}"
        case dict():
            return ", ".join(f"{key}: {_in_words(each)}" for key, each in value.items())
        case list():
            return ", ".join(map(_in_words, value))
    return "none" if value is None else str(value)


def _short(number: int) -> str:
    for size, unit in (10**9, "B"), (10**6, "M"), (10**3, "k"):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return str(number)
