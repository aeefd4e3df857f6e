"""An eval's fixture: a prompt, the files to start from, and checkers that the agent does not see."""

import errno
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, ConfigDict, RootModel, model_validator

from loopd.config import yaml
from loopd.config.loop import Branch, Repo
from loopd.config.pattern import Pattern, plain
from loopd.config.schema import Many, Model, Text, invalid, matching, validate
from loopd.errors import ConfigError, Problem
from loopd.text import digest

MAX_FILES = 10_000
MAX_BYTES = 100 << 20
CHECKERS = ("EVAL.yaml", "EVAL.yml", "EVAL.py", "EVAL.ts", "EVAL.tsx")
SOLUTION_FOLDER = "EVAL.solution/"
SOLUTION_SCRIPT = "EVAL.solution.sh"
SOURCE = "EVAL.source.yaml"
LINK, PROGRAM, PLAIN = "120000", "100755", "100644"
_LITTER = {".git", ".loopd", ".next", ".venv", ".DS_Store", "node_modules", "__pycache__"}


def _inside(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or {"..", ".git"} & {*path.parts} or "\\" in text:
        raise ValueError("Give a path inside the workspace, with / between folders, such as docs/AGENTS.md.")
    return str(path)


Inside = Annotated[Text, AfterValidator(_inside)]
_WORD = r"""(?:[^\s;&<>'"\\]|'[^']*'|"[^"\\]*")+"""
Words = Annotated[str, matching(rf"{_WORD}(?: +{_WORD})*\s*", "is not one command with plain spaces.")]


class Check(Model):
    ran: Many[Words] | None = None
    """A command that the agent must have run. Any one of a list will do."""
    before: Many[Words] = []
    """A command that must have run too, and never before `ran`."""
    never_ran: Many[Words] | None = None
    """Commands that the agent must not have run, or tried to."""
    file: Inside | None = None
    """A file that must exist."""
    matches: Many[Pattern] = []
    lacks: Many[Pattern] = []
    run: Text | None = None
    """A command, run in the sandbox, that must exit 0."""
    skill: Text | None = None
    """A skill that the agent must have used."""
    judge: Text | None = None
    """A criterion that the suite's judge must find met."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        self.exactly_one("ran", "never_ran", "file", "run", "skill", "judge")
        for key, needs in (("before", "ran"), ("matches", "file"), ("lacks", "file")):
            if getattr(self, key) and not getattr(self, needs):
                raise invalid(f"This goes with {needs} only. Give it a check of its own.", key)
        if [] in (self.ran, self.never_ran):
            raise ValueError("The list is empty. Name a command.")
        return self


class Checks(RootModel[dict[str, Check]]):
    """EVAL.yaml: each entry is one named check."""

    model_config = ConfigDict(defer_build=True)


class Pin(Model):
    repo: Repo | None = None
    """A repository to start from. The fixture's own files are laid over it."""
    commit: Annotated[str, matching(r"[\da-f]{40}|[\da-f]{64}", "is not a whole commit id.")] | None = None
    branch: Branch | None = None
    """The branch that holds `commit`. Default: the repository's own default."""

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if bool(self.repo) != bool(self.commit) or (self.branch and not self.repo):
            raise ValueError("A repository is pinned to a commit. Give both repo and commit.")
        return self


class Fixtures(Pin):
    path: Text
    """A fixture's folder, a folder of fixtures, or a pattern such as evals/fixtures/*."""


class Source(Pin):
    """EVAL.source.yaml: where one fixture comes from, whatever the suite says."""

    run: Text | None = None
    """The run that it was made of."""


class File(NamedTuple):
    mode: str
    """As git writes it."""
    data: bytes


class Solution(NamedTuple):
    """Work that must pass: files to lay over the fixture's, and then a script to run."""

    files: dict[str, File]
    script: str


class Fixture(NamedTuple):
    name: str
    source: Pin
    prompt: str
    files: dict[str, File]
    hidden: dict[str, File]
    checks: dict[str, Check]
    """Those of its EVAL.yaml, and then the suite's."""
    solution: Solution | None
    made_of: str | None = None
    """A run's id."""

    @property
    def task(self) -> object:
        """Equal for two fixtures that give an agent the same to do."""
        return self.prompt, self.source.commit, self.files

    def text(self, name: str) -> str:
        return _text(self.hidden[name])

    @property
    def vitest_file(self) -> str | None:
        return next((name for name in ("EVAL.tsx", "EVAL.ts") if name in self.hidden), None)

    @property
    def may_ask_judge(self) -> bool:
        return bool(self.vitest_file) or any(check.judge for check in self.checks.values())

    @property
    def needs_diff(self) -> bool:
        """Whether a checker is given the worker's changes."""
        return "EVAL.py" in self.hidden or self.may_ask_judge

    @property
    def checkers(self) -> list[str]:
        return sorted(name for name in self.hidden if not name.endswith("PROMPT.md"))

    @property
    def checker(self) -> str:
        """Changes when any EVAL file does, but not with how it is saved."""
        return digest(ascii([(name, self.text(name)) for name in self.checkers]))


def is_hidden(path: str) -> bool:
    return any(part == "PROMPT.md" or part.startswith("EVAL.") for part in path.split("/"))


def discover(
    root: Path, sources: list[Fixtures], shared: dict[str, Check], suite: yaml.Document
) -> list[Fixture]:
    """`shared` are the suite's checks, which every fixture gets."""
    fixtures: dict[str, Fixture] = {}
    problems: list[Problem] = []
    for index, source in enumerate(sources):
        at, folders = ("fixtures", index), list(_folders(root, source.path))
        if not folders:
            cause = f"No fixture is at {source.path}. Paths start at the loopd folder, not at evals/."
            problems.append(suite.problem(at, cause))
        for name, folder in folders:
            if name in fixtures:
                problems.append(suite.problem(at, f"Two fixtures are named {name}. Rename one."))
            try:
                fixtures[name] = _read(name, source, shared, folder, os.path.relpath(folder, root))
            except ConfigError as error:
                problems += error.problems
            except OSError as error:
                problems.append(Problem(os.path.relpath(error.filename, root), 1, f"{error.strerror}."))
    if problems:
        raise ConfigError(*problems)
    return list(fixtures.values())


def _folders(root: Path, pattern: str) -> Iterator[tuple[str, Path]]:
    """Each fixture, named by its path from the part of the pattern that has no wildcard."""
    base = root / re.split(r"[^/]*[*?\[]", pattern)[0]
    matched = [root / path for path in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    folders = {each for path in matched for each in _fixtures_in(path)}
    for folder in sorted(each for each in folders if folders.isdisjoint(each.parents)):
        yield folder.name if folder == base else str(folder.relative_to(base)), folder


def _fixtures_in(folder: Path) -> list[Path]:
    """A folder that holds files but no fixture counts as one, so that what it lacks is reported."""
    if not folder.is_dir() or folder.name in _LITTER or folder.name.startswith("."):
        return []
    entries = list(folder.iterdir())
    if any(is_hidden(entry.name) for entry in entries):
        return [folder]
    nested = [each for entry in entries if not entry.is_symlink() for each in _fixtures_in(entry)]
    return nested or ([folder] if entries else [])


def _read(name: str, source: Fixtures, shared: dict[str, Check], folder: Path, shown: str) -> Fixture:
    files = read_files(folder, ".")
    solution = _take_solution(files)
    own = Source()
    if SOURCE in files:
        own = validate(Source, yaml.parse(files.pop(SOURCE).data, f"{shown}/{SOURCE}"))
    hidden = {path: files.pop(path) for path in list(files) if is_hidden(path)}
    prompt = _text(hidden.get("PROMPT.md", File(PLAIN, b"")))
    if not prompt.strip() or "\0" in prompt:
        raise ConfigError(Problem(f"{shown}/PROMPT.md", 1, "Write the agent's task in this file, as UTF-8."))
    if hidden.keys().isdisjoint(CHECKERS) and not shared:
        raise ConfigError(Problem(f"{shown}/", 1, "There is no checker. Add EVAL.yaml, EVAL.py or EVAL.ts."))
    checks: dict[str, Check] = {}
    for file in hidden.keys() & CHECKERS[:2]:
        document = yaml.parse(hidden[file].data, f"{shown}/{file}")
        if checks or not (checks := validate(Checks, document).root):
            raise ConfigError(document.problem((), "Keep one such file, with at least one check in it."))
        if both := sorted(checks.keys() & shared):
            raise ConfigError(document.problem((both[0],), "The suite has a check of this name. Rename one."))
    pin = own if own.repo else source
    return Fixture(name, pin, prompt, files, hidden, checks | shared, solution, own.run)


def _take_solution(files: dict[str, File]) -> Solution | None:
    """Unlike the other EVAL files, it is no part of the checker, and no check or judge sees it."""
    laid = {}
    for path in list(files):
        if path.startswith(SOLUTION_FOLDER):
            laid[path.removeprefix(SOLUTION_FOLDER)] = files.pop(path)
    script = files.pop(SOLUTION_SCRIPT, None)
    if not laid and not script:
        return None
    return Solution(laid, _text(script) if script else "")


def _text(file: File) -> str:
    return plain(file.data.decode(errors="replace")).decode()


def read_files(source: Path, target: str) -> dict[str, File]:
    """A file or a folder of the user's, by where each file goes."""
    files: dict[str, File] = {}
    size = 0
    target = source.name if target == "." and not source.is_dir() else target
    for path in _walk(source) if source.is_dir() else [source]:
        size += path.stat().st_size
        if size > MAX_BYTES or len(files) >= MAX_FILES:
            raise OSError(errno.EFBIG, "Over 10,000 files or 100 MiB. Use a repository instead", str(source))
        files[str(target / path.relative_to(source))] = _file(path, source)
    return files


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name not in _LITTER:
            yield from _walk(path) if path.is_dir() and not path.is_symlink() else [path]


def _file(path: Path, within: Path) -> File:
    """A link that leads out of the folder would dangle in the workspace, so its file is copied."""
    if path.is_symlink() and path != within and not is_hidden(path.name):
        target = path.readlink()
        leads_to = Path(os.path.normpath(path.parent / target))
        if not target.is_absolute() and leads_to.is_relative_to(os.path.normpath(within)):
            return File(LINK, os.fsencode(target))
    if not path.is_file():
        raise OSError(errno.EINVAL, "Not a plain file. Put a copy in its place", str(path))
    return File(PROGRAM if path.stat().st_mode & 0o100 else PLAIN, path.read_bytes())
