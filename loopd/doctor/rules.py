"""Rule files that an agent will not read, or will cut short."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from loopd.agents.adapters import AGENT_FOLDERS, AGENTS, MAIN_RULE_FILES, any_of
from loopd.agents.rule_files import SHARED_RULES, RuleFiles
from loopd.doctor import markdown
from loopd.doctor.files import BROKEN_LINK, Files
from loopd.doctor.imports import IMPORT_LINE, Imports
from loopd.doctor.report import Advice, Problem

LONG_LINES = 200
LONG_BYTES = 40_000
NEAR_COPY = 0.8
"""The share of a file's lines that must arrive by way of other files."""

_KNOWN = [agent.rules for agent in AGENTS.values()]
_NAME = any_of(rules.names for rules in _KNOWN) + r"\.md(\.txt|\.md)?"
_OBSOLETE = any_of(rules.obsolete for rules in _KNOWN)
_CONDITIONAL = "(?m)^" + any_of(rules.conditional for rules in _KNOWN)
_IN_FOLDER = r"(rules|instructions)(/(?!readme\.).+)?\.(mdc?|markdown|txt)"
_LOOKS_LIKE_RULES = rf"(?i)({AGENT_FOLDERS}/)?{_NAME}|{AGENT_FOLDERS}/{_IN_FOLDER}|{_OBSOLETE}"
_NESTED = "[^.].*/" + any_of(re.escape(name) for name in MAIN_RULE_FILES)
_FOR_EVERY_AGENT = r"(?i)(.*/)?agents?\.md.*|\.agents?/rules\.md"
_PLAIN_LINE = re.compile(r"[^@\0\ufffd]{4,}")
_SHORTEN = "Keep the rules that matter, and move the rest into skills or checks."


