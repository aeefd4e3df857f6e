"""What a detector gives back."""

import json
from dataclasses import dataclass, field
from typing import Any

MAX_FINDINGS = 10_000
MAX_SIZE = 60_000
"""Of one finding as JSON, which has to fit in $LOOPD_FINDING."""


@dataclass(frozen=True)
class Found:
    key: str
    title: str = ""
    revision: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    asked_by: str = ""
    """The person whose request this is, if it is one."""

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
    inconclusive: str = ""
    """Why finding nothing more does not mean clean."""
    evidence: dict[str, Any] = field(default_factory=dict)

    def is_unsure_of(self, key: str) -> bool:
        return key in self.unknown or key.startswith(self.unknown_prefixes)
