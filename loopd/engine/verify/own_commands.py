"""The repository's files that a loop's own commands run: checks, `setup`, `detect.run` and `apply.run`."""

from contextlib import suppress
from functools import partial

from loopd.change import MAX_FILE_BYTES, Change
from loopd.config.loop import ApplyCommand, Loop
from loopd.engine.open_run import OpenRun
from loopd.policy import dependencies
from loopd.policy.domains import check_files
from loopd.policy.shell.files_run import CHECKOUT, ELSEWHERE, files_run
from loopd.results import Hit

DOMAIN = "controls"


def run_by_checks(opened: OpenRun) -> set[str]:
    found: set[str] = set()
    for command in opened.loop.check_commands:
        found |= files_run(command, CHECKOUT, partial(_read, opened))
    return found


def run_by_setup(opened: OpenRun) -> set[str]:
    return dependencies.run_by(opened.runner.sandbox.setup, partial(_read, opened))


def inputs_of_setup(opened: OpenRun, changes: list[Change]) -> list[Change]:
    return dependencies.inputs_of(opened.runner.sandbox.setup, changes, partial(_read, opened))


def host_hits(opened: OpenRun, changes: list[Change]) -> list[Hit]:
    """Whoever edits a file that a host command runs is out of the sandbox."""
    today = opened.config.loops.get(opened.run.loop, opened.loop)
    hits = []
    for key, command in dict.fromkeys(_host_commands(opened.loop) + _host_commands(today)):
        paths = files_run(command, ELSEWHERE, partial(_read, opened))
        for change in changes:
            is_excepted = all(policy.excepts(DOMAIN, change.path) for policy in opened.policies)
            if change.path in paths and _alters_what_runs(change) and not is_excepted:
                hits.append(Hit(DOMAIN, change.path, 0, f"the loop's {key} runs this file on the host"))
    return hits


def prompt_hits(opened: OpenRun, changes: list[Change]) -> list[Hit]:
    """A repository may hold the loopd folder, and a prompt file is part of its loop."""
    ends = tuple(f"/{path}" for path in opened.config.prompt_files)
    hits = []
    for change in changes:
        is_excepted = all(policy.excepts(DOMAIN, change.path) for policy in opened.policies)
        if f"/{change.path}".endswith(ends) and not is_excepted:
            hits.append(Hit(DOMAIN, change.path, 0, "a loop has a prompt_file of this name"))
    return hits


def _alters_what_runs(change: Change) -> bool:
    return not check_files.holds_dependencies(change) or bool(check_files.edited_parts(change))


def _host_commands(loop: Loop) -> list[tuple[str, str]]:
    commands = []
    if loop.detect and loop.detect.run:
        commands.append(("detect.run", loop.detect.run))
    if isinstance(loop.apply, ApplyCommand):
        commands.append(("apply.run", loop.apply.run))
    return commands


def _read(opened: OpenRun, path: str) -> str:
    """A file of the base, or of the loopd folder."""
    place, _, name = path.partition("/")
    data = b""
    if place == CHECKOUT:
        git = opened.space.git
        for blob, size in git.sizes([f"{opened.space.base_tree}:{name}"]).items():
            if size <= MAX_FILE_BYTES:
                data = next(git.blobs([blob]))
    elif place == ELSEWHERE:
        file = opened.claim.engine.root / name
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= MAX_FILE_BYTES:
                data = file.read_bytes()
    return data.decode(errors="replace")
