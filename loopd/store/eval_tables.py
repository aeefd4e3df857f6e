"""What loopd remembers about evals."""

from datetime import datetime
from typing import Any

from sqlmodel import Field

from loopd.clock import now
from loopd.store.columns import Row, json_dict, new_id


class Evaluation(Row, table=True):
    """One running of a suite."""

    id: str = Field(default_factory=new_id, primary_key=True)
    suite: str = Field(index=True)
    started: datetime = Field(default_factory=now)
    ended: datetime | None = None
    verdict: str = ""
    report: dict[str, Any] = json_dict()
    mode: str = "gate"
    """measure, smoke, baseline, gate, prove, regrade, survey or compare."""
    partial: bool = False
    """It left out some of the suite, or was cut short."""
    run_id: str = ""
    """The run whose check it is."""
    given: str = ""
    """For a check: a digest of all that it compares."""
    edit: int = 0
    """For `require: better`: its number among the edits tried since a gain last landed."""
    resumes: str = ""
    """Until it is complete: a digest of the inputs with which it can be taken up again."""
    holder: str = ""
    """The process that is running it."""


class Trial(Row, table=True):
    """One go at one fixture, under one variant."""

    id: str = Field(default_factory=new_id, primary_key=True)
    evaluation_id: str = Field(index=True)
    variant: str
    fixture: str
    started: datetime = Field(default_factory=now, index=True)
    outcome: str = "error"
    """passed, failed or error."""
    detail: str = ""
    """The cause of an error."""
    checks: dict[str, str] = json_dict()
    """Why each check failed; empty where it passed."""
    tokens: int = 0
    cost: float | None = None
    model: str | None = None
    inputs: dict[str, Any] = json_dict()
    """What was under test: the agent, its version, the rule files' hashes, and the rest."""
    given: str = ""
    """For a check's trial that counts: a digest of its inputs and its checker."""
    record: dict[str, Any] = json_dict()
    transcript: str = ""
    diff: str = ""
    work: bytes | None = None
    """The changed files, for grading again. None if the worker did not finish, or changed too much."""
