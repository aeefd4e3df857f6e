"""What one step's model calls have cost, and when they end the step."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic

from loopd.agents.prices import cost_of
from loopd.agents.reply import ReplyReader
from loopd.agents.usage import Usage
from loopd.config.settings import Price
from loopd.steps.proxy import failures
from loopd.steps.task import NOTHING, UNLIMITED, Amount, Halt, Pay

_BYTES_A_TOKEN = 4
_REFUSALS_IN_A_ROW = 3
"""A CLI may ask again for ever, and each time is paid for."""


@dataclass
class Meter:
    allowance: Amount = UNLIMITED
    prices: Mapping[str, Price] = field(default_factory=dict)
    spent: Amount = NOTHING
    unpriced: list[str] = field(default_factory=list)
    halt: Halt | None = None
    """Why the step must be killed now."""
    last_failure: Halt | None = None
    """What the last call's failure means, should the CLI give up on it."""
    refusal: str | None = None
    """The model's words, if its last reply was a refusal."""
    _paid: Amount = NOTHING
    _by_model: Counter[str] = field(default_factory=Counter)
    _has_answered: bool = False
    _refusals: int = 0
    _failing_since: float | None = None
    _unanswered_since: float | None = None

    @property
    def model(self) -> str | None:
        """The one that did the most work, since a CLI asks small models on the side."""
        latest_first = reversed(self._by_model)
        return max(latest_first, key=lambda name: self._by_model[name], default=None)

    @property
    def trouble(self) -> Halt | None:
        """The vendor's part, if it has one, in a step that ran out of time."""
        if _since(self._unanswered_since) > failures.PATIENCE:
            return Halt("outage", "The model's API took a call, and never answered it.")
        if self.last_failure and self.last_failure.outcome != "error":
            return self.last_failure
        return None

    def price(self, usage: Sequence[Usage], asked: str = "") -> Amount:
        """Also notes each model whose price is not known."""
        total = NOTHING
        for each in usage:
            cost = cost_of(each, self.prices, asked)
            name = each.model or asked or "unnamed"
            if not cost.is_known and name not in self.unpriced:
                self.unpriced.append(name)
            total += Amount(each.tokens, cost.dollars)
        return total

    def spend(self, amount: Amount, model: str = "") -> None:
        self.spent += amount
        if model:
            self._by_model[model] += int(amount.tokens)
        self._check_allowance()

    def settle(self, pay: Pay) -> None:
        """Pay for what is new from a budget that other steps share."""
        spent = self.spent  # Read once, since the proxy's thread may add to it.
        if spent != self._paid:
            self.allowance = spent + pay(spent - self._paid)
            self._paid = spent
            self._check_allowance()

    def asked(self) -> None:
        self._unanswered_since = self._unanswered_since or monotonic()

    def heard(self) -> None:
        self._unanswered_since = None

    def answered(self, refusal: str | None = None) -> None:
        self.refusal = refusal
        self.last_failure = None
        self._failing_since = None
        self._has_answered = True
        self._refusals = 0 if refusal is None else self._refusals + 1
        if self._refusals >= _REFUSALS_IN_A_ROW:
            self._stop(failures.of_refusal(refusal or ""))

    def failed(self, failure: failures.Failure) -> None:
        self.heard()
        self.last_failure = failure.halt
        self._failing_since = self._failing_since or monotonic()
        patience = failures.PATIENCE if self._has_answered else failures.PATIENCE_AT_START
        if not failure.may_pass or _since(self._failing_since) > patience:
            self._stop(failure.halt)

    def _check_allowance(self) -> None:
        spent = self.spent
        if spent.dollars > max(self.allowance.dollars, 0):
            left = max(self.allowance.dollars, 0)
            detail = f"The step spent ${spent.dollars:,.2f}, over the ${left:,.2f} left for it."
            if self.unpriced:
                names = ", ".join(self.unpriced)
                detail += f" {names} was priced high. Give its price under prices in loopd.yaml."
            self._stop(Halt("over-budget", detail))
        elif spent.tokens > self.allowance.tokens:
            left = max(self.allowance.tokens, 0)
            detail = f"The step used {spent.tokens:,.0f} tokens, over the {left:,.0f} left for it."
            self._stop(Halt("over-budget", detail))

    def _stop(self, halt: Halt) -> None:
        """The first reason stands."""
        if not self.halt:
            self.halt = halt


def _since(moment: float | None) -> timedelta:
    if moment is None:
        return timedelta()
    return timedelta(seconds=monotonic() - moment)


class MeteredCall:
    """One model call, charged to the meter as its reply passes."""

    def __init__(self, meter: Meter, asked: str, sent: int, is_stream: bool) -> None:
        self.reply = ReplyReader(asked)
        self._meter = meter
        self._asked = asked
        self._size = sent
        self._is_stream = is_stream
        self._charged = NOTHING
        self._unread = bytearray()

    def read(self, chunk: bytes) -> None:
        self._size += len(chunk)
        self._unread += chunk
        if self._is_stream and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            news = [self.reply.read(bytes(line)) for line in lines]
            if any(news):
                self._charge_up_to(self.reply.usage)

    def end(self) -> None:
        self.reply.read(bytes(self._unread))
        usage = self.reply.usage
        # A dropped reply, or a local model's, may give no count. It must not be free.
        if not usage and not self.reply.error:
            usage = [Usage(self.reply.model, input=self._size // _BYTES_A_TOKEN)]
        self._charge_up_to(usage)

    def _charge_up_to(self, usage: list[Usage]) -> None:
        if usage:
            total = self._meter.price(usage, self._asked)
            self._meter.spend(total - self._charged, self.reply.model)
            self._charged = total
