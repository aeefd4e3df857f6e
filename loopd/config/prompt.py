"""Prompts are templates over the finding. What they insert is never read as a template again."""

from functools import cache
from typing import TYPE_CHECKING, Any

from loopd.errors import LoopdError, choices

if TYPE_CHECKING:
    from jinja2 import Environment

VARIABLES = {"finding", "loop", "attempt"}


@cache
def _environment() -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Environment(ImmutableSandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> Any:
            # So that finding.items and finding.values mean the detector's fields, not a dict's methods.
            return self.getitem(obj, attribute)

    return Environment(undefined=StrictUndefined, keep_trailing_newline=True)


def checked(prompt: str, variables: set[str] = VARIABLES) -> str:
    if "{" not in prompt:
        return prompt
    from jinja2 import TemplateSyntaxError, meta

    try:
        used = meta.find_undeclared_variables(_environment().parse(prompt))
    except (TemplateSyntaxError, RecursionError) as error:
        line = getattr(error, "lineno", 1)
        fix = "Wrap literal braces in {% raw %}…{% endraw %}."
        raise ValueError(f"Bad template: {error}, in its line {line}. {fix}") from None
    if unknown := sorted(used - variables):
        raise ValueError(f"Unknown variable {unknown[0]}. {choices(unknown[0], variables)}")
    return prompt


def render(prompt: str, **values: Any) -> str:
    return fill("The prompt", prompt, **values)


def fill(name: str, template: str, **values: Any) -> str:
    if "{" not in template:
        return template
    try:
        return _environment().from_string(template).render(values)
    except Exception as error:
        fields = ", ".join(values.get("finding", {}))
        raise LoopdError(f"{name} cannot be filled in: {error}. The finding has: {fields}.") from None
