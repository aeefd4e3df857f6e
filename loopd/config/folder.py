"""A user's folder, read as one configuration."""

import os
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from loopd.config import prompt_files, yaml
from loopd.config.classifier import Classifier
from loopd.config.loop import Loop
from loopd.config.policy import Policy, combine
from loopd.config.schema import Model, path_from, validate
from loopd.config.settings import Settings
from loopd.errors import ConfigError, LoopdError, Problem, Refused, choices

SETTINGS = "loopd.yaml"
STATE = ".loopd"
BAD_NAME = "A loop's name goes into branch names. Use letters, digits, - and _."
_EMPTY = "This file is empty, as after a bad save. Put its text back, or write {} if you mean it."
_NAME_TAKEN = "Another loop has this name, so this one does not run. Rename one file."


@dataclass
class Config:
    root: Path
    settings: Settings
    policy: Policy
    loops: dict[str, Loop] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    blockers: list[Problem] = field(default_factory=list)
    """The problems that leave the policy or the approvers in doubt. Nothing passes the gate meanwhile."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The last good version of each file."""
    documents: dict[str, yaml.Document] = field(default_factory=dict)

    def loop(self, name: str) -> Loop:
        if name in self.loops:
            return self.loops[name]
        raise LoopdError(f"There is no loop named {name}. {choices(name, self.loops)}")

    @property
    def prompt_files(self) -> list[str]:
        key = prompt_files.KEY
        return [file.removeprefix(key) for file in self.files if file.startswith(key)]

    def loops_reading(self, files: Container[str]) -> set[str]:
        """Those that are written in one of these files, or take a prompt from one."""
        names = set()
        for file in self.documents:
            if _model(file) is Loop and any(each in files for each in [file, *_prompts_of(file, self.files)]):
                names.add(Path(file).stem)
        return names

    def policy_in(self, repo: str) -> Policy:
        return self.policy.within(self.root, repo)

    def zone(self, loop: Loop) -> str:
        return loop.timezone or self.settings.timezone

    def classifier(self, loop: Loop) -> Classifier | None:
        """The loop's own, or the team's, or the loop's first agent."""
        named = loop.classifier or self.settings.classifier
        if named == "off":
            return None
        if named:
            return named
        for step in loop.worker + loop.reviewer:
            if step.agent:
                return Classifier(agent=step.agent, model=step.model, fallback=step.fallback)
        return None


def load(root: Path, last_good: Mapping[str, bytes] = {}) -> Config:
    """Read the folder. A broken file is reported, and stands as it is in `last_good`."""
    files: dict[str, bytes] = {}
    problems: list[Problem] = []

    @cache
    def tags() -> set[str]:
        """Asked for by the first loop, when every policy has been taken."""
        catalogue = _policy(files)[0].catalogue
        return {*catalogue, *(tag for entry in catalogue.values() for tag in entry.tags)}

    def take(file: str) -> None:
        try:
            data = yaml.read(path_from(root, file), file)
            _refuse_emptied(file, data, last_good.get(file, b""))
            document, parsed = _parse(file, data)
            if isinstance(parsed, Loop) and (unknown := list(_unknown_names(root, document, parsed, tags()))):
                raise ConfigError(*unknown)
            if isinstance(parsed, Loop):
                _require_tools(document, parsed, _settings(files))
                files.update(prompt_files.read_all(root, document, parsed))
            files[file] = data
        except ConfigError as error:
            problems.extend(error.problems)
            if file in last_good:
                files[file] = last_good[file]
                for each in _prompts_of(file, last_good):
                    files.setdefault(each, last_good[each])

    if (root / SETTINGS).exists() or (root / SETTINGS).is_symlink():
        take(SETTINGS)
    for file in _list_files(root, _settings(files).loop_folders, problems):
        take(file)
    return assemble(root, files, problems)


def prompt_paths(root: Path, loop_folders: list[str]) -> Iterator[Path]:
    """The prompt files that the folder's loops name now, whether or not they exist."""
    for file in _list_files(root, loop_folders, []):
        with suppress(ConfigError):
            data = yaml.read(path_from(root, file), file)
            for each in _prompts_of(file, {file: data}):
                yield root / each.removeprefix(prompt_files.KEY)


