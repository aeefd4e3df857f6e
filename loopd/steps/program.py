"""Running a step's program in its sandbox, and saying how it ended."""

import errno
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from loopd.config import environment
from loopd.errors import LoopdError, Unavailable
from loopd.sandbox.kinds import kind_of
from loopd.sandbox.launch import MAX_PROCESSES, Finished, Launch
from loopd.steps.folders import MAX_OUTPUT, StepFolders
from loopd.steps.task import Halt, Result, Task
from loopd.text import clip, redact

MAX_QUESTION = 4000
_MISSING = "The sandbox lacks"


def require_program(program: str) -> str:
    """A line of shell that makes the step an error unless it finds `program`."""
    fix = "Install it on this machine, or in the Docker image."
    fail = f"echo '{_MISSING} the program {program}. {fix}' >&2; exit 127;"
    return f"command -v {program} >/dev/null || {{ {fail} }}"


def run_program(
    task: Task,
    folders: StepFolders,
    argv: Sequence[str],
    env: Mapping[str, str],
    limit: int = MAX_OUTPUT,
    is_halted: Callable[[], bool] = lambda: False,
) -> Finished:
    """`limit` is how many bytes of what it prints are kept."""
    launch = Launch(
        argv=argv,
        env={**_environment(task, folders), **env},
        sandbox=task.sandbox,
        scratch=folders.scratch,
        places=folders.outside,
        read_only=task.read_only and bool(task.step.agent),
        timeout=task.timeout,
        watch=task.watch,
        stopped=lambda: task.stop.is_set() or is_halted(),
        limit=task.max_printed or limit,
    )
    return kind_of(task.sandbox).run(launch)


def result_of(task: Task, folders: StepFolders, finished: Finished) -> Result:
    """Done, unless it was cut short or its output cannot be read."""
    result = Result(
        "done",
        exit_code=finished.exit_code,
        stdout=finished.stdout.decode(errors="replace"),
        stderr=finished.stderr.decode(errors="replace"),
        truncated=finished.truncated,
    )
    halt = _cut_short(task, finished, result.stderr)
    try:
        result = replace(result, output=folders.read_output())
        question = redact(folders.read_question(), [*task.sandbox.env, *task.env])
        result = replace(result, question=clip(question, MAX_QUESTION))
    except LoopdError as error:
        halt = halt or Halt("error", str(error))
    if halt:
        return result.ended_by(halt)
    return result


def not_run(error: Exception) -> Result:
    """The result of a step that an error kept from running."""
    if isinstance(error, Unavailable):
        return Result("unavailable", str(error))
    if isinstance(error, LoopdError):
        return Result("error", str(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Result("unavailable", f"The disk is full ({error}). Free some space.")
    return Result("error", f"The step could not be run: {error}")


def _environment(task: Task, folders: StepFolders) -> dict[str, str]:
    return {
        "LANG": "C.UTF-8",
        **environment.values(task.sandbox.env),
        "HOME": str(folders.inside.home),
        "TMPDIR": str(folders.inside.tmp),
        **task.env,
        **folders.variables,
    }


def _cut_short(task: Task, finished: Finished, stderr: str) -> Halt | None:
    if task.stop.is_set():
        return Halt("stopped", "The step was stopped.")
    if finished.timed_out:
        fix = "Raise its timeout, or give it less to do."
        return Halt("timed-out", f"The step timed out after {task.timeout:g} s. {fix}")
    if finished.exhausted:
        limits = f"{task.sandbox.memory} of memory or {MAX_PROCESSES} processes"
        return Halt("error", f"The step used over {limits}. Raise sandbox.memory.")
    if finished.exit_code == 127 and stderr.startswith(_MISSING):
        return Halt("error", stderr.strip())
    return None
