"""Matching syntax trees with ast-grep, which is an optional extra."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from loopd.config.pattern import Match
from loopd.errors import Unavailable, choices
from loopd.text import one_line

# ast-grep panics on a language that it lacks, so it is given only these.
SUFFIXES = {
    "bash": ".sh .bash",
    "c": ".c .h",
    "cpp": ".cc .cpp .cxx .h .hh .hpp",
    "csharp": ".cs",
    "css": ".css",
    "elixir": ".ex .exs",
    "go": ".go",
    "html": ".html .htm",
    "java": ".java",
    "javascript": ".js .jsx .mjs .cjs",
    "json": ".json",
    "kotlin": ".kt .kts",
    "lua": ".lua",
    "php": ".php",
    "python": ".py .pyi",
    "ruby": ".rb .rake",
    "rust": ".rs",
    "scala": ".scala",
    "swift": ".swift",
    "tsx": ".tsx",
    "typescript": ".ts .mts .cts .tsx",
    "yaml": ".yaml .yml",
}


class NotInstalled(Unavailable):
    pass


def language(structure: Mapping[str, Any], path: str) -> str | None:
    """The grammar in which this rule reads a file, if it reads it at all."""
    suffix, named = PurePosixPath(path).suffix.lower(), structure.get("language")
    fitting = [name for name in ([named] if named else SUFFIXES) if suffix in SUFFIXES[name].split()]
    return None if not fitting else "tsx" if suffix == ".tsx" else fitting[0]


def long_form(value: Any) -> Any:
    structure = {"pattern": value} if isinstance(value, str) else value
    if isinstance(structure, dict) and "language" in structure:
        name = str(structure["language"]).lower()
        if name not in SUFFIXES:
            raise ValueError(f"ast-grep has no language named {name}. {choices(name, SUFFIXES)}")
        return {**structure, "language": name}
    return structure


@lru_cache(maxsize=1)
def _parse(data: bytes, grammar: str) -> Any:
    """A tree scan puts each file to every rule in turn."""
    try:
        from ast_grep_py import SgRoot
    except ImportError:
        raise NotInstalled("ast-grep is missing. Install loopd with its [structure] extra.") from None
    return SgRoot(data.decode(), grammar)


def matches(structure: Mapping[str, Any], grammar: str, data: bytes) -> list[Match]:
    root = _parse(data, grammar).root()
    rule = {key: value for key, value in structure.items() if key != "language"}
    config = rule if "rule" in rule else {"rule": rule}
    try:
        nodes = root.find_all(config)
    except Exception as error:
        cause = one_line(str(error).partition("Stack backtrace")[0], 300)
        raise Unavailable(f"ast-grep refuses this rule for {grammar}: {cause}") from None
    return [Match(node.range().start.line + 1, node.range().end.line + 1, node.text()) for node in nodes]
