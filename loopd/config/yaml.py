"""YAML as plain data with line numbers. Scalars stay text, so the schema decides what `17:00` or `off` is."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from loopd.errors import ConfigError, Problem

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 30
MAX_VALUES = 100_000

Location = tuple[str | int, ...]

_PROSE_KEYS = {"prompt", "description", "message", "ask", "reason", "forbid", "require", "control"}
_QUOTE = "Put the value in quotes."
_PLAIN_SPACES = "This line has a no-break or wide space. Use plain spaces."
_HINTS = [
    (r"[\[{]{30}", f"loopd reads files up to {MAX_DEPTH} deep."),
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"\u00a0|^ *\u3000|:\u3000", _PLAIN_SPACES),
    (r"^ *```", "This is a Markdown fence. Remove it."),
    (r"^(<{7}|={7}|>{7})", "This is a merge conflict marker. Resolve the conflict."),
    (r"[:-]\s+\*", f"A value that starts with * is read as an alias. {_QUOTE}"),
    (r"[:-]\s+([@`%]|\{\{)", f"YAML reserves this value's first character. {_QUOTE}"),
    (r'"[^"]*\\', "A backslash is special inside double quotes. Use single quotes."),
    (r":\s.*:(\s|$)", f"A colon and a space start a new key. {_QUOTE}"),
]


class Document(NamedTuple):
    file: str
    data: Any
    lines: dict[Location, int]

    def step(self, role: str, index: int, key: str) -> Location:
        """Where a step's key is. One step may stand for a list."""
        if (role, index) in self.lines:
            return role, index, key
        return role, key

    def problem(self, location: Location, message: str) -> Problem:
        while location and location not in self.lines:
            location = location[:-1]
        return Problem(self.file, self.lines.get(location, 1), message)


def read(path: Path, file: str) -> bytes:
    """The start of a file, enough for `parse` to see that it is too large. `file` is its name in messages."""
    try:
        if not path.is_file():
            raise ConfigError(Problem(file, 1, "There is no such file, or it is a broken link."))
        with path.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(Problem(file, 1, f"Cannot be read: {error.strerror}.")) from None


def parse(data: bytes, file: str) -> Document:
    if len(data) > MAX_BYTES:
        raise ConfigError(Problem(file, 1, "The file is over 1 MiB. Split it, or move long text out."))
    try:
        text = yaml.reader.Reader(data).buffer[:-1].removeprefix("\ufeff")
    except yaml.reader.ReaderError as error:
        line = data[: error.position].count(b"\n") + 1
        cause = "This is not UTF-8 text, or holds a control character. Save the file as UTF-8."
        raise ConfigError(Problem(file, line, cause)) from None
    walker = _Walker(file, text.splitlines() or [""])
    try:
        root = walker.compose(text)
    except yaml.MarkedYAMLError as error:
        raise ConfigError(walker.explain(error)) from None
    return Document(file, walker.value(root, ()) if root else {}, walker.lines)


class _Walker:
    def __init__(self, file: str, source: list[str]) -> None:
        self.file, self.source = file, source
        self.lines: dict[Location, int] = {}
        self.values = self.characters = 0

    def compose(self, text: str) -> yaml.Node | None:
        # Counting events first refuses a huge or deep file before any of it is built.
        depth = 0
        for count, event in enumerate(yaml.parse(text, yaml.CSafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self.check_size(event, depth, count)
        documents = [node for node in yaml.compose_all(text, yaml.CSafeLoader) if node.value != ""]
        if len(documents) > 1:
            raise self.error(documents[1], "A second document starts here. Give it a file of its own.")
        return documents[0] if documents else None

    def check_size(self, at: Any, depth: int, values: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(
                at, f"Nested more than {MAX_DEPTH} deep. Flatten it, or remove a circular alias."
            )
        if values > MAX_VALUES or self.characters > 4 * MAX_BYTES:
            raise self.error(
                at, f"Over {MAX_VALUES:,} values or 4 MiB with aliases expanded. Split the file."
            )

    def error(self, at: Any, message: str) -> ConfigError:
        return ConfigError(Problem(self.file, min(at.start_mark.line + 1, len(self.source)), message))

    def explain(self, error: yaml.MarkedYAMLError) -> Problem:
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
        lines = [min(mark.line, len(self.source) - 1) for mark in marks] or [0]
        if error.context and re.search("quoted scalar|flow|simple key", error.context):
            lines.reverse()
        cause = f"Not valid YAML: {error.problem}."
        for line in (*lines, max(lines[0] - 1, 0)):
            for pattern, hint in _HINTS:
                if re.search(pattern, self.source[line][:1000]):
                    return Problem(self.file, line + 1, f"{cause} {hint}")
        return Problem(
            self.file, lines[0] + 1, f"{cause} Check the indentation, colons, quotes and brackets."
        )

    def rest_of_line(self, mark: Any) -> str:
        return self.source[mark.line][mark.column : mark.column + 80] if mark.line < len(self.source) else ""

    def value(self, node: yaml.Node, at: Location) -> Any:
        self.values += 1
        self.check_size(node, len(at), self.values)
        self.lines.setdefault(at, node.start_mark.line + 1)
        if self.rest_of_line(node.start_mark).startswith("!"):
            raise self.error(node, f"YAML reads a leading ! as a tag and drops it. {_QUOTE}")
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, at)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*at, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        return self.scalar(node, at[-1] if at else "")

    def scalar(self, node: yaml.ScalarNode, key: str | int) -> str | None:
        text: str = node.value
        self.characters += len(text)
        if "\0" in text:
            raise self.error(node, "This value holds a NUL character. Remove it.")
        if "\u00a0" in text and key not in ("prompt", "description", "message", "ask", "reason"):
            raise self.error(node, _PLAIN_SPACES)
        if node.style:
            return text
        if (not text or key in _PROSE_KEYS) and re.match(r"\s*#[^\s#]", self.rest_of_line(node.end_mark)):
            raise self.error(node, f"YAML reads # as the start of a comment and drops the rest. {_QUOTE}")
        if not text:
            name = key if isinstance(key, str) else "This item"
            raise self.error(
                node, f"{name} has no value. Give it one, indent what belongs to it, or remove it."
            )
        if text[0] in "“”\u2018\u2019" and text[-1] in "“”\u2018\u2019":
            raise self.error(node, "These are curly quotes, which YAML keeps as text. Use straight quotes.")
        return None if text in ("~", "null", "Null", "NULL") else text

    def mapping(self, node: yaml.MappingNode, at: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(key, f"A value that starts with {{{{ is read as a mapping. {_QUOTE}")
            if key.value == "<<":
                merged = self.merge(item, at) | merged
            elif key.value in own:
                first = self.lines[*at, key.value]
                raise self.error(key, f"{key.value} is already set on line {first}. Keep one of the two.")
            else:
                self.lines[*at, key.value] = key.start_mark.line + 1
                own[key.value] = self.value(item, (*at, key.value))
        return merged | own

    def merge(self, node: yaml.Node, at: Location) -> dict[str, Any]:
        value = self.value(node, (*at, "<<"))
        parts = value if isinstance(value, list) else [value]
        if not all(isinstance(part, dict) for part in parts):
            raise self.error(node, "<< merges mappings only. Point it at an anchored mapping.")
        return {key: item for part in reversed(parts) for key, item in part.items()}
