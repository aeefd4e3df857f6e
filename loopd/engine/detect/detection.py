"""What a detector gives back."""

import json
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from loopd.config.severity import UNRATED, Severity
from loopd.engine.state.findings import FIXED, Settlement

MAX_FINDINGS = 10_000
MAX_SIZE = 60_000
"""Of one finding as JSON, which has to fit in $LOOPD_FINDING."""


@dataclass(frozen=True)
class Found:
    key: str
    title: str = ""
    revision: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    asked_by: str = ""
    """The person whose request this is, if it is one."""
    severity: Severity = UNRATED
    rule: str = ""
    scanner_rule: str = ""
    is_gone: bool = False
    """It is a secret that only history holds."""
    former_key: str = ""
    """What an earlier release called it."""

    @property
    def fields(self) -> dict[str, Any]:
        """What a prompt may use."""
        return {**self.data, "key": self.key, "title": self.title or self.key, "revision": self.revision}

    @property
    def is_too_large(self) -> bool:
        return len(json.dumps(self.fields)) > MAX_SIZE


@dataclass
class Detection:
    """A detector that fails raises LoopdError instead, and so changes no finding."""

    found: list[Found] = field(default_factory=list)
    unknown: set[str] = field(default_factory=set)
    """Keys that stay as they are."""
    unknown_prefixes: tuple[str, ...] = ()
    reports_once: bool = False
    """It reads only what is new, so each finding stays open until a person settles it."""
    inconclusive: str = ""
    """Why finding nothing more does not mean clean."""
    evidence: dict[str, Any] = field(default_factory=dict)
    is_secret: Callable[[str], bool] = lambda key: False
    """Whether a key's finding stays open until a person settles it."""
    why_missing: Callable[[str], Settlement] = lambda key: FIXED
    """What it means that a key is not reported."""
    remember: dict[str, Any] = field(default_factory=dict)
    """Facts for the next tick, which are stored with the findings or not at all."""
    unrotated: int = 0
    """Open secrets that this tick did not see again."""

    def count(self, rule: str, *figures: str) -> None:
        """Add one to figures in the evidence for a rule."""
        evidence = self.evidence.get("rules", {}).get(rule, {})
        for figure in figures:
            evidence[figure] = evidence.get(figure, 0) + 1

    def is_unsure_of(self, key: str) -> bool:
        return self.reports_once or key in self.unknown or key.startswith(self.unknown_prefixes)
