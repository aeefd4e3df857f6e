"""Whether a proposal's rules do better or worse than the base's, and how many trials it takes to tell.

The trials are looked at only at the sizes below, and each look gets its share of the chance of a mistake.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Literal, NamedTuple

from loopd.config.eval_check import Requirement
from loopd.evals.gate import ALPHA, MAX_TRIALS, Gate, are_too_many_errors
from loopd.evals.statistics import Rate, chance_of_gain

Word = Literal["better", "no-worse", "no-gain", "worse", "inconclusive", "open"]
MIN_UNSEEN = 2
"""A gain on one fixture may be particular to it."""


class Look(NamedTuple):
    """Trials on each side."""

    in_all: int
    each_fixture: int
    gives_up_over: float
    """A lead that chance gives more often than this is not worth more trials."""


LOOKS_FOR_GAIN = (Look(12, 3, 0.5), Look(24, 6, 0.2), Look(60, 15, 0))
LOOKS_FOR_HARM = (6, 15, MAX_TRIALS)
"""Trials of each fixture on each side."""


class Pair(NamedTuple):
    """The outcomes of one fixture's trials, in the order of their starts."""

    base: Sequence[str]
    proposal: Sequence[str]


class Counts(NamedTuple):
    base: Rate
    proposal: Rate
    errors: int
    """The proposal's. A worse agent may hang or crash, so they count against it."""

    @property
    def at_worst(self) -> Rate:
        return Rate(self.proposal.passed, self.proposal.trials + self.errors)


@dataclass(frozen=True)
class Decision:
    word: Word
    wanted: list[int] = field(default_factory=list)
    """While it is open: how many trials each fixture needs on each side."""
    chance: float | None = None
    """Of so large a gain, from an edit that does nothing."""


def threshold(edit: int) -> float:
    """The largest p that shows a gain. Over any number of edits and their looks, these add up to ALPHA."""
    return ALPHA / (edit * (edit + 1) * len(LOOKS_FOR_GAIN))


def decide(pairs: Sequence[Pair], require: Requirement, edit: int) -> Decision:
    """`edit` counts, from 1, the edits that have been tried for a gain."""
    for outcomes in (side for pair in pairs for side in pair):
        errors = outcomes.count("error")
        if are_too_many_errors(errors, len(outcomes) - errors):
            return Decision("inconclusive")
    if require == "no-worse":
        return _harm(pairs)
    gain = _gain(pairs, edit)
    if gain.word != "better":
        return gain
    harm = _harm(pairs)
    return gain if harm.word == "no-worse" else harm


def _gain(pairs: Sequence[Pair], edit: int) -> Decision:
    """Of all the fixtures together."""
    chance = 1.0
    for look in LOOKS_FOR_GAIN:
        trials = max(ceil(look.in_all / len(pairs)), look.each_fixture)
        counted = [counts for pair in pairs if (counts := _first(pair, trials))]
        if len(counted) < len(pairs):
            return Decision("open", [trials] * len(pairs))
        chance = chance_of_gain((each.at_worst, each.base) for each in counted)
        if chance <= threshold(edit):
            return Decision("better", chance=chance)
        if chance > look.gives_up_over:
            break
    return Decision("no-gain", chance=chance)


def _harm(pairs: Sequence[Pair]) -> Decision:
    """To any one fixture: a lost rule often breaks only one, which the others would hide."""
    gate = Gate(len(pairs))
    decisions = [_harm_to(pair, gate) for pair in pairs]
    words = {each.word for each in decisions}
    if "worse" in words:
        return Decision("worse")
    if "open" in words:
        return Decision("open", [max(each.wanted, default=0) for each in decisions])
    if "inconclusive" in words:
        return Decision("inconclusive")
    return Decision("no-worse")


def _harm_to(pair: Pair, gate: Gate) -> Decision:
    for trials in LOOKS_FOR_HARM:
        counts = _first(pair, trials)
        if counts is None:
            return Decision("open", [trials])
        if counts.at_worst.share >= counts.base.share:
            break
        verdict = gate.judge(counts.base, counts.proposal, counts.errors)
        if verdict is None:
            continue
        if verdict.word == "regressed":
            return Decision("worse")
        if verdict.word == "inconclusive":
            return Decision("inconclusive")
        break
    return Decision("no-worse")


def _first(pair: Pair, trials: int) -> Counts | None:
    """None until both sides have so many."""
    base = up_to(pair.base, trials)
    proposal = up_to(pair.proposal, trials)
    counts = Counts(_rate(base), _rate(proposal), proposal.count("error"))
    return counts if counts.base.trials == counts.proposal.trials == trials else None


def up_to(outcomes: Sequence[str], trials: int) -> Sequence[str]:
    """The first so many that are no errors, with the errors among them."""
    graded = [index for index, outcome in enumerate(outcomes) if outcome != "error"]
    if not 0 < trials <= len(graded):
        return outcomes
    return outcomes[: graded[trials - 1] + 1]


def _rate(outcomes: Sequence[str]) -> Rate:
    return Rate(outcomes.count("passed"), len(outcomes) - outcomes.count("error"))
