"""What a model call's failure means for its step."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from loopd import clock
from loopd.agents import vendors
from loopd.steps.task import Halt
from loopd.text import one_line

PATIENCE = timedelta(minutes=2)
"""How long a step waits for its vendor."""


class Failure(NamedTuple):
    halt: Halt
    """How the step ends, if this ends it."""
    may_pass: bool
    """Whether the CLI's own retries are worth waiting for."""


def of_refusal(
    status: int,
    headers: Mapping[str, str],
    body: str,
    key_variable: str,
) -> Failure | None:
    """None for a refusal that is the CLI's own affair, such as a bad request."""
    said = f"HTTP {status}: {one_line(body, 300)}"
    reset = vendors.reset_time(body, headers)
    quota = Halt("out-of-quota", f"The model's usage limit is reached ({said}).", reset)
    if status == 402 or (status < 500 and vendors.is_usage_limit(body)):
        return Failure(quota, may_pass=False)
    if status == 429 and reset and reset > clock.now() + PATIENCE:
        return Failure(quota, may_pass=False)
    if vendors.is_bad_key(status, body):
        detail = f"The model's API refused the key ({said}). Check {key_variable}."
        return Failure(Halt("error", detail), may_pass=False)
    if status == 429:
        return Failure(quota, may_pass=True)
    if status >= 500:
        detail = f"The model's API keeps failing ({said}). Try again later."
        return Failure(Halt("outage", detail, reset), may_pass=True)
    return None


def of_connection(origin: str, error: Exception) -> Failure:
    cause = f"The model at {origin} cannot be reached ({error})."
    fix = "Check the network, and upstreams."
    return Failure(Halt("outage", f"{cause} {fix}"), may_pass=True)