class Rules:
    """One agent's view of a repository's rule files."""

    def __init__(self, agent: str, files: Files) -> None:
        self.agent = agent
        self.files = files
        self.reader = _as_configured(AGENTS[agent].rules, files)
        self._imports = Imports(self.reader, files)

    @cached_property
    def at_start(self) -> dict[str, int]:
        """The files that are in its first request, with their sizes."""
        always = filter(self._is_always_on, self._in_folder)
        return self._imports.closure([*self._roots, *self.reader.also, *always])

    @cached_property
    def read(self) -> dict[str, int]:
        """Those, and the files that it reads when its work calls for them."""
        paths = [*self._roots, *self.reader.also, *self._in_folder]
        if self.reader.nested:
            for path in self.files.matching(_NESTED):
                if posixpath.basename(path) in self._names_tried:
                    paths.append(path)
        return self._imports.closure(paths)

    @cached_property
    def resolved(self) -> set[str]:
        """What is read, with links followed."""
        return set(map(self.files.resolved, self.read))

    @property
    def examined(self) -> list[str]:
        return sorted({*self.read, *filter(self._is_meant_for_it, self._found)})

    @property
    def depends_on(self) -> list[str]:
        """What is read, where links lead, and imports that are missing."""
        paths = set(self.resolved)
        for path in self.read:
            paths.update(self._imports.expanded(path))
        return sorted(paths)

    def problems(self) -> list[Problem]:
        return [each for each in self.remarks() if isinstance(each, Problem)]

    def remarks(self) -> Iterator[Problem | Advice]:
        badly_imported = set()
        for path in self.read:
            for target, message in self._imports.faults(path, self.resolved):
                badly_imported.add(target)
                yield Problem(self.agent, path, f"import {target}", message)
            yield from self._on_size(path)
        for path in self.examined:
            if path not in self.read and path not in badly_imported:
                yield from self._on_unread(path)

    def points_to(self, path: str) -> bool:
        """Whether the rules name a file or a folder, which the model may then open."""
        return path in self._words

    def landmarks(self) -> dict[str, list[str]]:
        """The first and the last piece of each file that a CLI passes on unchanged."""
        marks = {}
        for path in self.at_start:
            prose = markdown.prose(markdown.body(self.files.text(path)))
            lines = list(filter(_PLAIN_LINE.fullmatch, _lines(prose)))
            if lines:
                marks[path] = [lines[0], lines[-1]]
        return marks

    @cached_property
    def _names_tried(self) -> list[str]:
        """The first group that has a file hides the groups after it."""
        names = []
        for group in self.reader.files:
            names += group
            if any(map(self.files.real, group)):
                break
        return names

    @cached_property
    def _all_names(self) -> list[str]:
        return [name for group in self.reader.files for name in group]

    @cached_property
    def _roots(self) -> list[str]:
        return list(filter(self.files.real, self._names_tried))

    @cached_property
    def _in_folder(self) -> list[str]:
        paths = self.files.matching(self.reader.folder)
        if needed := self.reader.front_matter:
            return [path for path in paths if self._declares(path, f"(?m)^{needed.pattern}")]
        return paths

    @cached_property
    def _found(self) -> set[str]:
        return {*self.files.matching(_LOOKS_LIKE_RULES), *self.files.matching(_NESTED)}

    @cached_property
    def _words(self) -> set[str]:
        """After an @, a path is a failed import and no pointer."""
        words = set()
        for path in self.at_start:
            for word in re.findall(r"[\w@./-]+", self.files.text(path)):
                words.add(word.removeprefix("./").rstrip("./"))
        return words

    @cached_property
    def _lines_read(self) -> set[str]:
        return {line for path in self.read for line in self._own_lines(path)}

    def _own_lines(self, path: str) -> set[str]:
        body = markdown.body(self.files.text(path))
        return set(_lines(re.sub(IMPORT_LINE, "", body)))

    def _declares(self, path: str, pattern: str) -> bool:
        return bool(re.search(pattern, markdown.front_matter(self.files.text(path))))

    def _is_always_on(self, path: str) -> bool:
        return not self._declares(path, _CONDITIONAL)

    def _is_meant_for_it(self, path: str) -> bool:
        if re.fullmatch(_FOR_EVERY_AGENT, path) or re.fullmatch(f"(?i){self.reader.own}", path):
            return True
        if path.lower() in map(str.lower, self._all_names):
            return True
        # Another agent's file matters only to an agent that has no rules at all.
        return not self.read and not re.fullmatch(_NESTED, path)

    def _on_unread(self, path: str) -> Iterator[Problem | Advice]:
        if not self.files.real(path):
            yield Problem(self.agent, path, "unread", BROKEN_LINK)
            return
        if self._is_redundant(path):
            return
        lines = self._own_lines(path)
        is_nested = re.fullmatch(_NESTED, path)
        if self.points_to(path):
            if not is_nested:
                cause = "The rules only name this file, so the model may never open it."
                yield Advice(path, f"{cause} Import it, or move its rules.")
        elif lines and len(lines & self._lines_read) >= NEAR_COPY * len(lines):
            cause = "This is nearly a copy of other rules, and not every agent reads it."
            yield Advice(path, f"{cause} Keep one, and import it.")
        elif is_nested and not self.reader.nested:
            cause = f"{self.agent} is given this file only if it starts in its folder."
            yield Advice(path, f"{cause} Point to it from {SHARED_RULES}.")
        else:
            yield Problem(self.agent, path, "unread", self._why_unread(path))

    def _is_redundant(self, path: str) -> bool:
        """A copy, a link, or another agent's wrapper round the shared rules."""
        targets = set(self._imports.on_own_line(path))
        is_one_agents = path in MAIN_RULE_FILES and path != SHARED_RULES
        if is_one_agents and not targets.isdisjoint(self.read):
            return True
        imports_nothing_new = all(each in self.read or each in self._found for each in targets)
        return imports_nothing_new and self._own_lines(path) <= self._lines_read

    def _why_unread(self, path: str) -> str:
        reader = self.reader
        if path in reader.excluded:
            return f"{reader.excluded_by} keeps this file from being read. Take it out."
        if path in self._all_names:
            fix = reader.fix_if_hidden or reader.fix.format(path)
            return f"This file is not read, since {self._roots[0]} hides it. {fix}"
        if right := self._right_name(path):
            cause = "This file is not read, since its name must match exactly."
            return f"{cause} Rename it to {right}."
        if reader.front_matter and re.fullmatch(reader.folder, path):
            cause = "This file is dropped, since it has no valid front matter."
            example = reader.front_matter.example
            return f"{cause} Start it with `{example}` between two lines of `---`."
        if re.fullmatch(_NESTED, path):
            fix = reader.fix.format(SHARED_RULES).removesuffix(".")
            return f"This file is not read. {fix} in the same folder."
        cause = "This file is not read: the agent does not look for it."
        return f"{cause} {reader.fix.format(path)}"

    def _right_name(self, path: str) -> str | None:
        meant = path.lower().removesuffix(".txt").replace(".md.md", ".md")
        meant = meant.replace("agent.md", "agents.md")
        for name in self._all_names:
            if name.lower() == meant and name not in self._roots:
                return name
        return None

    def _on_size(self, path: str) -> Iterator[Problem | Advice]:
        text = self.files.text(path)
        size = self.read[path]
        lines = len(_lines(text))
        is_markdown = path.endswith(markdown.SUFFIXES)
        if is_markdown and "\0" in text:
            cause = "This file is not UTF-8, so the model gets it garbled."
            yield Problem(self.agent, path, "encoding", f"{cause} Save it as UTF-8.")
        elif cause := self._why_cut(path):
            yield Problem(self.agent, path, "cut", f"{cause} {_SHORTEN}")
        elif is_markdown and (lines > LONG_LINES or size > LONG_BYTES):
            cause = f"This file is long: {lines:,} lines and {size:,} bytes."
            yield Advice(self.files.resolved(path), f"{cause} {_SHORTEN}")

    def _why_cut(self, path: str) -> str:
        size = self.read[path]
        limit = self.reader.file_limit
        if limit and size > limit:
            return f"This file has {size:,} bytes, and is cut short at {limit:,}."
        total = sum(self.at_start.values())
        limit = self.reader.total_limit
        if limit and total > limit and path == max(self.at_start, key=self.at_start.__getitem__):
            return f"The rules have {total:,} bytes, and are cut short at {limit:,}."
        return ""


def _as_configured(rules: RuleFiles, files: Files) -> RuleFiles:
    """Settings that cannot be read change nothing."""
    if rules.configured:
        with suppress(ValueError, TypeError, AttributeError, RecursionError, re.error):
            return rules.configured(rules, files)
    return rules


def _lines(text: str) -> list[str]:
    """Those that hold text, stripped."""
    return list(filter(None, map(str.strip, text.split("\n"))))
