"""Rule files that an agent will not read, will cut short, or that have grown too long."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse

from loopd.agents.adapters import AGENT_FOLDERS, AGENTS, MAIN_RULE_FILES, any_of
from loopd.agents.rule_files import SHARED_RULES, RuleFiles
from loopd.doctor.files import Files
from loopd.doctor.report import Problem

LONG_LINES = 200
LONG_BYTES = 40_000

_KNOWN = [agent.rules for agent in AGENTS.values()]
_NAME = any_of(rules.names for rules in _KNOWN) + r"\.md(\.txt|\.md)?"
_OBSOLETE = any_of(rules.obsolete for rules in _KNOWN)
_CONDITIONAL = "(?m)^" + any_of(rules.conditional for rules in _KNOWN)
_IN_FOLDER = r"(rules|instructions)(/(?!readme\.).+)?\.(mdc?|markdown|txt)"
_LOOKS_LIKE_RULES = rf"(?i)({AGENT_FOLDERS}/)?{_NAME}|{AGENT_FOLDERS}/{_IN_FOLDER}|{_OBSOLETE}"
_NESTED = "[^.].*/" + any_of(re.escape(name) for name in MAIN_RULE_FILES)
_FOR_EVERY_AGENT = r"(?i)(.*/)?agents?\.md.*|\.agents?/rules\.md"
_LOOKS_LIKE_A_PATH = r"(\.\.?|~)/.+|.+\.(mdc?|txt)"
_IMPORT_LINE = r"(?m)^@([^\s\[]\S*) *$"
_PLAIN_LINE = re.compile(r"[^@\0\ufffd]{4,}")
_FRONT_MATTER = re.compile(r"\A--- *\n(.*?)^--- *$", re.DOTALL | re.MULTILINE)
_NOT_PROSE = re.compile(r"<!--.*?(?:-->|\Z)|(```|~~~).*?(?:\1|\Z)|`[^`\n]*`", re.DOTALL)


def _as_configured(rules: RuleFiles, files: Files) -> RuleFiles:
    """Settings that cannot be read change nothing."""
    if rules.configured:
        with suppress(ValueError, TypeError, AttributeError, RecursionError, re.error):
            return rules.configured(rules, files)
    return rules


class Rules:
    """One agent's view of a repository's rule files."""

    def __init__(self, agent: str, files: Files) -> None:
        self.agent = agent
        self.files = files
        self.reader = _as_configured(AGENTS[agent].rules, files)
        groups = self.reader.files
        chosen = next((n for n, group in enumerate(groups) if any(map(files.real, group))), len(groups) - 1)
        self._names = [name for group in groups[: chosen + 1] for name in group]
        self._roots = [name for name in groups[chosen] if files.real(name)]
        in_folder = list(filterfalse(self._lacks_front_matter, files.matching(self.reader.folder)))
        self.at_start = self._with_imports([*self._roots, *self.reader.also, *filter(self._is_on, in_folder)])
        """The files that are in its first request."""
        nested = [path for path in files.matching(_NESTED) if posixpath.basename(path) in self._names]
        self.read = self._with_imports([*self.at_start, *in_folder, *(nested if self.reader.nested else [])])
        self._found = files.matching(_LOOKS_LIKE_RULES) + files.matching(_NESTED)

    @property
    def examined(self) -> list[str]:
        return sorted({*self.read, *filter(self._is_meant_for_it, self._found)})

    @property
    def depends_on(self) -> list[str]:
        """What is read, where links lead, and imports that are missing."""
        linked = [real.relative_to(self.files.root) for real in map(self.files.real, self.read) if real]
        return sorted({*map(str, linked), *(target for path in self.read for target in self._imports(path))})

    def problems(self) -> Iterator[Problem]:
        arrived = {"", *map(self._own_text, self.read)}
        for path in self.examined:
            if path in self.read:
                faults = [*self._import_faults(path), *self._size_faults(path)]
            elif self._is_redundant(path, arrived):
                faults = []
            else:
                faults = [("unread", self._why_unread(path))]
            yield from (Problem(self.agent, path, kind, message) for kind, message in faults)

    def landmarks(self, path: str) -> list[str]:
        """The first and the last piece of a file that a CLI passes on unchanged."""
        prose = _NOT_PROSE.sub("\n", _FRONT_MATTER.sub("", self.files.text(path)))
        lines = list(filter(_PLAIN_LINE.fullmatch, map(str.strip, prose.split("\n"))))
        return lines[:1] + lines[-1:]

    def _front_matter(self, path: str) -> str:
        return found[1] if (found := _FRONT_MATTER.match(self.files.text(path))) else ""

    def _lacks_front_matter(self, path: str) -> bool:
        needed = self.reader.front_matter
        return bool(needed and not re.search(f"(?m)^{needed.pattern}", self._front_matter(path)))

    def _is_on(self, path: str) -> bool:
        return not re.search(_CONDITIONAL, self._front_matter(path))

    def _prose(self, path: str) -> str:
        return _NOT_PROSE.sub("\n", self.files.text(path)) if path.endswith((".md", ".mdc")) else ""

    def _targets(self, path: str, pattern: str) -> list[str]:
        """The files that a text names. A handle or a package that starts with @ is none."""
        folder, targets = posixpath.dirname(path), []
        for word in dict.fromkeys(re.findall(pattern, self._prose(path))):
            name = word.partition("#")[0].rstrip(".,;:!?)*")
            target = posixpath.normpath(posixpath.join("" if name.startswith("~") else folder, name))
            if re.fullmatch(_LOOKS_LIKE_A_PATH, name) or self.files.real(target):
                targets.append(target)
        return targets

    def _imports(self, path: str) -> list[str]:
        expands = self.reader.imports and not re.fullmatch(self.reader.imports_not_in, path)
        return self._targets(path, self.reader.imports) if expands else []

    def _with_imports(self, paths: list[str]) -> dict[str, int]:
        """Each file's size. One that is linked under two names counts once."""
        sizes, seen, pending = {}, set(), list(paths)
        for path in pending:
            if (real := self.files.real(path)) and real not in seen and path not in self.reader.excluded:
                seen.add(real)
                sizes[path] = real.stat().st_size
                pending += self._imports(path)
        return sizes

    def _is_meant_for_it(self, path: str) -> bool:
        """Another agent's file matters only to an agent that has no rules at all."""
        return bool(
            re.fullmatch(_FOR_EVERY_AGENT, path)
            or re.fullmatch(f"(?i){self.reader.own}", path)
            or any(path.lower() == name.lower() for group in self.reader.files for name in group)
            or not (self.read or re.fullmatch(_NESTED, path))
        )

    def _own_text(self, path: str) -> str:
        return re.sub(_IMPORT_LINE, "", _FRONT_MATTER.sub("", self.files.text(path))).strip()

    def _is_redundant(self, path: str, arrived: set[str]) -> bool:
        """A copy, a link, another agent's wrapper round the shared rules, or a file that they point to."""
        targets = set(self._targets(path, _IMPORT_LINE))
        is_copy = self._own_text(path) in arrived and targets <= {*self.read, *self._found}
        is_one_agents = path in MAIN_RULE_FILES and path != SHARED_RULES
        is_wrapper = is_one_agents and not targets.isdisjoint(self.read)
        is_named = re.fullmatch(_NESTED, path) and any(path in self.files.text(root) for root in self._roots)
        return bool(self.files.real(path) and (is_copy or is_wrapper or is_named))

    def _why_unread(self, path: str) -> str:
        reader, names = self.reader, [name for group in self.reader.files for name in group]
        meant = path.lower().removesuffix(".txt").replace(".md.md", ".md").replace("agent.md", "agents.md")
        if not self.files.real(path):
            return "This is a link that is broken, or leaves the repository. Put the file itself here."
        if path in reader.excluded:
            return f"{reader.excluded_by} keeps this file from being read. Take it out."
        if path in names:
            fix = reader.fix_if_hidden or reader.fix.format(path)
            return f"This file is not read, since {self._roots[0]} hides it. {fix}"
        if right := next((name for name in names if name.lower() == meant and name not in self._roots), None):
            return f"This file is not read, since its name must match exactly. Rename it to {right}."
        if reader.front_matter and re.fullmatch(reader.folder, path):
            return (
                "This file is dropped, since it has no valid front matter. "
                f"Start it with `{reader.front_matter.example}` between two lines of `---`."
            )
        if re.fullmatch(_NESTED, path) and reader.nested:
            return f"This file is not read. {reader.fix.format('AGENTS.md')[:-1]} in the same folder."
        if re.fullmatch(_NESTED, path):
            return "This file is read only if the agent starts in its folder. Point to it from AGENTS.md."
        return f"This file is not read: the agent does not look for it. {reader.fix.format(path)}"

    def _import_faults(self, path: str) -> Iterator[tuple[str, str]]:
        imports = self._imports(path)
        for target in imports:
            if not self.files.real(target):
                fix = "Correct the path, which starts at this file's folder."
                yield f"import {target}", f"It imports {target}, which is not in the repository. {fix}"
        if self.reader.follows_references:
            return
        for target in self._targets(path, _IMPORT_LINE):
            if target not in imports and target not in self.read:
                cause = f"The agent does not expand @ here, so {target} is not read."
                yield f"import {target}", f"{cause} Put its rules in this file."

    def _size_faults(self, path: str) -> Iterator[tuple[str, str]]:
        size, text, reader = self.read[path], self.files.text(path), self.reader
        lines, total = sum(1 for line in text.split("\n") if line.strip()), sum(self.at_start.values())
        fix = "Keep the rules that matter, and move the rest into skills or checks."
        if "\0" in text and path.endswith((".md", ".mdc")):
            yield "encoding", "This file is not UTF-8, so the model gets it garbled. Save it as UTF-8."
        elif reader.file_limit and size > reader.file_limit:
            yield "cut", f"This file has {size:,} bytes, and is cut short at {reader.file_limit:,}. {fix}"
        elif reader.total_limit and total > reader.total_limit and path == self._largest:
            yield "cut", f"The rules have {total:,} bytes, and are cut short at {reader.total_limit:,}. {fix}"
        elif path.endswith((".md", ".mdc")) and (lines > LONG_LINES or size > LONG_BYTES):
            limits = f"{LONG_LINES} lines or {LONG_BYTES:,} bytes"
            yield "long", f"This file is too long: {lines:,} lines and {size:,} bytes, past {limits}. {fix}"

    @property
    def _largest(self) -> str:
        return max(self.at_start, key=lambda path: self.at_start[path])
