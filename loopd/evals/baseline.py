"""evals/NAME.baseline.json: the pass rates that the gate holds a suite to."""

import json
from collections.abc import Container
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from loopd.config.schema import Model, validate
from loopd.config.yaml import Document
from loopd.errors import ConfigError, Problem
from loopd.evals.statistics import Rate
from loopd.locks import locked


class Inputs(Model):
    """What a result depends on, beside its checker."""

    rules: dict[str, str]
    """A hash of each rule file, skill, and file that the variant adds."""
    files: str
    """A hash of all other files."""
    prompt: str
    agent: str
    model: str | None
    version: str | None
    sandbox: str

    @property
    def worker(self) -> str:
        return " ".join(filter(None, [self.agent, self.version, self.model]))

    def differences(self, other: "Inputs") -> list[str]:
        names = [name for name in Inputs.model_fields if getattr(self, name) != getattr(other, name)]
        return [name for name in names if "agent" not in names or name not in ("model", "version")]


class Entry(Model):
    variant: str
    fixture: str
    checker: str
    passed: Annotated[int, Field(ge=0)]
    trials: Annotated[int, Field(ge=1, le=100_000)]
    models: list[str]
    """As the vendor named them. An alias can come to mean another model."""
    inputs: Inputs

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.passed > self.trials:
            raise ValueError("More passed than were tried. Restore the file, or save a new baseline.")
        return self

    @property
    def rate(self) -> Rate:
        return Rate(self.passed, self.trials)

    def added_to(self, old: "Entry | None") -> "Entry":
        if not old or (old.checker, old.inputs, old.models) != (self.checker, self.inputs, self.models):
            return self
        total = Rate(old.passed + self.passed, old.trials + self.trials)
        return self.model_copy(update=total._asdict())


class _File(Model):
    results: list[Entry]


Key = tuple[str, str]
Baseline = dict[Key, Entry]


def file(suite: str) -> str:
    return f"evals/{suite}.baseline.json"


def read(root: Path, suite: str) -> Baseline:
    path = root / file(suite)
    try:
        data = json.loads(path.read_bytes()) if path.exists() else {"results": []}
    except (ValueError, RecursionError) as error:
        cause = "This is not JSON. Resolve any merge conflict, or delete the file and save a new baseline."
        raise ConfigError(Problem(file(suite), getattr(error, "lineno", 1), cause)) from None
    entries = validate(_File, Document(file(suite), data, {})).results
    return {(entry.variant, entry.fixture): entry for entry in entries}


def save(root: Path, suite: str, entries: list[Entry], gated: Container[Key], *, add: bool) -> None:
    """Entries that are still gated stay, unless new ones replace them."""
    if not entries:
        return
    with locked(root / "evals"):
        saved = {key: entry for key, entry in read(root, suite).items() if key in gated}
        for entry in entries:
            key = entry.variant, entry.fixture
            saved[key] = entry.added_to(saved.get(key) if add else None)
        partial = root / f"evals/.{suite}.partial"
        data = _File(results=[saved[key] for key in sorted(saved)]).model_dump()
        partial.write_text(json.dumps(data, indent=2) + "\n")
        partial.replace(root / file(suite))
