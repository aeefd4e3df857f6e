"""Skills that an agent will never offer to the model."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import yaml

from loopd.agents.adapters import AGENTS, any_of
from loopd.agents.skill_format import SHARED_SKILLS, Skill
from loopd.doctor import markdown
from loopd.doctor.files import BROKEN_LINK, Files
from loopd.doctor.report import Advice, Problem
from loopd.doctor.rules import Rules

SKILL_FILE = "SKILL.md"
_ANY_SPELLING = r"(?i:skills?\.md(\.md|\.txt)?)"
_LOOSE_FILE = r"(?!(?i:readme|index|agents|claude|gemini)\.|[_.])[^/]+\.md"
_FOR_EVERY_AGENT = (SHARED_SKILLS, "skills")
_KEY_AND_VALUE = re.compile(r"(?m)^([\w-]+): *(.*)$")


class Skills:
    """One agent's view of a repository's skills."""

    def __init__(self, agent: str, files: Files, rules: Rules) -> None:
        self.agent = agent
        self.files = files
        self.rules = rules
        self.form = AGENTS[agent].skills
        self._folders = any_of(map(re.escape, self.form.folders))

    @cached_property
    def examined(self) -> list[str]:
        """What is meant as a skill, leaving out the files that belong to one."""
        pattern = rf"{self._folders}/(([^./][^/]*/)+{_ANY_SPELLING}|{_LOOSE_FILE})"
        paths = self.files.matching(pattern)
        owners = {posixpath.dirname(path) for path in paths if path in self._found}
        return [path for path in paths if path in self._found or not _lies_in(path, owners)]

    def problems(self) -> list[Problem]:
        return [each for each in self.remarks() if isinstance(each, Problem)]

    def remarks(self) -> Iterator[Problem | Advice]:
        for path in self.files.matching(rf"{self._folders}(/[^/]+)?"):
            if not self.files.real(path):
                yield Problem(self.agent, path, "skill", BROKEN_LINK)
        for path in self.examined:
            if path in self._found:
                cause = self._why_dropped(path) or self._why_hidden(path)
            else:
                cause = self._why_not_found(path)
            if cause:
                yield Problem(self.agent, path, "skill", cause)
        for folder in _FOR_EVERY_AGENT:
            if folder not in self.form.folders:
                yield from self._on_other_folder(folder)

    def landmarks(self) -> dict[str, str]:
        """For each skill that the first request should offer, a pattern for the offer."""
        marks = {}
        for skill in self._loaded.values():
            if not (self.form.is_held_back and self.form.is_held_back(skill, self.files)):
                name = re.escape(skill.name)
                folder = re.escape(skill.folder)
                marks[skill.path] = self.form.listed_as.format(name=name, folder=folder)
        return marks

    @cached_property
    def _found(self) -> set[str]:
        """The files that the agent opens."""
        depth = "+" if self.form.nested else ""
        return set(self.files.matching(rf"{self._folders}/([^./][^/]*/){depth}SKILL\.md"))

    @cached_property
    def _loaded(self) -> dict[str, Skill]:
        sound = [path for path in sorted(self._found) if not self._why_dropped(path)]
        return {path: Skill(path, self._front_matter(path) or {}) for path in sound}

    @cached_property
    def _first_by_name(self) -> dict[tuple[str, str], str]:
        return {_name_in_folder(skill): skill.path for skill in reversed(self._loaded.values())}

    def _front_matter(self, path: str) -> dict[str, Any] | None:
        """None if the agent cannot parse it."""
        text = markdown.front_matter(self.files.text(path))
        keys = _parsed(text)
        if keys is not None:
            return keys
        if self.form.mends:
            return _parsed(_KEY_AND_VALUE.sub(self._mended, text))
        return {key: value or key for key, value in _KEY_AND_VALUE.findall(text)}

    def _mended(self, line: re.Match[str]) -> str:
        key, value = line.groups()
        if not re.fullmatch(self.form.mends, value):
            return line[0]
        escaped = value.replace("'", "''")
        return f"{key}: '{escaped}'"

    def _why_dropped(self, path: str) -> str | None:
        form = self.form
        if not self.files.real(path):
            return BROKEN_LINK
        if not form.allows_bom and self.files.has_bom(path):
            cause = "This skill is dropped, since it starts with a byte order mark (BOM)."
            return f"{cause} Save it without."
        text = self.files.text(path)
        if not markdown.front_matter(text) and markdown.front_matter(text.lstrip()):
            return "This skill's front matter is not read. Move its `---` to the first line."
        keys = self._front_matter(path)
        if keys is None:
            cause = "This skill's front matter is not read, since it is not valid YAML."
            return f"{cause} Put each value in quotes."
        for key in form.needs:
            if not keys.get(key):
                cause = f"This skill is dropped, since it has no {key}."
                return f"{cause} Start it with `name:` and `description:` between two lines of `---`."
        if form.longest_name and len(Skill(path, keys).name) > form.longest_name:
            cause = "This skill is dropped, since its name is too long."
            return f"{cause} Keep to {form.longest_name} characters."
        return None

    def _why_hidden(self, path: str) -> str | None:
        first = self._first_by_name[_name_in_folder(self._loaded[path])]
        if not self.form.one_to_a_name or self.files.data(first) == self.files.data(path):
            return None
        return f"This skill has the name of {first}, so only one is offered. Rename it."

    def _why_not_found(self, path: str) -> str | None:
        if path in self.rules.read or self.rules.points_to(path):
            return None
        file = PurePosixPath(path)
        name = file.parent.name
        if not re.fullmatch(_ANY_SPELLING, file.name):
            name = file.stem
        right = f"{self.form.folders[0]}/{name}/{SKILL_FILE}"
        if right in self._found:
            return None
        return f"This skill is not found, so it never reaches the model. Move it to {right}."

    def _on_other_folder(self, folder: str) -> Iterator[Problem | Advice]:
        """Such a folder may be for other agents, or hold skills that are published."""
        known = {posixpath.basename(posixpath.dirname(path)) for path in self._found}
        for path in self.files.matching(rf"{re.escape(folder)}/[^/]+/{_ANY_SPELLING}"):
            if PurePosixPath(path).parent.name in known or self.rules.points_to(path):
                continue
            if path.endswith(f"/{SKILL_FILE}"):
                cause = "Not every agent in use looks for skills here."
                yield Advice(folder, f"{cause} Link to them from each agent's own folder.")
            elif message := self._why_not_found(path):
                yield Problem(self.agent, path, "skill", message)


def _parsed(text: str) -> dict[str, Any] | None:
    with suppress(yaml.YAMLError, RecursionError, ValueError):
        keys = yaml.load(text, yaml.BaseLoader) or {}
        if isinstance(keys, dict):
            # Only texts are kept whole, since aliases can make a list of any size.
            return {key: value if isinstance(value, str) else "" for key, value in keys.items()}
    return None


def _name_in_folder(skill: Skill) -> tuple[str, str]:
    """Two agents' folders may each hold a version of one skill."""
    return skill.path.partition("/")[0], skill.name


def _lies_in(path: str, folders: set[str]) -> bool:
    return any(str(parent) in folders for parent in PurePosixPath(path).parents)
