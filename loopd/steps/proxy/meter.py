"""What one step's model calls have used, and when that ends the step."""

import time
from collections import Counter
from dataclasses import dataclass, field

from loopd.agents.vendors import Usage
from loopd.steps.proxy.failures import PATIENCE, Failure
from loopd.steps.task import NOTHING, UNLIMITED, Amount, Halt, Pay

# A CLI retries for minutes. That is worth waiting for only once the step has work to lose.
_TRIES_AT_START = 3
_BYTES_A_TOKEN = 4


@dataclass
class Meter:
    key_variable: str
    allowance: Amount = UNLIMITED
    tokens: int = 0
    dollars: float = 0
    halt: Halt | None = None
    """Why the step must be killed now."""
    last_failure: Halt | None = None
    """What the last call's failure means, should the CLI give up on it."""
    _paid: Amount = NOTHING
    _by_model: Counter[str] = field(default_factory=Counter)
    _failure_times: list[float] = field(default_factory=list)

    @property
    def model(self) -> str | None:
        """The one that did the most work, since a CLI asks small models on the side."""
        latest_first = reversed(self._by_model)
        return max(latest_first, key=lambda name: self._by_model[name], default=None)

    def spend(self, tokens: int, model: str | None = None) -> None:
        self.tokens += tokens
        if model:
            self._by_model[model] += tokens
        self._check_budget()

    def settle(self, pay: Pay) -> None:
        """Pay for new tokens from a budget that other steps share."""
        total = Amount(self.tokens, self.dollars)  # Read once, since the proxy's thread may add to it.
        if total != self._paid:
            left = pay(total - self._paid)
            self.allowance = total + left
            self._paid = total
            self._check_budget()

    def answered(self) -> None:
        self.last_failure = None
        self._failure_times.clear()

    def failed(self, failure: Failure) -> None:
        if not failure.may_pass:
            self._stop(failure.halt)
            return
        self.last_failure = failure.halt
        times = self._failure_times
        times.append(time.monotonic())
        is_lasting = times[-1] - times[0] > PATIENCE.total_seconds()
        never_started = not self.tokens and len(times) >= _TRIES_AT_START
        if is_lasting or never_started:
            self._stop(failure.halt)

    def _check_budget(self) -> None:
        if self.tokens <= self.allowance.tokens:
            return
        left = max(self.allowance.tokens, 0)
        cause = f"The step used {self.tokens:,} tokens, over the {left:,.0f} left for it."
        fix = "Raise limits.tokens_per_day, or wait."
        self._stop(Halt("over-budget", f"{cause} {fix}"))

    def _stop(self, halt: Halt) -> None:
        """The first reason stands."""
        if not self.halt:
            self.halt = halt


@dataclass
class MeteredCall:
    """One model call, charged to the meter as its reply passes."""

    meter: Meter
    size: int
    """The bytes sent and received so far."""
    is_stream: bool
    is_free: bool
    """Whether the vendor charges nothing for a call of this kind."""
    _usage: Usage = field(default_factory=Usage)
    _charged: int = 0
    _unread: bytes = b""

    def read(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._unread += chunk
        if self.is_stream and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._usage.read(line)
            self._charge_up_to(self._usage.tokens)

    def end(self) -> None:
        self._usage.read(self._unread)
        tokens = self._usage.tokens
        # A dropped reply, or a local model's, may give no count. It must not be free.
        if not tokens and not self.is_free:
            tokens = self.size // _BYTES_A_TOKEN
        self._charge_up_to(tokens)

    def _charge_up_to(self, tokens: int) -> None:
        self.meter.spend(tokens - self._charged, self._usage.model)
        self._charged = tokens
