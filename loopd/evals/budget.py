"""What the trials of one evaluation may spend between them."""

import math
from contextlib import suppress
from threading import Lock

from loopd.config.suite import Limits
from loopd.errors import Unavailable
from loopd.steps.task import NOTHING, Amount, Pay


class Budget:
    """The suite's own limits, within its caller's budget."""

    def __init__(self, limits: Limits, allowance: Amount, pay: Pay | None) -> None:
        self.unpriced: set[str] = set()
        self._own = Amount(limits.tokens or math.inf, limits.dollars)
        self._callers = allowance
        self._pay = pay
        self._owed = NOTHING
        self._lock = Lock()

    @property
    def left(self) -> Amount:
        tokens = min(self._own.tokens, self._callers.tokens)
        return Amount(tokens, min(self._own.dollars, self._callers.dollars))

    def pay(self, amount: Amount) -> Amount:
        with self._lock:
            self._own -= amount
            self._callers -= amount
            self._owed += amount
            with suppress(Unavailable):  # It is paid with the next.
                self.settle()
            return self.left

    def settle(self) -> None:
        """Tell the caller of all that it has not heard of."""
        if self._pay and self._owed != NOTHING:
            self._callers = self._pay(self._owed)
            self._owed = NOTHING

    @property
    def is_own_spent(self) -> bool:
        return self._own.dollars <= 0 or self._own.tokens <= 0

    def why_spent(self) -> str:
        """Empty while something is left."""
        if self._own.dollars <= 0:
            return "The suite's budget is spent. Raise limits.dollars."
        if self._own.tokens <= 0:
            return "The suite's tokens are spent. Raise limits.tokens."
        if self._callers.dollars <= 0 or self._callers.tokens <= 0:
            return "The loop's budget is spent. Raise its limits, or wait."
        return ""

    def warnings(self) -> list[str]:
        fix = "Give its price under prices in loopd.yaml."
        return [f"{model} has no known price, and was priced high. {fix}" for model in sorted(self.unpriced)]
