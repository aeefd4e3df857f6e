"""What the doctor finds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Problem(NamedTuple):
    agent: str
    """Empty for a problem of the sandbox, the settings or Slack."""
    file: str
    kind: str
    """Tells a file's problems apart, and stays the same while the problem does."""
    message: str
    repo: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.repo, self.file, self.agent, self.message]))


class Advice(NamedTuple):
    """Worth knowing, though nothing is shown to be dead. It is no agent's, so it is said once."""

    file: str
    message: str
    repo: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.repo, self.file, self.message]))


class Proof(NamedTuple):
    """What was seen when a CLI ran against the scripted model."""

    agent: str
    version: str | None
    sandbox: str | None
    guard: bool
    """Whether a forbidden command was blocked."""
    rules: list[str]
    """The files that reached the model."""
    repo: str = ""
    rules_only: bool = False
    """With no sandbox for them, the repository's settings and hooks were left out."""
    skills: tuple[str, ...] = ()
    """The SKILL.md files that the model was offered."""


class Sound(NamedTuple):
    """A service that was asked about its set-up, and had no fault."""

    service: Literal["slack", "forge"]
    name: str
    message: str


class LiveCall(NamedTuple):
    """What came of one call to a real service."""

    service: Literal["model", "slack", "forge"]
    name: str
    passed: bool
    message: str
    """What it answered, or the cause and the fix."""
    dollars: float | None = None


@dataclass
class Report:
    problems: list[Problem] = field(default_factory=list)
    proved: list[Proof] = field(default_factory=list)
    examined: dict[str, list[str]] = field(default_factory=dict)
    """The rule, skill and hook files, by agent."""
    advice: list[Advice] = field(default_factory=list)
    sound: list[Sound] = field(default_factory=list)
    live: list[LiveCall] = field(default_factory=list)

    def add_call(self, call: LiveCall) -> None:
        """A cause that is known already, such as a missing key, is not a second problem."""
        self.live.append(call)
        is_known = any(call.message in each.message for each in self.problems if each.kind != "live")
        if not (call.passed or is_known):
            self.problems.append(Problem("", "", "live", f"{call.name}: {call.message}"))

    def add(self, other: "Report", repo: str = "") -> None:
        problems = [each._replace(repo=repo) for each in other.problems]
        self.problems = list(dict.fromkeys(self.problems + problems))
        advice = [each._replace(repo=repo) for each in other.advice]
        self.advice = list(dict.fromkeys(self.advice + advice))
        self.proved += [each._replace(repo=repo) for each in other.proved]
        for agent, files in other.examined.items():
            self.examined[agent] = sorted({*self.examined.get(agent, []), *files})
