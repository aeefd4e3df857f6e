"""What an agent did, in the same terms for every CLI."""

from dataclasses import dataclass, field
from typing import Any, Literal

from loopd.agents.usage import Usage

ToolKind = Literal[
    "shell",
    "file_read",
    "file_write",
    "file_edit",
    "web_fetch",
    "web_search",
    "glob",
    "grep",
    "list_dir",
    "agent_task",
    "unknown",
]


@dataclass
class ToolCall:
    """To one of the step's `tools`, as the proxy saw it."""

    server: str
    tool: str
    arguments: str
    """As JSON."""
    outcome: Literal["done", "failed", "unanswered", "refused"]


@dataclass
class Record:
    commands: list[str] = field(default_factory=list)
    """Shell commands that ran, in order."""
    denied: list[str] = field(default_factory=list)
    """Shell commands that the guard blocked."""
    tool_calls: list[ToolCall] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    text: str = ""
    """The agent's last message."""
    answer: Any = None
    tokens: int = 0
    cost: float | None = None
    """In US dollars. None for a step that called no model."""
    unpriced: list[str] = field(default_factory=list)
    """Models with no known price, which were priced high."""
    model: str | None = None
    version: str | None = None
    exit_codes: list[int | None] = field(default_factory=list)
    """One for each of `commands`; None where the CLI does not say."""
    tools: dict[ToolKind, int] = field(default_factory=dict)
    """How often each kind of tool was called."""
    files_read: list[str] = field(default_factory=list)
    files_modified: list[str] = field(default_factory=list)
    """By the agent's own tools. What its shell changed shows only in the diff."""
    urls: list[str] = field(default_factory=list)
    turns: int = 0
    thoughts: int = 0
    errors: list[str] = field(default_factory=list)
    """What the CLI reported as its failure."""
    is_refused: bool = False
    """Whether the model's last reply was a refusal."""
    usage: list[Usage] = field(default_factory=list)
    """As the CLI reports it. Emptied once the step is priced."""

    def note(self, kind: ToolKind, target: str = "", ran: bool = True, exit_code: int | None = None) -> None:
        """Count a tool call. `target` is its command, file or URL."""
        self.tools[kind] = self.tools.get(kind, 0) + 1
        if not (ran and target):
            return
        if kind == "shell":
            self.commands.append(target)
            self.exit_codes.append(exit_code)
        lists = {"file_read": self.files_read, "web_fetch": self.urls}
        lists |= dict.fromkeys(("file_write", "file_edit"), self.files_modified)
        if kind in lists and target not in lists[kind]:
            lists[kind].append(target)
