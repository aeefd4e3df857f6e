"""How much a violation or a finding matters, and how long one may stay open."""

from typing import Any, Literal, get_args

from loopd.config.schema import Model, Seconds, seconds

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""Worst first."""
UNRATED: Severity = "medium"

_DAY = 86400


def named(word: object) -> Severity | None:
    """The severity that another tool means by this word, if it is one of ours."""
    return next((each for each in SEVERITIES if each == str(word).lower()), None)


class Deadlines(Model):
    critical: Seconds = _DAY
    high: Seconds = 3 * _DAY
    medium: Seconds = 7 * _DAY
    low: Seconds = 30 * _DAY


def one_for_all(value: Any) -> Any:
    if isinstance(value, dict | Deadlines):
        return value
    seconds(value)  # so that a bad value is one error, and not four
    return dict.fromkeys(SEVERITIES, value)
