"""What a model call's failure means for its step."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from loopd import clock
from loopd.agents import vendors
from loopd.steps.task import Halt
from loopd.text import one_line

PATIENCE = timedelta(minutes=2)
"""How long a step waits for its vendor, once it has a session to lose."""
PATIENCE_AT_START = timedelta(seconds=20)
_RATE_WINDOW = timedelta(minutes=1)


class Failure(NamedTuple):
    halt: Halt
    """How the step ends, if this ends it."""
    may_pass: bool
    """Whether the CLI may get past it, by trying again or by doing without the call."""


def of_status(
    status: int,
    headers: Mapping[str, str],
    body: str,
    key_variable: str,
) -> Failure | None:
    """None for an error that is the CLI's own affair, such as a bad request."""
    said = f"HTTP {status}: {one_line(body, 300)}"
    reset = vendors.reset_time(body, headers)
    is_brief = not reset or reset <= clock.now() + PATIENCE
    if status == 402 or (status < 500 and vendors.is_usage_limit(body)):
        detail = f"The model's usage limit is reached ({said})."
        return Failure(Halt("out-of-quota", detail, reset), may_pass=False)
    if status == 429:
        detail = f"The model's rate or usage limit is reached ({said})."
        reset = reset or clock.now() + _RATE_WINDOW
        return Failure(Halt("out-of-quota", detail, reset), may_pass=is_brief)
    if vendors.is_bad_key(status, body):
        detail = f"The model's API refused the key ({said}). Check {key_variable}."
        return Failure(Halt("error", detail), may_pass=False)
    if status == 403:  # The key may be good for all but a small model that is asked on the side.
        detail = f"The key may not use this model ({said}). Check {key_variable}."
        return Failure(Halt("error", detail), may_pass=True)
    if status == 408 or status >= 500:
        detail = f"The model's API keeps failing ({said})."
        return Failure(Halt("outage", detail, reset), may_pass=is_brief)
    return None


def of_connection(origin: str, error: Exception) -> Failure:
    cause = f"The model at {origin} cannot be reached ({error})."
    fix = "If this lasts, check the network, and upstreams."
    return Failure(Halt("outage", f"{cause} {fix}"), may_pass=True)


def of_refusal(words: str) -> Halt:
    return Halt("refused", f"The model refused the task. {one_line(words, 600)}".strip())
