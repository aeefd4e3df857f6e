"""When a fixture has had enough trials, and what they show."""

from dataclasses import dataclass
from typing import NamedTuple

from loopd.evals.statistics import Rate, chance_of_fall, chance_under
from loopd.text import plural

MAX_TRIALS = 30
ALPHA = 0.05
LOOKS = 3
"""Testing after every trial raises false alarms by less than this factor. A test checks it."""
LARGE_FALL = 0.3
WORST_FIRST = ("regressed", "unsound", "inconclusive", "undecided", "passed", "proved", "measured")


class Verdict(NamedTuple):
    word: str
    why: str


@dataclass(frozen=True)
class Gate:
    fixtures: int
    """How many results are judged together."""
    floor: float | None = None
    trials: int = MAX_TRIALS

    @property
    def alpha(self) -> float:
        return ALPHA / (LOOKS * self.fixtures)

    def judge(self, baseline: Rate, now: Rate, errors: int = 0) -> Verdict | None:
        """None while another trial is needed.

        A worse agent may hang or crash instead of failing. So errors never make a regression, but a
        result is green only if it would be with each of them a failure.
        """
        at_worst = Rate(now.passed, now.trials + errors)
        counts = f"{now} passed, against {baseline} in the baseline"
        if (chance := chance_of_fall(baseline, now)) <= self.alpha:
            return Verdict("regressed", f"{counts}: more than chance (p = {chance:.2g}).")
        if self.floor and self._is_under(self.floor, now):
            return Verdict("regressed", f"{now} passed, which is under min_pass_rate ({self.floor:g}).")
        if _likelihood_of_fall(baseline, at_worst) <= ALPHA and at_worst.share >= (self.floor or 0):
            return Verdict("passed", f"{counts}: a large fall is ruled out.")
        if now.trials < self.trials:
            return None
        if chance_of_fall(baseline, at_worst) <= self.alpha or at_worst.share < (self.floor or 0):
            return Verdict("inconclusive", f"{counts}, but {plural(errors, 'error')} may hide a regression.")
        if fix := self._too_few_for_a_fall(baseline, at_worst):
            return Verdict("inconclusive", f"{counts}: a large fall, on too few trials to be sure. {fix}")
        return Verdict("undecided", f"{counts}: too close to tell.")

    def can_fail(self, baseline: Rate) -> bool:
        return bool(self.floor) or chance_of_fall(baseline, Rate(0, self.trials)) <= self.alpha

    def _too_few_for_a_fall(self, baseline: Rate, now: Rate) -> str:
        """What to do about it. A test that was denied its trials must not turn a large fall green."""
        if round(baseline.share - now.share, 9) < LARGE_FALL:
            return ""
        if self.trials < MAX_TRIALS:
            return "Run it without --trials."
        if baseline.trials < MAX_TRIALS:
            return f"Save a baseline of {MAX_TRIALS} trials, with the old rules."
        return ""

    def _is_under(self, floor: float, now: Rate) -> bool:
        at_best = (now.passed + self.trials - now.trials) / self.trials
        return at_best < floor or chance_under(floor, now) <= self.alpha


def are_too_many_errors(errors: int, trials: int, wanted: int = MAX_TRIALS) -> bool:
    """Errors need not strike at random, so a result with many of them says little."""
    return errors >= min(3, wanted) and errors * 4 > trials


def _likelihood_of_fall(baseline: Rate, now: Rate) -> float:
    usual = (baseline.passed + 1) / (baseline.trials + 2)
    fallen = max(usual - LARGE_FALL, usual / 4)
    return (fallen / usual) ** now.passed * ((1 - fallen) / (1 - usual)) ** (now.trials - now.passed)
