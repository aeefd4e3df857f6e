"""Telling what tools generate from what somebody wrote.

It is generated if it has a name that only tools use, such as node_modules, or is a folder such as
build that stands at the top of a project. So src/build/ is not.
"""

from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

_TOOLS_OWN = """
    node_modules bower_components .yarn .pnpm-store .npm .pnp.* .next .nuxt .svelte-kit .turbo .angular
    __pycache__ site-packages .venv .tox .nox .eggs *.egg-info .hypothesis .ipynb_checkpoints
    .gradle .bundle .terraform .dart_tool .build CMakeFiles DerivedData Pods .idea .DS_Store
    .*cache .coverage .coverage.* coverage.xml lcov.info htmlcov .nyc_output
    *.pyc *.o *.a *.so *.dylib *.dll *.exe *.class *.tsbuildinfo *.log *.tmp *.swp *.orig *.pid *~
"""
_OUTPUT_FOLDERS = """
    build _build dist out target bin obj vendor deps venv env coverage test-results _site tmp log logs
"""
_PROJECT_FILES = """
    package.json pyproject.toml setup.py requirements.txt Cargo.toml go.mod pom.xml build.gradle*
    Gemfile composer.json mix.exs pubspec.yaml CMakeLists.txt Makefile conf.py *.csproj
"""


def among(paths: set[str], others: set[str]) -> set[str]:
    """Those of `paths` that are generated. `others` are the rest of the tree's files."""
    markers = GitIgnoreSpec.from_lines(_PROJECT_FILES.split()).match_files(others)
    projects = {PurePosixPath(), *(PurePosixPath(path).parent for path in markers)}
    written = {folder for path in others for folder in PurePosixPath(path).parents}
    outputs = {project / name for project in projects for name in _OUTPUT_FOLDERS.split()} - written

    found = set(GitIgnoreSpec.from_lines(_TOOLS_OWN.split()).match_files(paths))
    return found | {path for path in paths - found if not outputs.isdisjoint(PurePosixPath(path).parents)}
