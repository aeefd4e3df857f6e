"""The parts of SARIF 2.1.0 that loopd reads from a scanner."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import unquote, urljoin, urlsplit

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from loopd.config import severity
from loopd.config.severity import Severity

_LEVELS: dict[str, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "low"}
_LOWEST_SCORES: dict[Severity, float] = {"critical": 9, "high": 7, "medium": 4, "low": 0.1}


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class _Message(_Part):
    text: str = ""
    arguments: list[str] = []


class _ArtifactLocation(_Part):
    uri: str = ""
    uri_base_id: str = ""
    index: int = -1


class _Artifact(_Part):
    location: _ArtifactLocation | None = None


class _Region(_Part):
    start_line: int = 0
    end_line: int = 0


class _PhysicalLocation(_Part):
    artifact_location: _ArtifactLocation = Field(default_factory=_ArtifactLocation)
    region: _Region = Field(default_factory=_Region)


class _Location(_Part):
    physical_location: _PhysicalLocation = Field(default_factory=_PhysicalLocation)


class _Configuration(_Part):
    level: str = ""


class _Rule(_Part):
    id: str = ""
    short_description: _Message | None = None
    default_configuration: _Configuration | None = None
    properties: dict[str, Any] = {}


class _Component(_Part):
    rules: list[_Rule] | None = None


class _Tool(_Part):
    driver: _Component | None = None
    extensions: list[_Component] = []


class Note(_Part):
    """What a result and a notification share."""

    level: str = ""
    message: _Message = Field(default_factory=_Message)
    locations: list[_Location] | None = None

    @property
    def place(self) -> _PhysicalLocation:
        return self.locations[0].physical_location if self.locations else _PhysicalLocation()

    @property
    def text(self) -> str:
        arguments = {f"{{{index}}}": each for index, each in enumerate(self.message.arguments)}
        return re.sub(r"\{\d+\}", lambda found: arguments.get(found[0], found[0]), self.message.text)


class Result(Note):
    rule_id: str | None = None
    rule_index: int = -1
    rule: _Rule | None = None
    kind: str = "fail"
    baseline_state: str = ""
    properties: dict[str, Any] = {}

    @property
    def is_fault(self) -> bool:
        return self.kind not in ("pass", "notApplicable", "informational") and self.baseline_state != "absent"


class _Invocation(_Part):
    execution_successful: bool = True
    tool_execution_notifications: list[Note] = []
    tool_configuration_notifications: list[Note] = []


class Run(_Part):
    results: list[Result]
    """A scanner that did not get as far as looking leaves this out."""
    tool: _Tool = Field(default_factory=_Tool)
    invocations: list[_Invocation] = []
    artifacts: list[_Artifact] = []
    original_uri_base_ids: dict[str, _ArtifactLocation] = {}

    @property
    def succeeded(self) -> bool:
        return all(each.execution_successful for each in self.invocations)

    @property
    def errors(self) -> list[Note]:
        notes = []
        for each in self.invocations:
            notes += each.tool_execution_notifications + each.tool_configuration_notifications
        return [note for note in notes if note.level == "error"]

    def path_of(self, note: Note) -> str:
        """As the scanner saw it, which may be from the root of the sandbox."""
        location = note.place.artifact_location
        if not location.uri and 0 <= location.index < len(self.artifacts):
            location = self.artifacts[location.index].location or location
        uri = location.uri
        if uri and (base := self.original_uri_base_ids.get(location.uri_base_id)):
            uri = urljoin(base.uri, uri)
        return unquote(urlsplit(uri).path if uri.startswith("file:") else uri)

    def rule_of(self, result: Result) -> _Rule:
        name = result.rule_id or (result.rule.id if result.rule else "")
        own = (self.tool.driver and self.tool.driver.rules) or []
        if not name and 0 <= result.rule_index < len(own):
            return own[result.rule_index]
        return self._rules.get(name) or _Rule(id=name)

    @cached_property
    def _rules(self) -> dict[str, _Rule]:
        rules: dict[str, _Rule] = {}
        for component in filter(None, [*self.tool.extensions, self.tool.driver]):
            rules |= {rule.id: rule for rule in component.rules or ()}
        return rules

    def severity_of(self, result: Result) -> Severity | None:
        """A level has three steps, so a finer rating comes first."""
        rule = self.rule_of(result)
        if rated := _rating(result.properties) or _rating(rule.properties):
            return rated
        usual = rule.default_configuration or _Configuration()
        return _LEVELS.get(result.level or usual.level)


class Log(_Part):
    runs: Annotated[list[Run], Field(min_length=1)]


def _rating(properties: dict[str, Any]) -> Severity | None:
    """A CVSS score under `security-severity`, or a word under a name such as `issue_severity`."""
    for name, value in properties.items():
        if name.lower().endswith("severity") and (word := severity.named(value)):
            return word
    with suppress(ValueError, TypeError):
        score = float(properties.get("security-severity", 0))
        return next((word for word, lowest in _LOWEST_SCORES.items() if score >= lowest), None)
    return None