def _prompts_of(file: str, files: Mapping[str, bytes]) -> list[str]:
    """The keys that its prompt files have among `files`."""
    if _model(file) is not Loop:
        return []
    loop = _parse(file, files[file])[1]
    return [prompt_files.KEY + path for path in prompt_files.named_by(loop)]


def load_policy(root: Path) -> Policy:
    """The policy alone, for commands that need no loops. Any problem with it is an error."""
    problems: list[Problem] = []
    files = []
    for file in _yaml_files(root, "policies", problems):
        data = yaml.read(root / file, file)
        _refuse_emptied(file, data, b"")
        files.append(_parse(file, data))
    policy, between = combine(files)
    if problems or between:
        raise ConfigError(*problems, *between)
    return policy


def assemble(root: Path, files: dict[str, bytes], problems: list[Problem]) -> Config:
    """Join files that are each good, and check what they say of each other."""
    written = [file for file in sorted(files) if not file.startswith(prompt_files.KEY)]
    parsed = {file: _parse(file, files[file]) for file in written}
    policy, blockers = _policy(files)
    config = Config(
        root, _settings(files), policy, files=files, documents={f: d for f, (d, _) in parsed.items()}
    )
    for domain in config.settings.approvers.keys() - {"default", *policy.domains}:
        message = f"approvers: There is no domain named {domain}. {choices(domain, policy.domains)}"
        blockers.append(config.documents[SETTINGS].problem(("approvers", domain), message))
    unread = [each for each in problems if each.file not in files and _model(each.file) is not Loop]
    config.blockers = unread + blockers
    config.problems = problems + blockers
    for file, (document, loop) in parsed.items():
        if isinstance(loop, Loop) and Path(file).stem in config.loops:
            config.problems.append(document.problem((), _NAME_TAKEN))
        elif isinstance(loop, Loop):
            config.loops[Path(file).stem] = prompt_files.filled_in(loop, files)
    config.problems += _unknown_domains(config)
    config.problems = list(dict.fromkeys(config.problems))
    return config


def _unknown_domains(config: Config) -> Iterator[Problem]:
    """A monitor of a misspelt domain would be clean for ever."""
    known = config.policy.domains
    for file, document in config.documents.items():
        loop = config.loops.get(Path(file).stem) if _model(file) is Loop else None
        for name in (loop and loop.detect and loop.detect.unapproved) or []:
            if name not in known:
                message = f"There is no domain named {name}. {choices(name, known)}"
                yield document.problem(("detect", "unapproved"), message)


def is_loop_file(file: str) -> bool:
    return _model(file) is Loop and file.lower().endswith((".yaml", ".yml"))


def is_loop_name(name: str) -> bool:
    return bool(re.fullmatch(r"(?!.*\.\.)[^\W_][\w.-]{0,99}(?<!\.lock)", name))


def own_state(root: Path) -> Path:
    """The state folder, for making files in. Its owner's daemon could not change what root left there."""
    state = root / STATE
    state.mkdir(mode=0o700, exist_ok=True)
    if state.stat().st_uid != os.getuid():
        raise Refused(f"{state} belongs to another account. Run this as that one: sudo -u ACCOUNT loopd …")
    return state


def _refuse_emptied(file: str, data: bytes, last_good: bytes) -> None:
    """Comments alone may start a file, as they do after `init`, but they cannot replace what it said."""
    if _model(file) is Loop:
        return  # An empty loop is never valid.
    is_blank_policy = _model(file) is Policy and not data.strip()
    has_no_keys = not _parse(file, data)[0].lines
    if is_blank_policy or (has_no_keys and _parse(file, last_good)[0].data):
        raise ConfigError(Problem(file, 1, _EMPTY))


def _policy(files: Mapping[str, bytes]) -> tuple[Policy, list[Problem]]:
    return combine([_parse(file, data) for file, data in sorted(files.items()) if _model(file) is Policy])


