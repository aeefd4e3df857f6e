"""Which changed files decide what a repository's checks let through."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from loopd.change import Change
from loopd.config import pattern
from loopd.policy.domains.file_kind import among_tests

# Beside whatever is named as a test, or kept in a folder that is.
_TESTS = """
    *Test.* *Tests.* *Spec.* *IT.java *.feature *.bats *.t *.tftest.hcl
    *.snap __snapshots__/ testdata/ __fixtures__/ *.golden *.expected expected.* expected[_-]*
"""
_SETTINGS = """
    Makefile makefile GNUmakefile *.mk justfile Justfile Taskfile.y*ml Rakefile magefile.go
    .pre-commit-config.y*ml .editorconfig .yamllint* .markdownlint* .sqlfluff*
    .gitignore .ignore .bazelrc .bazelignore .hadolint.y*ml
    .semgrepignore .gitleaks* .trivyignore* .checkov.y*ml .snyk deny.toml **/.cargo/audit.toml

    conftest.py sitecustomize.py usercustomize.py *.pth pytest.ini .pytest.ini
    pytest.toml tox.ini noxfile.py .coveragerc .flake8 .pylintrc pylintrc .bandit
    mypy.ini .mypy.ini pyrightconfig.json ruff.toml .ruff.toml
    tox.toml hatch.toml ty.toml pyrefly.toml .isort.cfg

    jest.* vitest.* vite.config.* karma.conf.* playwright.config.* cypress.config.*
    setupTests.* .mocharc* .nycrc* .c8rc* .eslintrc* .eslintignore eslint.config.*
    .prettierrc* .prettierignore prettier.config.* biome.json* .stylelintrc*
    tsconfig*.json jsconfig.json .npmrc .yarnrc* bunfig.toml turbo.json nx.json
    ava.config.* .taprc jasmine.json .oxlintrc* lerna.json deno.jsonc

    .rspec .rubocop*.yml .standard*.yml .simplecov **/sorbet/config
    phpunit.xml* phpstan*.neon* psalm*.xml phpcs.xml* behat.y*ml .php-cs-fixer* pint.json
    .golangci.* staticcheck.conf go.work
    clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml **/.cargo/config* nextest.toml
    gradlew mvnw .mvn/ checkstyle*.xml detekt*.yml junit-platform.properties testng.xml
    *.runsettings .clang-tidy .swiftlint.yml analysis_options.yaml .credo.exs
    *.ruleset .globalconfig xunit.runner.json dart_test.yaml *.xctestplan
    .shellcheckrc .tflint.hcl
"""
# These hold dependencies too, so only these keys count.
_PARTS = {
    "package.json": """
        /scripts /workspaces /jest /mocha /ava /tap /nyc /c8
        /eslintConfig /eslintIgnore /prettier /xo /standard
    """,
    "composer.json": "/scripts",
    "deno.json": "/tasks /test /lint /fmt /exclude",
    "pyproject.toml": """
        /tool !/tool/poetry !/tool/uv !/tool/setuptools* !/tool/flit !/tool/maturin !/tool/pdm !/tool/hatch
        /tool/pdm/scripts /tool/hatch/envs pytest11
    """,
    "setup.cfg": "* !/metadata !/options* pytest11",
    "Cargo.toml": """
        lints /test /profile/test /lib/test /lib/doctest /lib/harness /package/autotests
        /workspace/default-members /workspace/exclude
    """,
}
# The same, where the file is a program or XML: a line counts that has one of these words.
_BUILD_FILES = """
    pom.xml *.gradle *.gradle.kts gradle.properties build.sbt CMakeLists.txt meson.build
    *.csproj *.fsproj Directory.Build.* *.sln *.slnx mix.exs Package.swift BUILD BUILD.bazel
"""
# A part that leaves the build takes its tests with it.
_PART_OF_BUILD = re.compile(
    r"<module>|<Project Path|^\s*(include|Project\(|add_subdirectory|subdir\()|test(Target)?\(|useJUnit"
)
_SWITCH = re.compile(
    r"skip|exclude|ignore|enabled|disabled|only_?if|fail|warn|werror|add_test|testing|test_?(project|path)",
    re.IGNORECASE,
)


def is_test(change: Change) -> bool:
    """Its helpers and data too."""
    return not is_setting(change) and (among_tests(change) or _is_one_of(_TESTS, change.path))


def is_setting(change: Change) -> bool:
    # A new go.mod takes its folder out of ./... in the module around it.
    is_nested_module = change.old is None and change.path.endswith("/go.mod")
    return is_nested_module or _is_one_of(_SETTINGS, change.path)


def holds_dependencies(change: Change) -> bool:
    """Then it cannot be put back whole."""
    return change.path.rpartition("/")[2] in _PARTS


def edited_parts(change: Change) -> list[str]:
    """What it edits of the checks, in a file that cannot be put back whole."""
    name = change.path.rpartition("/")[2]
    if name in _PARTS:
        return _edited_keys(change, name)
    removed = _lines(change.old, change.removed)
    added = _lines(change.new, change.added)
    if _is_one_of(_BUILD_FILES, name) and any(map(_SWITCH.search, removed + added)):
        return ["a switch for tests or warnings"]
    if _is_one_of(_BUILD_FILES, name) and any(map(_PART_OF_BUILD.search, removed)):
        return ["which parts are built and tested"]
    if name.endswith(".rs") and _weakens_inline_tests(change, added):
        return ["the tests that it holds"]
    return []


def _is_one_of(globs: str, path: str) -> bool:
    return pattern.globs(tuple(globs.split())).match_file(path.replace("\n", " "))


def _lines(text: str | None, numbers: Sequence[int]) -> list[str]:
    if not text:
        return []
    lines = text.split("\n")
    return [lines[number - 1] for number in numbers]


def _weakens_inline_tests(change: Change, added: list[str]) -> bool:
    before, mark, _ = (change.old or "").partition("#[cfg(test)]")
    if not mark:
        return False
    first_line = before.count("\n") + 1
    return any(number >= first_line for number in change.removed) or any("#[ignore" in line for line in added)


def _edited_keys(change: Change, name: str) -> list[str]:
    parse = _PARSERS[name.rpartition(".")[2]]
    try:
        old = dict(_leaves(parse(change.old))) if change.old else {}
        new = dict(_leaves(parse(change.new))) if change.new else {}
    except (ValueError, configparser.Error, RecursionError):
        return ["settings that cannot be read"]
    edited = [key for key in old | new if old.get(key) != new.get(key)]
    return [key.replace("/", ".") for key in edited if _is_one_of(_PARTS[name], key)]


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        yield path.removeprefix("/"), value
        return
    for key, inner in value.items():
        yield from _leaves(inner, f"{path}/{key}")


def _ini(text: str) -> Any:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return parser


_PARSERS: dict[str, Callable[[str], Any]] = {"json": json.loads, "toml": tomllib.loads, "cfg": _ini}
