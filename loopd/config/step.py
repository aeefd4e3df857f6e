"""A step and its sandbox, as loops and eval suites both write them."""

import posixpath
from collections.abc import Sized
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from loopd.config import prompt
from loopd.config.environment import Environment
from loopd.config.schema import Many, Model, Name, Seconds, Text, Variable, invalid, matching

AgentName = Literal["claude-code", "codex", "gemini", "opencode"]
SandboxKind = Literal["docker", "bubblewrap", "host"]
Host = Annotated[
    str, matching(r"(\*\.)?[\w.-]+(:\d+)?", "is not a host. Write its name alone, such as example.com.")
]
Prompt = Annotated[str, AfterValidator(prompt.checked)]
Memory = Annotated[str, matching(r"(?i)[1-9]\d* ?[mg](i?b)?", "is not a size. Write 512m or 4g.")]


def _in_folder(path: str) -> str:
    if path.startswith(("/", "~")) or ".." in path.split("/") or not path.isprintable():
        raise ValueError("Give a path inside the loopd folder, such as prompts/issue.md.")
    return posixpath.normpath(path)


class Agent(Model):
    agent: AgentName
    model: Text | None = None


class Step(Model):
    agent: AgentName | None = None
    """The coding agent to run."""
    run: Text | None = None
    """A shell command to run, in place of an agent."""
    model: Text | None = None
    """The agent's model. Default: the agent's own."""
    prompt: Prompt = ""
    """What to do. May use {{ finding.key }} and the finding's other fields."""
    prompt_file: Annotated[Text, AfterValidator(_in_folder)] | None = None
    """A file in the loopd folder, in place of `prompt`."""
    timeout: Annotated[Seconds, Field(gt=0)] | None = None
    """Default: limits.timeout."""
    tools: Many[Name] = []
    """Servers from `tools` in loopd.yaml that the agent may call."""
    fallback: Many[Agent] = []
    """Agents to use while the first has no quota left."""

    @model_validator(mode="after")
    def _agent_or_command(self) -> Self:
        self.exactly_one("agent", "run")
        for key in ("model", "fallback", "tools"):
            if self.run and getattr(self, key):
                raise invalid("Only an agent has this. Remove it, or use agent in place of run.", key)
        if self.prompt and self.prompt_file:
            raise invalid("This step has a prompt too. Keep one of them.", "prompt_file")
        return self

    def with_prompt(self, text: str) -> Self:
        return self.model_copy(update={"prompt": text, "prompt_file": None})

    def done_by(self, other: Agent) -> Self:
        return self.model_copy(update={"agent": other.agent, "model": other.model})

    @property
    def label(self) -> str:
        return self.agent or self.run or ""


class Service(Model):
    run: Text
    """The command that starts it. It may stay in the foreground, or exit 0."""
    ready: Text | None = None
    """A command that is tried until it passes. Omitted: nothing waits for the service."""
    timeout: Annotated[Seconds, Field(ge=0.1)] = 60
    """How long it may take to get ready."""


def _is_empty(value: Sized) -> bool:
    """Eval baselines hold a hash of the sandbox, which a key that is not used must not change."""
    return not value


class Sandbox(Model):
    kind: SandboxKind | None = None
    """Default: the kind in loopd.yaml, or docker."""
    image: Text = "loopd-agents"
    """The Docker image."""
    setup: Many[Text] = []
    """Commands that run first, on the base commit, with network."""
    network: Many[Host] = ["model"]
    """`model` (loopd's proxy only), a list of further hosts, or `open`."""
    env: Environment = []
    """NAME passes in that variable of loopd's, and no other comes in. NAME=value sets one."""
    setup_env: Many[Variable] = Field(default=[], exclude_if=_is_empty)
    """Further variables of loopd's, which only `setup` gets, and only on the base commit."""
    memory: Memory = "4g"
    services: dict[Name, Service] = Field(default={}, exclude_if=_is_empty)
    """Started in this order, inside each step's sandbox, and gone when the step ends."""

    def over(self, default: "Sandbox") -> "Sandbox":
        """This sandbox, with the keys that it leaves out taken from `default`."""
        return default.model_copy(update={key: getattr(self, key) for key in self.model_fields_set})


def _long_form(value: Any) -> Any:
    return {"kind": value} if isinstance(value, str) else value


SandboxField = Annotated[Sandbox, BeforeValidator(_long_form, json_schema_input_type=Sandbox | SandboxKind)]
