"""evals/NAME.baseline.json: the pass rates that the gate holds a suite to."""

import json
import uuid
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from loopd.config import schema
from loopd.config.schema import Model
from loopd.evals.statistics import Rate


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
        return self.model_copy(
            update={"passed": old.passed + self.passed, "trials": old.trials + self.trials}
        )


class _File(Model):
    results: list[Entry]


Baseline = dict[tuple[str, str], Entry]


def file(suite: str) -> str:
    return f"evals/{suite}.baseline.json"


def read(root: Path, suite: str) -> Baseline:
    path = root / file(suite)
    entries = schema.load(_File, path, file(suite)).results if path.exists() else []
    return {(entry.variant, entry.fixture): entry for entry in entries}


def write(root: Path, suite: str, baseline: Baseline) -> None:
    data = _File(results=[baseline[key] for key in sorted(baseline)]).model_dump()
    partial = root / f"evals/.{uuid.uuid4().hex}"
    partial.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", "utf-8")
    partial.replace(root / file(suite))
