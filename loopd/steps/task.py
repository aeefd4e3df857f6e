"""What a step is given, and what it gives back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Any, Literal, NamedTuple, Self

from loopd.agents.record import Record
from loopd.config.policy import Policy
from loopd.config.settings import Settings
from loopd.config.step import Sandbox, Service, Step
from loopd.sandbox.launch import Watch

Outcome = Literal[
    "done",
    "timed-out",
    "over-budget",  # It spent more than `Task.allowance`, or than `Task.pay` had left.
    "out-of-quota",  # The vendor's usage or rate limit.
    "outage",  # The vendor or gateway is failing or unreachable, and may recover.
    "unavailable",  # The sandbox, Docker or the disk.
    "stopped",  # By `Task.stop`.
    "refused",  # By the model. `record.text` has its words.
    "error",  # What waiting cannot cure, such as a bad key or a missing CLI.
]


@dataclass(frozen=True)
class Amount:
    """What was spent, or may be."""

    tokens: float
    dollars: float

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.dollars + other.dollars)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens - other.tokens, self.dollars - other.dollars)


NOTHING = Amount(0, 0)
UNLIMITED = Amount(math.inf, math.inf)
Pay = Callable[[Amount], Amount]
"""Told of each new spending. Gives what is left, in a budget that others share."""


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
    blind: bool = False
    """For a classifier. It gets an empty folder in place of `tree`, none of `env`, and no tools."""
    answer_schema: dict[str, Any] | None = None
    """A JSON Schema for an agent's last word, which comes back, unvalidated, as `record.answer`."""
    may_ask: bool = False
    """Whether the step gets the file $LOOPD_QUESTION."""
    with_services: bool = True
    max_printed: int | None = None
    """How many bytes of what a command prints are kept, if not the usual number."""
    allowance: Amount = UNLIMITED
    """The step is killed once it has spent more. Each answer of `pay` replaces this."""
    pay: Pay | None = None
    """By the step's end it has been told of all, unless it raised `Unavailable` then."""
    stop: Event = field(default_factory=Event)
    """Set by another thread to kill the step."""
    watch: Watch | None = None
    """Told of what the step prints, as it does, and with no secret masked."""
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
    def shares_network(self) -> bool:
        """Whether its loopback is the machine's."""
        return self.is_online and self.sandbox.kind in ("host", "bubblewrap")

    @property
    def services(self) -> dict[str, Service]:
        """A step that only reads has no use for any."""
        if self.read_only or self.blind or not self.with_services:
            return {}
        return self.sandbox.services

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
    """A command that ran to its end is done, whatever its exit code. An agent that failed is not."""
    detail: str = ""
    """Why it is not done, and the fix."""
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    output: str = ""
    """What $LOOPD_OUTPUT holds at the end, whatever the outcome."""
    question: str = ""
    """What $LOOPD_QUESTION holds."""
    record: Record = field(default_factory=Record)
    retry_at: datetime | None = None
    """When to try again, if the vendor said."""
    truncated: bool = False
    """The middle of `stdout` was left out."""
    lacks_service: bool = False
    """An error because a service never got ready, which the tree's files may be the cause of."""

    @property
    def has_begun(self) -> bool:
        """Whether an agent got to work. On its own login, a CLI that is killed may report no tokens."""
        return bool(self.record.tokens or self.record.commands or self.record.files_modified)

    def ended_by(self, halt: Halt) -> Self:
        return replace(
            self,
            outcome=halt.outcome,
            detail=halt.detail,
            retry_at=halt.retry_at,
        )
