"""Which changed files decide what a sandbox's `setup` installs."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from loopd.change import Change
from loopd.config import pattern
from loopd.policy.shell.files_run import CHECKOUT, Read, files_run, is_shell_script

_MANIFESTS = """
    *.lock *.lockb *.lockfile *.lock.json *.lock.hcl *-lock.json *-lock.y*ml *.resolved
    .gitmodules .tool-versions mise.toml

    pyproject.toml setup.py setup.cfg Pipfile pixi.toml uv.toml pylock*.toml environment*.y*ml
    *requirements*.txt *requirements*.in *constraints*.txt .python-version
    **/requirements/**/*.txt **/requirements/**/*.in

    package.json npm-shrinkwrap.json pnpm-workspace.yaml deno.json* .npmrc .yarnrc* .nvmrc
    **/patches/*.patch

    go.mod go.sum go.work* Cargo.toml rust-toolchain* Gemfile *.gemspec gems.rb gems.locked
    composer.json mix.exs rebar.config pubspec.yaml Package.swift Podfile cpanfile
    pom.xml *.gradle *.gradle.kts gradle.properties *.versions.toml *.sbt deps.edn project.clj
    *.csproj *.fsproj *.vbproj Directory.*.props packages.config global.json
    conanfile.* vcpkg.json MODULE.bazel *.cabal stack.yaml Project.toml Manifest.toml
"""
_WORD = re.compile(r"[\w@+./*-]+")
_PIP_INCLUDE = re.compile(r"(?m)^[ \t]*(?:-r|-c|--requirement|--constraint)[ =]*(\S+)")
MAX_PIP_FILES = 100
_TASK_FILES = ("makefile", "justfile")


def is_manifest(change: Change) -> bool:
    """Or a lock file."""
    return pattern.globs(tuple(_MANIFESTS.split())).match_file(change.path.replace("\n", " "))


def run_by(setup: Sequence[str], read: Read) -> set[str]:
    found: set[str] = set()
    for command in setup:
        found |= files_run(command, CHECKOUT, read)
    return found


def inputs_of(setup: Sequence[str], changes: list[Change], read: Read) -> list[Change]:
    """Manifests, submodules, and the files that `setup` or its scripts run or name."""
    if not setup:
        return []
    run = run_by(setup, read)
    names = _names(setup, {path: read(f"{CHECKOUT}/{path}") for path in run})
    names |= _included_by_pip(names, read)
    globs = [f"*/{name}" for name in names]
    found = []
    for change in changes:
        is_named = change.path in run or any(fnmatchcase(f"/{change.path}", each) for each in globs)
        if is_named or is_manifest(change) or change.opaque == "submodule":
            found.append(change)
    return found


def _names(setup: Sequence[str], files: dict[str, str]) -> set[str]:
    """Globs for the end of a path, since a command may have changed its folder."""
    words = set(_WORD.findall("\n".join(setup)))
    for path, text in files.items():
        if is_shell_script(path, text):
            words.update(_WORD.findall(text))
    for path, text in files.items():
        if path.lower().endswith(_TASK_FILES):
            words.update(_words_of_tasks(text, words))
    ends = {word.rpartition("./")[2].lstrip("/") for word in words}
    return {word for word in ends if re.search(r"\w", word)}


def _included_by_pip(names: set[str], read: Read) -> set[str]:
    """A file of requirements may take in others, of any name."""
    found: set[str] = set()
    pending = [name for name in names if name.endswith((".txt", ".in"))]
    while pending and len(found) < MAX_PIP_FILES:
        file = pending.pop()
        for name in _PIP_INCLUDE.findall(read(f"{CHECKOUT}/{file}")):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file), name))
            if path not in found and not path.startswith(("../", "/")):
                found.add(path)
                pending.append(path)
    return found


def _words_of_tasks(text: str, asked: set[str]) -> Iterator[str]:
    """Of the targets and variables that are asked for, and of those that they use."""
    blocks: dict[str, list[str]] = {}
    for block in re.split(r"\n(?=\S)", text):
        if words := _WORD.findall(block):
            blocks.setdefault(words[0], []).extend(words)
    pending = list(asked)
    while pending:
        words = blocks.pop(pending.pop(), [])
        pending += words
        yield from words
