"""The files of a checkout that a command runs, or takes its settings from."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from itertools import pairwise

from loopd.policy.shell.programs import locate, operands, program
from loopd.policy.shell.trace import Call, Trace

CHECKOUT = "$LOOPD_CHECKOUT"
ELSEWHERE = "$PWD"
MAX_FOLLOWED = 100

Read = Callable[[str], str]
"""A file's text, or nothing. Its path starts with CHECKOUT or ELSEWHERE."""

# Those that the trace does not already know as wrappers.
_RUNS_OPERANDS = (
    "perl lua rscript tsx ts-node deno bun pytest bats jest vitest mocha rspec phpunit ansible-playbook"
)
_RUNS_MODULES = ("python", "pypy", "uv", "coverage")
_TAKES_A_PROGRAM = "make just awk sed grep jq psql"
_TASK_FILES = {
    "make": "Makefile makefile GNUmakefile",
    "just": "justfile Justfile .justfile",
    "rake": "Rakefile",
    "task": "Taskfile.yml Taskfile.yaml",
    "tox": "tox.ini",
    "nox": "noxfile.py",
    "npm": "package.json",
    "pnpm": "package.json",
    "yarn": "package.json",
    "bun": "package.json",
    "composer": "composer.json",
}
_FOLDER_OPTION = re.compile(r"-C|--directory|--prefix|--cwd|--dir")
_SETTINGS_OPTION = re.compile(r"--[\w-]*(config|rc|settings|rules|baseline|makefile)[\w-]*")
_SETTINGS = re.compile(r".*(\.(ini|toml|cfg|conf|json|ya?ml|xml|neon)|rc|config\.\w+)")
_SHELL_SCRIPT = re.compile(r"#!.*sh\b")
_TOOL = re.compile(r".*(\.(ba)?sh|/(scripts?|tools|ci|hack)/.*)")
_INCLUDE = re.compile(r"^[-s]?include[\t ]+([^#\n]*)", re.MULTILINE)
_RECIPE = re.compile(r"^[\t ]+[@+-]*(.*)", re.MULTILINE)


def files_run(command: str, cwd: str, read: Read) -> set[str]:
    """Paths in the checkout. Shell scripts are followed, and task files as far as the scripts they run."""
    found: set[str] = set()
    pending = [(command, cwd, False)]
    for _ in range(MAX_FOLLOWED):
        if not pending:
            break
        script, folder, is_task = pending.pop(0)
        for call in Trace(script, folder).calls:
            for path in _paths(call):
                # A task file also has tasks that start the product.
                if path in found or (is_task and not _TOOL.fullmatch(path)):
                    continue
                found.add(path)
                pending += _scripts_in(path, call, read)
    return {path.removeprefix(f"{CHECKOUT}/") for path in found if path.startswith(f"{CHECKOUT}/")}


def is_shell_script(path: str, text: str) -> bool:
    return path.endswith((".sh", ".bash")) or bool(_SHELL_SCRIPT.match(text))


def _paths(call: Call) -> list[str]:
    return [posixpath.normpath(locate(call.cwd, word)) for word in _words(call.argv)]


def _words(argv: list[str]) -> Iterator[str]:
    name = program(argv[0])
    args = [part for arg in argv[1:] for part in (arg.split("=", 1) if arg.startswith("--") else [arg])]
    yield argv[0]
    if name in _RUNS_OPERANDS.split() or (name, args[:1]) == ("go", ["run"]):
        yield from operands(args)
    folder = "."
    for option, value in pairwise(args):
        if _FOLDER_OPTION.fullmatch(option):
            folder = value
        if option == "-m" and name.startswith(_RUNS_MODULES):
            yield from _module_files(value)
        names_settings = _SETTINGS_OPTION.fullmatch(option) or (option == "-c" and _SETTINGS.fullmatch(value))
        if names_settings or (option == "-f" and name in _TAKES_A_PROGRAM.split()):
            yield value
    for task_file in _TASK_FILES.get(name, "").split():
        yield f"{folder}/{task_file}"


def _module_files(module: str) -> list[str]:
    """Python looks in the checkout first, so a file there can stand in for an installed tool."""
    stem = module.replace(".", "/")
    return [f"{stem}.py", f"{stem}/__init__.py", f"{stem}/__main__.py"]


def _scripts_in(path: str, call: Call, read: Read) -> list[tuple[str, str, bool]]:
    """Each with the folder that it runs in, and whether it is a task."""
    folder, name = posixpath.split(path)
    text = read(path)
    if is_shell_script(path, text):
        script = re.sub(r"\$0|\$\{BASH_SOURCE\[0\]\}", lambda _: path, text)
        return [(script, call.cwd, False)]
    if name == "package.json":
        return [(_package_scripts(text), folder, True)]
    if name.lower().endswith(("makefile", "justfile")):
        return _in_makefile(text, folder)
    if program(call.argv[0]) == "make":
        return _in_makefile(text, call.cwd)
    return []


def _in_makefile(text: str, folder: str) -> list[tuple[str, str, bool]]:
    recipes = "\n".join(f"({line})" for line in _RECIPE.findall(text))
    included = " ".join(_INCLUDE.findall(text)).split()
    as_commands = "\n".join(f"make -f {shlex.quote(path)}" for path in included)
    return [(recipes, folder, True), (as_commands, folder, False)]


def _package_scripts(text: str) -> str:
    try:
        return "\n".join(f"({script})" for script in json.loads(text)["scripts"].values())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""
