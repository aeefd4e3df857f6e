"""What an agent did, in the same terms for every CLI."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Record:
    commands: list[str] = field(default_factory=list)
    """Shell commands that ran, in order."""
    denied: list[str] = field(default_factory=list)
    """Shell commands that the guard blocked."""
    skills: list[str] = field(default_factory=list)
    text: str = ""
    """The agent's last message."""
    answer: Any = None
    tokens: int = 0
    cost: float | None = None
    """In US dollars; None where it is unknown."""
    model: str | None = None
    version: str | None = None
