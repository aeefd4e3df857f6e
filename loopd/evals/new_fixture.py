"""Writing a fixture into a suite, and the suite too if there is none."""

import glob
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from loopd.config import folder as folders
from loopd.config import suite as suites
from loopd.config.fixture import (
    PLAIN,
    PROGRAM,
    SOLUTION_FOLDER,
    SOLUTION_SCRIPT,
    SOURCE,
    Check,
    File,
    Solution,
    Source,
    is_hidden,
)
from loopd.config.step import Step
from loopd.errors import LoopdError


@dataclass(frozen=True)
class Draft:
    name: str
    source: Source
    prompt: str
    checks: dict[str, Check]
    solution: Solution | None
    is_masked: bool
    """Something was taken out that looked like a secret."""
    loop: str
    worker: Step | None
    sandbox: dict[str, Any]
    """These three are for a suite that has yet to be written."""


class Added(NamedTuple):
    suite: str
    fixture: str
    folder: str
    is_new_suite: bool


def add(root: Path, suite: str, draft: Draft) -> Added:
    """Nothing stays written unless the suite then loads, with this fixture in it."""
    name = Path(suite).name.removesuffix(".yaml").removesuffix(".yml")
    is_new = name not in [path.stem for path in suites.paths(root)]
    file = root / f"evals/{name}.yaml"
    if is_new:
        _write(file, _new_suite(name, draft))
    made = None
    try:
        folder = _home(root, suites.parse(root, name)[0], name) / draft.name
        shown = os.path.relpath(folder, root)
        if folder.exists():
            raise LoopdError(f"{shown} exists. Delete it to make it anew.")
        made = folder
        for path, each in _files(draft).items():
            _write(folder / path, each)
        fixtures = [
            each.name for each in suites.load(root, name).fixtures if each.made_of == draft.source.run
        ]
        if len(fixtures) > 1:
            raise LoopdError(f"{name} already has a fixture of that run. It would count twice.")
    except BaseException:
        if made:
            shutil.rmtree(made, ignore_errors=True)
        if is_new:
            file.unlink()
        raise
    return Added(name, fixtures[0], shown, is_new)


def _new_suite(name: str, draft: Draft) -> File:
    if not folders.is_loop_name(name):
        raise LoopdError(f"{name} cannot be a suite's name. Use letters, digits, - and _.")
    if draft.worker is None:
        fix = f"Write evals/{name}.yaml first, with a worker and a judge."
        raise LoopdError(
            f"There is no suite named {name}, and {draft.loop} has no agent to make one with. {fix}"
        )
    suite = {
        "description": "Work that was rejected or corrected",
        "fixtures": f"evals/{name}/*",
        "worker": draft.worker.model_dump(include={"agent", "model"}, exclude_none=True),
    }
    if draft.sandbox:
        suite["sandbox"] = draft.sandbox
    return _as_yaml(suite)


def _home(root: Path, suite: suites.Suite, name: str) -> Path:
    """The first folder in which the suite takes every folder for a fixture."""
    for source in suite.fixtures:
        path = re.sub(r"(/\*+)+/?$", "", source.path)
        is_fixture = any(is_hidden(each.name) for each in (root / path).glob("*"))
        if not glob.has_magic(path) and not is_fixture:
            return root / path
    raise LoopdError(f"{name} lists its fixtures one by one. Add a folder for more, such as evals/{name}/*.")


def _files(draft: Draft) -> dict[str, File]:
    checks = {name: check.model_dump(exclude_unset=True) for name, check in draft.checks.items()}
    files = {
        "PROMPT.md": File(PLAIN, draft.prompt.encode()),
        "EVAL.yaml": _as_yaml(checks),
        SOURCE: _as_yaml(draft.source.model_dump(exclude_none=True)),
    }
    if draft.solution:
        files |= {SOLUTION_FOLDER + path: file for path, file in draft.solution.files.items()}
        if draft.solution.script:
            files[SOLUTION_SCRIPT] = File(PLAIN, os.fsencode(draft.solution.script))
    return files


def _as_yaml(data: dict[str, Any]) -> File:
    return File(PLAIN, yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100).encode())


def _write(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(file.data)
    if file.mode == PROGRAM:
        path.chmod(0o755)
