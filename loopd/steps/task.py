"""What a step is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Any, Literal, NamedTuple, Self

from loopd.agents.record import Record
from loopd.config.policy import Policy
from loopd.config.settings import Settings
from loopd.config.step import Sandbox, Step

Outcome = Literal["done", "out-of-quota", "over-budget", "timed-out", "error"]


@dataclass(frozen=True)
class Task:
    step: Step
    """Its `prompt` and `fallback` are the caller's business."""
    tree: Path
    """The working directory: the only files that the step may change, with `handoff`."""
    sandbox: Sandbox
    settings: Settings
    policy: Policy
    """For the guard."""
    timeout: float
    prompt: str = ""
    """An agent's instructions, and the file $LOOPD_PROMPT."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables to set, beside those that `sandbox.env` names."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Text to put in files outside the tree, by the variable that will hold each file's path."""
    output: str = ""
    """What $LOOPD_OUTPUT holds at the start."""
    handoff: Path | None = None
    """A folder that is $LOOPD_HANDOFF."""
    read_only: bool = False
    """For an agent that reviews."""
    answer_schema: dict[str, Any] | None = None
    """A JSON Schema for an agent's last word, which comes back, unvalidated, as `record.answer`."""
    max_tokens: int | None = None
    pay: Callable[[int], int] | None = None
    """Told of tokens as they are spent. Gives how many are left, in a budget that other steps share."""
    stop: Event = field(default_factory=Event)
    """Set by another thread to kill the step. Its outcome is then an error."""
    key: str | None = None
    """A key for the proxy to send in place of the real one, as to the scripted model."""

    @property
    def is_sealed(self) -> bool:
        """Whether a sandbox keeps the step from the host's files."""
        return self.sandbox.kind != "host"

    @property
    def is_online(self) -> bool:
        """Whether the step may reach any host."""
        return not self.is_sealed or "open" in self.sandbox.network

    @property
    def listed_hosts(self) -> list[str]:
        """The hosts that the step can reach only through its proxy."""
        if self.is_online:
            return []
        return [host for host in self.sandbox.network if host != "model"]


class Halt(NamedTuple):
    """Why a step is not done."""

    outcome: Outcome
    detail: str
    retry_at: datetime | None = None


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    """A command that ran to its end is done, whatever its exit code. An agent that failed is an error."""
    detail: str = ""
    """Why it is not done, and the fix."""
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    output: str = ""
    """What $LOOPD_OUTPUT holds at the end."""
    record: Record = field(default_factory=Record)
    retry_at: datetime | None = None
    """When the quota comes back, if the vendor said."""
    truncated: bool = False
    """The middle of `stdout` was left out."""

    def ended_by(self, halt: Halt) -> Self:
        return replace(
            self,
            outcome=halt.outcome,
            detail=halt.detail,
            retry_at=halt.retry_at,
        )
