"""What the proxy learns of one step's model calls, and when it ends the step."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from loopd import clock
from loopd.agents import vendors
from loopd.steps.task import Outcome
from loopd.text import one_line

# A CLI retries for minutes. That is worth waiting for only once the step has work to lose.
_TRIES_AT_START = 3
_PATIENCE = timedelta(minutes=2)


class Halt(NamedTuple):
    outcome: Outcome
    detail: str
    retry_at: datetime | None = None


@dataclass
class Meter:
    key_variable: str
    max_tokens: int | None = None
    tokens: int = 0
    halt: Halt | None = None
    """Why the step must be killed now."""
    trouble: Halt | None = None
    """What the last call's failure means, should the CLI give up on it."""
    _paid: int = 0
    _by_model: Counter[str | None] = field(default_factory=Counter)
    _failures: list[float] = field(default_factory=list)

    @property
    def model(self) -> str | None:
        """The one that did the most work, since a CLI asks small models on the side."""
        named = filter(None, reversed(self._by_model))
        return max(named, key=self._by_model.__getitem__, default=None)

    def spend(self, tokens: int, model: str | None = None) -> None:
        self.tokens += tokens
        self._by_model[model] += tokens
        if self.max_tokens is not None and self.tokens > self.max_tokens:
            detail = (
                f"The step used {self.tokens:,} tokens, over the {max(self.max_tokens, 0):,} left for it."
            )
            self.halt = self.halt or Halt("over-budget", f"{detail} Raise limits.tokens_per_day, or wait.")

    def settle(self, pay: Callable[[int], int]) -> None:
        if (total := self.tokens) > self._paid:
            self.max_tokens, self._paid = total + pay(total - self._paid), total
            self.spend(0)

    def answered(self) -> None:
        self.trouble = None
        self._failures.clear()

    def refused(self, status: int, headers: Mapping[str, str], body: str) -> None:
        said = f"HTTP {status}: {one_line(body, 300)}"
        reset = vendors.reset_time(body, headers)
        is_long = status == 429 and reset is not None and reset > clock.now() + _PATIENCE
        quota = Halt("out-of-quota", f"The model's usage limit is reached ({said}).", reset)
        if status == 402 or is_long or (status < 500 and vendors.is_usage_limit(body)):
            self.halt = self.halt or quota
        elif vendors.is_bad_key(status, body):
            detail = f"The model's API refused the key ({said}). Check {self.key_variable}."
            self.halt = self.halt or Halt("error", detail)
        elif status == 429:
            self.failed(quota)
        elif status >= 500:
            self.failed(Halt("error", f"The model's API keeps failing ({said}). Try again later."))

    def failed(self, meaning: Halt) -> None:
        """A failure that may pass."""
        self.trouble = meaning
        self._failures.append(time.monotonic())
        is_lasting = self._failures[-1] - self._failures[0] > _PATIENCE.total_seconds()
        if is_lasting or (not self.tokens and len(self._failures) >= _TRIES_AT_START):
            self.halt = self.halt or meaning
