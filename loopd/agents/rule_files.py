"""Which of a repository's files an agent reads as its rules.

A pattern is a regular expression for a whole path.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

AT_PATH = r"(?<![^\s*_\[])@((?:\\ |[^\s@#*\]]){1,500}?)[.,;:!?)_]{0,5}(?![^\s#*\]])"
"""An import that is written @path, perhaps emphasised or followed by punctuation."""
SHARED_RULES = "AGENTS.md"


class Repository(Protocol):
    """The doctor's view of a checkout."""

    def matching(self, pattern: str) -> list[str]: ...

    def globbed(self, globs: list[str]) -> list[str]: ...

    def text(self, path: str) -> str: ...

    def json(self, path: str, *, comments: bool = False) -> Any: ...


class FrontMatter(NamedTuple):
    pattern: str
    """Some line must start with this."""
    example: str


@dataclass(frozen=True)
class RuleFiles:
    own: str
    """A pattern for the paths that are meant for this agent, whatever their case."""
    files: list[list[str]]
    """The first group that has a file hides the groups after it."""
    fix: str
    """How to make it read the file {}."""
    main: str = SHARED_RULES
    """Its usual rule file, which people also put in subfolders."""
    names: str = ""
    """A pattern for what people call its rule files, rightly or not, without .md."""
    obsolete: str = ""
    """A pattern for the rule files that only its older versions read."""
    folder: str = ""
    """A pattern for the rule files in its own folder."""
    front_matter: FrontMatter | None = None
    """Without this, a file in that folder is dropped."""
    conditional: str = ""
    """A pattern for a line of front matter that keeps a file out of the first request."""
    imports: str = ""
    """A pattern that finds the paths that a rule file imports."""
    import_example: str = "@./{}"
    import_depth: int | None = None
    """How many imports deep it goes."""
    imports_not_in: str = ""
    """A pattern for the files whose imports are not expanded."""
    follows_references: bool = False
    """Whether it opens a file that is named as @path, though it imports none."""
    nested: bool = True
    """Whether it reads a subfolder's file on getting there."""
    hidden_from_above: bool = False
    """Whether `main`, in a folder above the repository, hides the shared rules."""
    fix_if_hidden: str = ""
    """For a file that an earlier group hides, where `fix` would not do."""
    file_limit: int | None = None
    total_limit: int | None = None
    """The bytes at which it cuts one file short, and all of them."""
    configured: Callable[["RuleFiles", Repository], "RuleFiles"] | None = None
    """Applies a repository's settings, which may also fill in the fields below."""
    also: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    excluded_by: str = ""
    """The setting that excludes them."""


def texts(setting: Any) -> list[str]:
    """A setting that is one text or a list of them."""
    values = setting if isinstance(setting, list) else [setting]
    return [value for value in values if isinstance(value, str)]
