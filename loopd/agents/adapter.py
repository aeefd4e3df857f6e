"""How to start an agent's CLI, and how to read what it prints."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from loopd.agents.narration import Narrate
from loopd.agents.record import Record
from loopd.config.settings import Provider

Event = dict[str, Any]
HOOK_SECONDS = 60
SEALED_VARIABLE = "LOOPD_SEALED"
"""Set for an agent that has loopd's guard and a sandbox."""
TOOLS_VARIABLE = "LOOPD_TOOLS_PASS"
"""Holds the bearer token that the step's proxy takes for `Brief.tools`."""
_JSON_START = re.compile(r'(?<!":)(?<!": )[{\[]')
_SKILL_FILE = re.compile(r"([\w.-]{1,100})/SKILL\.md\b")


@dataclass(frozen=True)
class Brief:
    """Paths are as the agent sees them."""

    model: str | None
    url: str | None
    """loopd's proxy. None: the CLI goes straight to its vendor, with its own login."""
    key: str
    """A stand-in that only this step's proxy accepts."""
    hook: str
    """A shell command that reads a tool call, and exits 2 to deny it."""
    home: Path
    given: Path
    """A read-only folder."""
    folders: list[Path]
    """Folders outside the tree that the agent may use."""
    sealed: bool
    online: bool
    """Whether the step may reach any host, and so may use the vendor's web tools."""
    read_only: bool
    answer_schema: dict[str, Any] | None
    tree: Path
    """The one path that is as loopd sees it."""
    no_tools: bool = False
    tools: dict[str, str] = field(default_factory=dict)
    """The URL of each MCP server, by its name."""
    tools_pass: str = ""

    @property
    def tools_headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.tools_pass}"}


@dataclass(frozen=True)
class Invocation:
    """The prompt goes to standard input."""

    args: list[str]
    env: dict[str, str]
    given: dict[str, str] = field(default_factory=dict)
    """Files to write in `Brief.given`."""
    at_home: Mapping[str, str | Path] = field(default_factory=dict)
    """Files to write in `Brief.home`. A path is linked to."""


@dataclass(frozen=True)
class Adapter:
    program: str
    package: str
    version: str
    """The oldest that is known to work, which the tests run."""
    provider: Callable[[str | None], Provider]
    """Whose key, endpoints and quota a model uses."""
    invoke: Callable[[Brief], Invocation]
    read: Callable[[list[Event], Record], bool]
    """Fills in the record, and says whether the stream reached its proper end."""
    narrate: Narrate
    """What one event tells a person."""
    joined: Callable[[str], str] = str
    """A transcript with each message in one event, since half of a secret is not known for one."""
    shell_tool: str = "Bash"
    """What its shell tool is called in the JSON that its hook gets."""
    no_such_tool: str = ""
    """What it tells a model that calls a tool which a repository's settings removed."""
    takes_schema: bool = False
    mention: re.Pattern[str] | None = None
    """Where in a prompt it takes a word for a file to attach."""
    usual_model: str = ""
    """What to price a session on its own login as, if its transcript names no model."""
    needs: tuple[str, ...] = ()
    """Other programs, without which its tools fail."""
    tidily: Callable[[Path], AbstractContextManager[object]] = nullcontext
    """Goes round a run, to undo what the CLI itself writes in the tree."""

    def record(self, transcript: str) -> tuple[Record, bool]:
        """An unreadable transcript gives an empty record, and is not complete."""
        record = Record()
        try:
            complete = self.read(_events(transcript), record)
            record = TypeAdapter(Record).validate_python(vars(record))
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            return Record(), False
        # A CLI with no tool for skills uses one by reading its file.
        opened = _SKILL_FILE.findall("\n".join(record.commands + record.files_read))
        record.skills = list(dict.fromkeys(record.skills + opened))
        return record, complete


def answer_in(text: str) -> Any:
    """The JSON that a message ends with, fenced or not. What it only quotes on the way is no answer."""
    text = text.strip().removesuffix("```").rstrip()
    starts = [found.start() for found in _JSON_START.finditer(text)]
    for start in starts[:1000]:
        with suppress(ValueError, RecursionError):
            return json.loads(text[start:])
    return None


def _events(transcript: str) -> list[Event]:
    """A CLI that was killed may leave half a line."""
    return [json.loads(line) for line in transcript.split("\n")[:-1] if line.startswith("{")]
