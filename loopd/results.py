"""What is known of a proposal: its files, and what VERIFY made of them."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class FileSummary:
    path: str
    added: int
    removed: int
    opaque: str | None
    """Why its lines cannot be shown, such as binary."""


@dataclass(frozen=True)
class Hit:
    """One reason why a change touches a domain."""

    domain: str
    path: str
    """Empty if it is about the whole change."""
    line: int
    """0 if it is about the whole file."""
    reason: str
    """A rule quotes the policy's words, never the file's values."""
    removed: bool = False
    """The line is one of the old file's."""
    source: Literal["rule", "classifier", "reviewer", "checks"] = "rule"

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True)
class CheckResult:
    command: str
    passed: bool
    put_back: str = ""
    """A digest of the files with which, as the base had them, it ran once more."""
    needs_its_edits: bool = False
    """It passed, but not with those files as the base had them."""
    on_old_dependencies: bool = False
    """The proposal changes them, and `setup` could not install the new ones."""


OLD_DEPENDENCIES = "The checks saw the old dependencies, not those that this change asks for."


MeasurementOutcome = Literal["passed", "failed", "inconclusive", "skipped"]


@dataclass(frozen=True)
class Measurement:
    """What came of an `eval` check."""

    check: str
    suite: str
    outcome: MeasurementOutcome
    text: str
    evaluation: str = ""
    """Its id, if trials decided."""


@dataclass(frozen=True)
class Verdict:
    reviewer: str
    passed: bool
    summary: str
    asked: dict[str, str] = field(default_factory=dict)
    """The catalogue's questions that it answered, by their entries' names."""
    notes: list[str] = field(default_factory=list)
    """Remarks that need no fix."""
    domains: list[str] = field(default_factory=list)
    given: str = ""
    """A digest of the content and the prompt. Another proposal with the same gets this verdict."""


STDERR = "\n[standard error]\n"
"""Stands between a failed check's two streams, where both printed something."""


@dataclass(frozen=True)
class Objection:
    source: Literal[
        "catalogue", "check", "reviewer", "classifier", "ask", "dependencies", "fork", "eval", "unmeasured"
    ]
    name: str
    """The violation's key, the check's command, or the reviewer."""
    text: str
    is_secret: bool = False
    """Nobody can overrule it. Only an exception lets it through."""
    commit: str = ""
    """For a secret that only a pull request's history holds: the commit that added it."""
    fails_on_base: bool = False
    """For a check: it fails without the change too."""

    @property
    def is_for_a_person(self) -> bool:
        """Something went unanswered, which no attempt can mend."""
        return self.source in ("classifier", "ask", "dependencies", "fork", "unmeasured")


@dataclass(frozen=True)
class Reading:
    """What the classifier made of one part of a diff."""

    given: str
    """A digest of the classifier and of all that it was given."""
    hits: list[Hit] = field(default_factory=list)
    """Before any exception narrows them."""
    objections: list[str] = field(default_factory=list)
    failure: str = ""
    """Why there is no answer."""

    @staticmethod
    def from_json(hits: list[dict[str, Any]], **others: Any) -> "Reading":
        return Reading(hits=[Hit(**each) for each in hits], **others)
