"""`classifier`, in loopd.yaml and in a loop."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from loopd.config.schema import Many, Model, Text, invalid
from loopd.config.step import Agent, AgentName, Step


class Classifier(Model):
    agent: AgentName | None = None
    """The agent that reads each proposal's diff, with no tools."""
    run: Text | None = None
    """A command that reads $LOOPD_DIFF, in place of an agent."""
    model: Text | None = None
    fallback: Many[Agent] = []
    """Agents to use while the first has no quota left."""

    @model_validator(mode="after")
    def _agent_or_command(self) -> Self:
        self.exactly_one("agent", "run")
        if self.run and (self.model or self.fallback):
            raise invalid("Only an agent has a model or a fallback. Remove it.", "run")
        return self

    @property
    def step(self) -> Step:
        return Step(agent=self.agent, run=self.run, model=self.model, fallback=self.fallback)

    def __str__(self) -> str:
        if self.run:
            return f"`{self.run}`"
        return f"{self.agent} {self.model or ''}".strip()


def _is_off(value: Any) -> bool:
    return str(value).lower() in ("off", "false", "no")


def _named(value: Any) -> Classifier:
    if _is_off(value):
        raise ValueError("A loop cannot switch the classifier off. Only loopd.yaml can, for all loops.")
    if isinstance(value, str):
        raise ValueError("Write {agent: NAME} or {run: COMMAND}.")
    return Classifier.model_validate(value)


def _named_or_off(value: Any) -> Classifier | Literal["off"]:
    return "off" if _is_off(value) else _named(value)


LoopsClassifier = Annotated[Classifier, BeforeValidator(_named)]
TeamsClassifier = Annotated[Classifier | Literal["off"], BeforeValidator(_named_or_off)]
