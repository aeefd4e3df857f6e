"""An item of a loop's `checks`: a command, or `{eval: SUITE}`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, TypeAdapter

from loopd.config.schema import Model, Name, Text

Requirement = Literal["no-worse", "better"]


class EvalCheck(Model):
    eval: Name
    """A suite, which is run with the base's rule files and skills, and with the proposal's."""
    require: Requirement = "no-worse"
    """With better, the gain must be more than chance, on fixtures that the worker never saw."""

    def __str__(self) -> str:
        if self.require == "better":
            return f"eval {self.eval} (require: better)"
        return f"eval {self.eval}"


def _one_kind(value: Any) -> Any:
    """So that a mistake is explained once. A command with an unquoted colon is a mapping too."""
    if isinstance(value, dict) and value.keys() & EvalCheck.model_fields:
        return EvalCheck.model_validate(value)
    if isinstance(value, EvalCheck) or (isinstance(value, str) and value.strip()):
        return value
    return TypeAdapter(Text).validate_python(value)


LoopCheck = Annotated[Text | EvalCheck, BeforeValidator(_one_kind)]
