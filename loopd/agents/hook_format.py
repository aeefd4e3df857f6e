"""Where an agent keeps its hooks, and what makes it drop them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class Switch(NamedTuple):
    """A setting, in a file beside the hook file, that can turn the hooks off."""

    file: str
    key: str
    off: str
    """The value that does it, as the file spells it."""
    is_off: Callable[[str], bool]
    """Given the file's text. It may raise if the key is not there."""


@dataclass(frozen=True)
class HookFormat:
    files: list[str]
    """Globs. The first is where loopd installs its guard."""
    misplaced: str = ""
    """Where people put hooks by mistake."""
    named_in: str = ""
    """A pattern for the settings outside its folders that may name a hook's script."""
    syntax: Literal["json", "json-with-comments", "javascript"] = "json"
    allows_bom: bool = True
    version: int | None = None
    """What the file's "version" must be."""
    named_sets: bool = False
    """Whether the file is {NAME: {EVENT: ...}} in place of {"hooks": {EVENT: ...}}."""
    event: str = ""
    """The one that comes before a command."""
    shell: str = ""
    """The shell tool. With none, an event's handlers are listed without matchers."""
    timeout_key: str = "timeout"
    timeout_unit: Literal["seconds", "whole-seconds", "milliseconds"] = "seconds"
    key_fault: Callable[[str, Any], str | None] | None = None
    """Why a top-level key, with its value, makes the agent drop the file."""
    switch: Switch | None = None
