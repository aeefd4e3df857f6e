"""An entry under `catalogue:` in a policy file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from loopd.config import pattern, structure
from loopd.config.domain import IdentifierKind
from loopd.config.pattern import Glob, Match, Pattern
from loopd.config.schema import Many, Model, Name, Text, invalid
from loopd.config.severity import Severity
from loopd.errors import Unavailable
from loopd.text import one_line

Structure = Annotated[
    dict[str, Any], BeforeValidator(structure.long_form, json_schema_input_type=dict[str, Any] | str)
]
SECRETS = "secrets"
_KINDS = ("forbid", "require", "structure", "run", "ask", "forbid_removing", "require_change", "identifiers")


class Examples(Model):
    bad: Many[str] = []
    good: Many[str] = []


class Entry(Model):
    message: Text = ""
    """What to do instead. The worker is briefed with it, and violations show it."""
    paths: Many[Glob] = []
    """As in .gitignore; a later `!path` leaves files out. Default: every file."""
    forbid: Many[Pattern] | None = None
    """Patterns that no line may match."""
    unless: Many[Pattern] = []
    """A forbidden match is allowed if one of these matches within it."""
    tolerate: Many[Pattern] = []
    """A scan of a whole tree passes over the lines that these match. A change is still caught."""
    forbid_removing: Many[Pattern] | None = None
    """Patterns whose matches a change may move or rename, but not remove."""
    require: Many[Pattern] | None = None
    """Patterns that each file must contain."""
    require_change: Many[Glob] | None = None
    """When `paths` change, one of these must too."""
    structure: Structure | None = None
    """An ast-grep pattern or rule that no code may match."""
    identifiers: Many[IdentifierKind] | None = None
    """Kinds of number, known by their checksums, that no file may hold."""
    run: Text | None = None
    """A command, run in the sandbox, that prints SARIF or path:line: message."""
    ask: Text | None = None
    """A question for the reviewer."""
    tags: Many[Name] = []
    control: Many[Text] = []
    """The controls that this entry serves, such as SOC 2 CC8.1."""
    severity: Severity | None = None
    """Default: what the scanner says, or else medium."""
    examples: Examples | None = None
    """Text that must and must not violate the entry; checked at load."""

    @property
    def is_secret(self) -> bool:
        return SECRETS in self.tags

    @property
    def only_amends(self) -> bool:
        """It gives a built-in entry the team's own controls or severity."""
        return bool(self.model_fields_set) and self.model_fields_set <= {"control", "severity"}

    def amended(self, by: "Entry") -> "Entry":
        control = list(dict.fromkeys([*self.control, *by.control]))
        return self.model_copy(update={"control": control, "severity": by.severity or self.severity})

    @property
    def patterns(self) -> list[str]:
        return self.forbid or self.forbid_removing or self.require or []

    @property
    def scans_trees(self) -> bool:
        return not (self.ask or self.forbid_removing or self.require_change)

    def covers(self, path: str) -> bool:
        if self.structure and not structure.language(self.structure, path):
            return False
        paths = self.paths if self.paths and not self.paths[0].startswith("!") else ["**", *self.paths]
        return pattern.globs(tuple(paths)).match_file(path)

    def matches(self, path: str, data: bytes) -> list[Match]:
        """What is wrong in a file that this entry covers; for `forbid_removing`, what must stay."""
        if self.structure:
            return structure.matches(self.structure, structure.language(self.structure, path) or "", data)
        if self.require:
            return [Match(1, 1, each) for each in self.require if not pattern.regex(each).search(data)]
        return sorted(found for each in self.patterns for found in pattern.matches(each, self.unless, data))

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.only_amends:
            return self
        if not self.message:
            raise invalid("This key is required. Add it.", "message")
        self.exactly_one(*_KINDS)
        if empty := next((key for key in _KINDS if getattr(self, key) in ([], {})), None):
            raise invalid("This is empty, so it checks nothing. Fill it in.", empty)
        if self.tolerate and not self.forbid:
            raise invalid("This goes with forbid only. Remove it.", "tolerate")
        if self.unless and not (self.forbid or self.forbid_removing or self.identifiers):
            raise invalid("This goes with forbid only. Remove it.", "unless")
        if self.examples and (self.run or self.ask or self.require_change or self.identifiers):
            raise invalid("Examples of this kind of entry cannot be checked. Remove them.", "examples")
        if self.structure or (self.examples and self.patterns):
            try:
                self._try_examples()
            except structure.NotInstalled:
                pass  # every scan reports the entry as broken
            except Unavailable as error:
                raise invalid(str(error), "structure") from None
        return self

    def _try_examples(self) -> None:
        path = self._sample_path()
        self.matches(path, b"")
        for kind, examples in self.examples or ():
            for index, example in enumerate(examples):
                if bool(self.matches(path, pattern.plain(example))) != (kind == "bad"):
                    verdict = "passes" if kind == "bad" else "is caught"
                    message = f"'{one_line(example, 60)}' {verdict}. Correct the entry or the example."
                    raise invalid(message, "examples", kind, index)

    def _sample_path(self) -> str:
        if not self.structure:
            return ""
        suffixes = structure.SUFFIXES.get(self.structure.get("language", ""), "").split()
        for path in [*self.paths, *(f"example{suffix}" for suffix in suffixes)]:
            if structure.language(self.structure, path):
                return path
        raise invalid("Add a language, or paths that end in a suffix such as .py.", "structure")
