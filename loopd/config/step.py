"""A step and its sandbox, as loops and eval suites both write them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from loopd.config import prompt
from loopd.config.schema import Many, Model, Text, Variable, invalid, matching

AgentName = Literal["claude-code", "codex", "gemini", "opencode"]
SandboxKind = Literal["docker", "bubblewrap", "host"]
Host = Annotated[
    str, matching(r"(\*\.)?[\w.-]+(:\d+)?", "is not a host. Write its name alone, such as example.com.")
]
Prompt = Annotated[str, AfterValidator(prompt.checked)]
Memory = Annotated[str, matching(r"(?i)[1-9]\d* ?[mg](i?b)?", "is not a size. Write 512m or 4g.")]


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
    fallback: Many[Agent] = []
    """Agents to use while the first has no quota left."""

    @model_validator(mode="after")
    def _agent_or_command(self) -> Self:
        self.exactly_one("agent", "run")
        for key in ("model", "fallback"):
            if self.run and getattr(self, key):
                raise invalid("Only an agent has this. Remove it, or use agent in place of run.", key)
        return self

    @property
    def label(self) -> str:
        return self.agent or self.run or ""


class Sandbox(Model):
    kind: SandboxKind | None = None
    """Default: the kind in loopd.yaml, or docker."""
    image: Text = "loopd-agents"
    """The Docker image."""
    setup: Many[Text] = []
    """Commands that run first, on the base commit, with network."""
    network: Many[Host] = ["model"]
    """`model` (loopd's proxy only), a list of further hosts, or `open`."""
    env: Many[Variable] = []
    """The only variables of loopd's environment that are passed in."""
    memory: Memory = "4g"

    def over(self, default: "Sandbox") -> "Sandbox":
        """This sandbox, with the keys that it leaves out taken from `default`."""
        return default.model_copy(update={key: getattr(self, key) for key in self.model_fields_set})


def _long_form(value: Any) -> Any:
    return {"kind": value} if isinstance(value, str) else value


SandboxField = Annotated[Sandbox, BeforeValidator(_long_form, json_schema_input_type=Sandbox | SandboxKind)]
