"""Exact tests on counts of passes. The counts are small, so nothing is approximated."""

from collections import defaultdict
from collections.abc import Iterable
from math import comb, sqrt
from typing import NamedTuple

_Z = 1.959964


class Rate(NamedTuple):
    passed: int
    trials: int

    @property
    def share(self) -> float:
        return self.passed / self.trials

    def __str__(self) -> str:
        return f"{self.passed}/{self.trials}"


def interval(rate: Rate) -> tuple[float, float]:
    """Wilson's 95 % interval."""
    passed, trials = rate
    if not trials:
        return 0.0, 1.0
    centre, total = passed + _Z**2 / 2, trials + _Z**2
    spread = _Z * sqrt(passed * (trials - passed) / trials + _Z**2 / 4)
    return round(max((centre - spread) / total, 0.0), 4), round((centre + spread) / total, 4)


def _splits(one: Rate, other: Rate) -> dict[int, float]:
    """The chance of each number of passes in `one`, if all the passes had fallen at random."""
    passes = one.passed + other.passed
    ways = comb(one.trials + other.trials, passes)
    counts = range(max(0, passes - other.trials), min(passes, one.trials) + 1)
    return {count: comb(one.trials, count) * comb(other.trials, passes - count) / ways for count in counts}


def chance_of_fall(before: Rate, now: Rate) -> float:
    """Fisher's one-sided p."""
    return sum(chance for count, chance in _splits(now, before).items() if count <= now.passed)


def chance_of_difference(pairs: Iterable[tuple[Rate, Rate]]) -> float:
    """Fisher's two-sided p. Each pair is shuffled by itself, so an easy fixture favours neither side."""
    totals: dict[int, float] = {0: 1.0}
    seen = 0
    for one, other in pairs:
        splits, earlier, totals = _splits(one, other), totals, defaultdict(float)
        for total, likely in earlier.items():
            for count, chance in splits.items():
                totals[total + count] += likely * chance
        seen += one.passed
    below = sum(chance for total, chance in totals.items() if total <= seen)
    return min(1.0, 2 * below, 2 * sum(chance for total, chance in totals.items() if total >= seen))


def chance_under(floor: float, now: Rate) -> float:
    """The chance of so few passes at a true rate of `floor`."""
    passed, trials = now
    return sum(comb(trials, n) * floor**n * (1 - floor) ** (trials - n) for n in range(passed + 1))