def _settings(files: Mapping[str, bytes]) -> Settings:
    settings: Settings = _parse(SETTINGS, files.get(SETTINGS, b""))[1]
    return settings


def _model(file: str) -> type[Model]:
    if file in (SETTINGS, "loopd.yml"):
        return Settings
    return Policy if file.startswith("policies/") else Loop


@lru_cache(maxsize=8192)
def _parse(file: str, data: bytes) -> tuple[yaml.Document, Any]:
    if _model(file) is Loop and not is_loop_name(Path(file).stem):
        raise ConfigError(Problem(file, 1, BAD_NAME))
    document = yaml.parse(data, file)
    return document, validate(_model(file), document)


def _list_files(root: Path, loop_folders: list[str], problems: list[Problem]) -> Iterator[str]:
    if (root / "loopd.yml").exists():
        problems.append(Problem("loopd.yml", 1, f"Settings are read from {SETTINGS} only. Rename this file."))
    for folder in loop_folders:
        if not path_from(root, folder).is_dir():
            problems.append(
                Problem(SETTINGS, 1, f"loop_folders: {folder} is not a folder. Make it, or remove it.")
            )
    for folder in dict.fromkeys(["policies", "loops", *loop_folders]):
        yield from _yaml_files(root, folder, problems, also_read=[str(Path(each)) for each in loop_folders])


def _yaml_files(
    root: Path, folder: str, problems: list[Problem], also_read: Container[str] = ()
) -> Iterator[str]:
    directory = path_from(root, folder)
    try:
        paths = sorted(directory.iterdir()) if directory.is_symlink() or directory.exists() else []
    except OSError as error:
        problems.append(Problem(f"{folder}/", 1, f"Cannot be read: {error.strerror}."))
        return
    for path in paths:
        file, name = f"{folder.rstrip('/')}/{path.name}", path.name.lower()
        if name.startswith((".", "#", "~")):
            continue
        if name.endswith((".yaml", ".yml")):
            yield file
        elif name.endswith((".yaml.txt", ".yml.txt", ".ymal", ".yam")):
            problems.append(Problem(file, 1, "This file is not read. End its name in .yaml."))
        elif path.is_dir() and any(path.glob("*.y*ml")) and file not in also_read:
            problems.append(Problem(file, 1, f"Folders inside {folder}/ are not read. Move its files up."))


def _unknown_names(root: Path, document: yaml.Document, loop: Loop, tags: set[str]) -> Iterator[Problem]:
    """Each would leave a safeguard off, so the file counts as broken."""
    named: dict[yaml.Location, list[str]] = {
        ("catalogue",): loop.catalogue if "catalogue" in loop.model_fields_set else [],
        ("detect", "catalogue"): (loop.detect and loop.detect.catalogue) or [],
    }
    for at, names in named.items():
        for name in sorted(set(names) - tags):
            yield document.problem(
                at, f"No catalogue entry has the tag or name {name}. {choices(name, tags)}"
            )
    suites: dict[yaml.Location, str | None] = {
        ("depends_on",): loop.depends_on,
        ("detect", "eval"): loop.detect.eval if loop.detect else None,
    }
    for index, check in enumerate(loop.checks):
        if not isinstance(check, str):
            suites["checks", index] = check.eval
    # That suite grows out of later runs. Until it is there, each tick says so and starts no work.
    awaited = loop.detect.eval if loop.detect and loop.detect.find == "failures" else None
    for at, suite in suites.items():
        if suite and suite != awaited and not any(root.glob(f"evals/{suite}.y*ml")):
            yield document.problem(at, f"There is no suite evals/{suite}.yaml. Add it, or correct the name.")


def _require_tools(document: yaml.Document, loop: Loop, settings: Settings) -> None:
    for role, index, step in loop.steps:
        for name in step.tools:
            if name not in settings.tools:
                message = f"tools: {SETTINGS} has no tools named {name}. {choices(name, settings.tools)}"
                raise ConfigError(document.problem(document.step(role, index, "tools"), message))
