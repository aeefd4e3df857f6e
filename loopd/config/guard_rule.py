"""An entry under `guard:` in a policy file."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from loopd.config.schema import Many, Model, Text


def _command(text: str) -> str:
    if re.match(r"\s*(?:[-!]|\.\.\.|\w+=)", text):
        raise ValueError("Start with the program's name, as in [deploy, --prod].")
    if re.search(r"""(?:^|\s)(?:&&|\||\|\||;)(?:\s|$)|["']|,(?:\s|$)""", text):
        raise ValueError("A rule names one command, in plain words with no quotes, such as [deploy, --prod].")
    return text


def _words(words: list[str]) -> list[str]:
    if not words:
        raise ValueError("This list is empty. Name the program, as in [deploy, --prod].")
    _command(" ".join(words))
    return words


def _expression(text: str) -> str:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(text, options)
    except re2.error as error:
        raise ValueError(f"Not a regular expression in RE2 syntax: {error.args[0].decode()}.") from None
    return text


class GuardRule(Model):
    command: Annotated[Many[Text], AfterValidator(_words)] | None = None
    """A program, then words that its arguments must hold: options anywhere, other words in this order."""
    patterns: Annotated[Many[Annotated[Text, AfterValidator(_command)]], AfterValidator(_words)] | None = None
    """Several commands, each with its subcommands in place: `git push -f|--force !-n`."""
    deletes: Literal["outside", "workspace", "unknown"] | None = None
    """Where a deleted path lies."""
    statements: Many[Annotated[Text, AfterValidator(_expression)]] = []
    """Regular expressions. One must match a statement in the command's arguments or input, such as SQL."""
    unless: Many[Text] = []
    """Words that make the command harmless, such as --dry-run."""
    unless_throwaway: bool = False
    """The command is harmless inside a step's own checkout."""
    message: Text
    """Why it is denied, and what to do instead."""

    @model_validator(mode="after")
    def _one_trigger(self) -> Self:
        self.exactly_one("command", "patterns", "deletes")
        return self
