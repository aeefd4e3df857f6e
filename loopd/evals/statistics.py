"""Exact tests on counts of passes. The counts are small, so nothing is approximated."""

from collections import defaultdict
from collections.abc import Iterable
from math import comb, hypot, sqrt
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


def interval_of_difference(before: Rate, after: Rate) -> tuple[float, float]:
    """Newcombe's 95 % interval, for how far the rate rose."""
    low_before, high_before = interval(before)
    low_after, high_after = interval(after)
    rise = after.share - before.share
    below = hypot(after.share - low_after, high_before - before.share)
    above = hypot(high_after - after.share, before.share - low_before)
    return rise - below, rise + above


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
    """Fisher's two-sided p."""
    below, above = _tails(pairs)
    return min(1.0, 2 * below, 2 * above)


def chance_of_gain(pairs: Iterable[tuple[Rate, Rate]]) -> float:
    """Fisher's one-sided p, for the first of each pair doing better."""
    return min(1.0, _tails(pairs)[1])


def _tails(pairs: Iterable[tuple[Rate, Rate]]) -> tuple[float, float]:
    """Each pair is shuffled by itself, so an easy fixture favours neither side."""
    totals: dict[int, float] = {0: 1.0}
    seen = 0
    for one, other in pairs:
        splits, earlier, totals = _splits(one, other), totals, defaultdict(float)
        for total, likely in earlier.items():
            for count, chance in splits.items():
                totals[total + count] += likely * chance
        seen += one.passed
    below = sum(chance for total, chance in totals.items() if total <= seen)
    above = sum(chance for total, chance in totals.items() if total >= seen)
    return below, above


def chance_under(floor: float, now: Rate) -> float:
    """The chance of so few passes at a true rate of `floor`."""
    passed, trials = now
    return sum(comb(trials, n) * floor**n * (1 - floor) ** (trials - n) for n in range(passed + 1))
