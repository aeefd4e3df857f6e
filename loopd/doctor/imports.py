"""The files that a rule file imports, and those that its author meant it to."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from loopd.agents.rule_files import RuleFiles
from loopd.doctor import markdown
from loopd.doctor.files import Files

IMPORT_LINE = r"(?m)^@([^\s\[]\S*) *$"
_LOOKS_LIKE_A_PATH = r"(\.\.?|~)/.+|.+\.(mdc?|txt)"
_LOOSE_IMPORT = re.compile(
    r"""(?<![\w.])@
    (?:import\ |include\ |\[[^\]\n]{0,200}\]\()?  # As other tools write it.
    [\ "'<]?
    ([^\n@]{1,300}?\.(?:mdc?|txt))\b""",
    re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class Imports:
    reader: RuleFiles
    files: Files

    def expanded(self, path: str) -> list[str]:
        """What the agent takes the file to import, whether or not that exists."""
        if not self._expands(path):
            return []
        return self._targets(path, self.reader.imports)

    def on_own_line(self, path: str) -> list[str]:
        return self._targets(path, IMPORT_LINE)

    def meant(self, path: str) -> list[str]:
        """The documents in the repository that the file names after an @, in any way."""
        if not self._expands(path):
            return []
        targets = []
        for written in dict.fromkeys(_LOOSE_IMPORT.findall(self._prose(path))):
            name = written.replace("\\ ", " ").replace("\\", "/").lstrip("/")
            targets.append(_beside(path, name))
        return list(filter(self.files.real, targets))

    def closure(self, paths: Iterable[str]) -> dict[str, int]:
        """The size of each file, and of all that it imports. A link counts once."""
        sizes = {}
        seen = set()
        pending = [(path, 0) for path in paths]
        for path, depth in pending:
            real = self.files.real(path)
            if not real or real in seen or path in self.reader.excluded:
                continue
            seen.add(real)
            sizes[path] = real.stat().st_size
            if depth != self.reader.import_depth:
                pending += [(target, depth + 1) for target in self.expanded(path)]
        return sizes

    def faults(self, path: str, read: set[str]) -> Iterator[tuple[str, str]]:
        """Each target that does not arrive, and why. `read` holds resolved paths."""
        if self.reader.follows_references:
            return
        expanded = self.expanded(path)
        meant = self.meant(path)
        for target in dict.fromkeys([*expanded, *meant, *self.on_own_line(path)]):
            if self.files.resolved(target) in read or target in self.reader.excluded:
                continue
            # A file's name with stray marks round it is reported under that name.
            if self.files.real(target) or not any(each in target for each in meant):
                yield target, self._why_unread(path, target, target in expanded)

    def _why_unread(self, path: str, target: str, is_expanded: bool) -> str:
        if not self._expands(path):
            cause = f"The agent does not expand @ here, so {target} is not read."
            return f"{cause} Put its rules in this file."
        if not self.files.real(target):
            cause = f"It imports {target}, which is not in the repository."
            return f"{cause} Correct the path, which starts at this file's folder."
        if is_expanded:
            depth = self.reader.import_depth
            cause = f"The agent goes {depth} imports deep, so {target} is not read."
            return f"{cause} Import it from {self.reader.main}."
        name = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{path}"))
        cause = f"The agent cannot parse the import of {target}, so that is not read."
        right = self.reader.import_example.format(name)
        return f"{cause} Write {right} on a line of its own, with no space in the path."

    def _expands(self, path: str) -> bool:
        return bool(self.reader.imports) and not re.fullmatch(self.reader.imports_not_in, path)

    def _prose(self, path: str) -> str:
        if not path.endswith(markdown.SUFFIXES):
            return ""
        return markdown.prose(self.files.text(path))

    def _targets(self, path: str, pattern: str) -> list[str]:
        """A handle or a package that starts with @ is no target."""
        targets = []
        for written in dict.fromkeys(re.findall(pattern, self._prose(path))):
            name = written.replace("\\ ", " ")
            target = _beside(path, name)
            if re.fullmatch(_LOOKS_LIKE_A_PATH, name) or self.files.real(target):
                targets.append(target)
        return targets


def _beside(path: str, name: str) -> str:
    if name.startswith("~"):
        return name
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
