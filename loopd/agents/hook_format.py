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


class HookProtocol(NamedTuple):
    """What a hook is given, and how it denies. Known only of a CLI that was run."""

    events: tuple[str, ...]
    variables: tuple[str, ...]
    """Those that it sets to a folder or a file. The call comes on standard input."""
    denials: tuple[tuple[str, ...], ...]
    """For each JSON answer that denies, the words that it must hold."""
    needs_stderr: bool = False
    """Whether exit 2 denies only with a reason on standard error."""
    needs_exit_0: bool = False
    """Whether it ignores the JSON of a hook that failed."""
    options: tuple[str, ...] = ()
    """Which of `onFailure`, `async`, `args` and `if` it heeds in a handler."""
    runs_in_bash: bool = True


PERMISSION_DENIALS = (("hookEventName", "permissionDecision"), ("decision", "block"))


@dataclass(frozen=True)
class HookFormat:
    files: list[str]
    """Globs. The first is where loopd installs its guard."""
    misplaced: tuple[str, ...] = ()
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
    tools: tuple[str, ...] = ()
    """Its other common tools, by the names that a matcher may use."""
    name_list: str = ""
    """A pattern for the matchers that it takes as exact names, not as a pattern."""
    protocol: HookProtocol | None = None
    timeout_key: str = "timeout"
    timeout_unit: Literal["seconds", "whole-seconds", "milliseconds"] = "seconds"
    key_fault: Callable[[str, Any], str | None] | None = None
    """Why a top-level key, with its value, makes the agent drop the file."""
    switch: Switch | None = None
