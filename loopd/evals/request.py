"""What a person, or the daemon, asks of a suite."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from loopd.config.fixture import Fixture
from loopd.config.suite import Loaded
from loopd.errors import LoopdError, choices
from loopd.evals.gate import MAX_TRIALS
from loopd.steps.task import UNLIMITED, Amount, Pay

Mode = Literal["measure", "smoke", "baseline", "gate", "prove", "survey", "compare"]
"""A loop's detector surveys a suite under a repository's rules, and its check compares two sets of them."""


@dataclass(frozen=True)
class Request:
    mode: Mode = "measure"
    trials: int | None = None
    variants: Collection[str] = ()
    fixtures: Collection[str] = ()
    regrade: bool = False
    resume: bool = True
    allowance: Amount = UNLIMITED
    """What the caller's budget has left. The suite's own limits apply too."""
    pay: Pay | None = None
    """Told of spending as it happens, from the trials' threads, one at a time."""
    progress: Callable[[int, int], None] = lambda done, most: None

    def trials_of(self, loaded: Loaded) -> int:
        usual = {"measure": loaded.suite.trials, "survey": loaded.suite.trials, "smoke": 1, "prove": 1}
        return self.trials or usual.get(self.mode, MAX_TRIALS)

    def chosen(self, loaded: Loaded) -> list[tuple[str, Fixture]]:
        gated = self.mode in ("baseline", "gate")
        known = [name for name, variant in loaded.suite.variants.items() if variant.gate or not gated]
        if not (variants := _among(self.variants, known, "variant")):
            raise LoopdError(f"Every variant of {loaded.name} has gate: false. Remove it from one.")
        if self.mode == "prove":
            variants = variants[:1]
        fixtures = {fixture.name: fixture for fixture in loaded.fixtures}
        names = _among(self.fixtures, fixtures, "fixture")[: 1 if self.mode == "smoke" else None]
        return [(variant, fixtures[name]) for name in names for variant in variants]


def _among(asked: Collection[str], known: Collection[str], noun: str) -> list[str]:
    if unknown := sorted({*asked} - {*known}):
        raise LoopdError(f"This run has no {noun} named {unknown[0]}. {choices(unknown[0], known)}")
    return [name for name in known if name in asked or not asked]
