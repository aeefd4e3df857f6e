"""An agent's session as a person reads it, in the same form for every CLI.

Each line starts with a mark for its kind, so that nothing an agent says can pass for a command.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from loopd.agents.record import ToolKind
from loopd.text import clip, inert, one_line

Kind = Literal["words", "command", "output", "edit", "tool", "problem"]
MARKS: dict[Kind, str] = {
    "words": "> ",
    "command": "$ ",
    "output": "  ",
    "edit": "+ ",
    "tool": "- ",
    "problem": "! ",
}
MAX_ENTRY = 8000
BLOCKED = "Blocked by loopd."
"""How the guard's hook ends each denial."""
PLAIN_LINE = "plain line"
"""The type of event that stands for a line which is none, as on standard error."""

_CUT = re.compile(r"\[\d+ (characters|bytes) cut\]|\[Some output is left out here\.\]")
_KINDS = {mark: kind for kind, mark in MARKS.items()}
_CALLS: dict[ToolKind, tuple[Kind, str]] = {
    "shell": ("command", ""),
    "file_write": ("edit", "Wrote "),
    "file_edit": ("edit", "Edited "),
    "file_read": ("tool", "Read "),
    "web_fetch": ("tool", "Fetched "),
}


class Entry(NamedTuple):
    kind: Kind
    text: str
    call: str = ""
    """Ties a tool's output to its call, where they are separate events."""
    goes_on: bool = False
    """A piece of a message, which the next piece may continue in the middle of a word."""


Narrate = Callable[[dict[str, Any]], Iterable[Entry]]


def called(kind: ToolKind, tool: str, target: str = "", call: str = "") -> Entry:
    """`target` is the call's command, file or URL."""
    if kind not in _CALLS or not target:
        return Entry("tool", f"Used {tool}", call)
    shown_as, verb = _CALLS[kind]
    return Entry(shown_as, verb + target, call)


def exited(code: int | None) -> Iterator[Entry]:
    if code:
        yield Entry("problem", f"Exit code {code}")


def kind_of(line: str) -> Kind:
    return _KINDS.get(line[:2], "output")


@dataclass
class Narrator:
    """Takes what a CLI prints, in whole lines, and gives the lines to show."""

    narrate: Narrate
    mask: Callable[[str], str] = inert
    """Applied to each entry whole: a secret may be escaped in the JSON, or come in two events."""
    workspace: str = "/workspace"
    _pieces: list[str] = field(default_factory=list)
    _other_calls: set[str] = field(default_factory=set)
    """Those that are no commands. What they give back, such as a file's text, is left out."""

    def read(self, printed: str) -> str:
        shown = []
        for entry in self._entries(printed):
            if entry.goes_on:
                self._pieces.append(entry.text)
                continue
            shown.append(self.end())
            if entry.call and entry.kind in ("edit", "tool"):
                self._other_calls.add(entry.call)
            if entry.kind != "output" or entry.call not in self._other_calls:
                shown.append(self.marked(entry))
        return "".join(shown)

    def end(self) -> str:
        """The message whose pieces were held back."""
        message = "".join(self._pieces)
        self._pieces.clear()
        return self.marked(Entry("words", message))

    def _entries(self, printed: str) -> Iterator[Entry]:
        for line in printed.split("\n"):
            if line.strip():
                yield from self._in_line(line)

    def _in_line(self, line: str) -> list[Entry]:
        if _CUT.fullmatch(line):
            return [Entry("tool", line)]
        try:
            event = json.loads(line) if line.startswith("{") else {"type": PLAIN_LINE, "text": line}
            entries = list(self.narrate(event))
            if all(isinstance(each.text, str) and isinstance(each.call, str) for each in entries):
                return entries
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            pass
        return [Entry("tool", f"An event that loopd cannot read: {line}")]

    def marked(self, entry: Entry) -> str:
        if not entry.text.strip():
            return ""
        text = clip(self.mask(entry.text).strip("\n").rstrip(), MAX_ENTRY)
        if entry.kind in ("edit", "tool"):
            text = one_line(text.replace(f" {self.workspace}/", " ", 1), 500)
        if entry.kind == "problem" and BLOCKED in text:
            text = f"Denied: {text}"
        return "".join(f"{MARKS[entry.kind]}{line}\n" for line in text.split("\n"))
