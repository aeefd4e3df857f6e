"""From a program that has finished to the result of its step."""

from dataclasses import replace

from loopd.errors import LoopdError
from loopd.sandbox.launch import MAX_PROCESSES, Finished
from loopd.steps.folders import Room
from loopd.steps.task import Result

_MISSING = "The sandbox lacks"


def needing(program: str) -> str:
    """A line of shell that makes the step an error, with the fix, unless it finds `program`."""
    message = f"{_MISSING} the program {program}. Install it on this machine, or in the Docker image."
    return f"command -v {program} >/dev/null || {{ echo '{message}' >&2; exit 127; }}"


def result_of(room: Room, finished: Finished) -> Result:
    """Done, unless it was cut short or its output cannot be read."""
    task = room.task
    out, err = finished.stdout.decode(errors="replace"), finished.stderr.decode(errors="replace")
    result = Result("done", "", finished.exit_code, out, err, truncated=finished.truncated)
    if task.stop.is_set():
        return replace(result, outcome="error", detail="The step was stopped.")
    if finished.timed_out:
        detail = f"The step timed out after {task.timeout:g} s. Raise its timeout, or give it less to do."
        return replace(result, outcome="timed-out", detail=detail)
    if finished.exhausted:
        limits = f"{task.sandbox.memory} of memory or {MAX_PROCESSES} processes"
        return replace(result, outcome="error", detail=f"The step used over {limits}. Raise sandbox.memory.")
    if finished.exit_code == 127 and err.startswith(_MISSING):
        return replace(result, outcome="error", detail=err.strip())
    try:
        return replace(result, output=room.output())
    except LoopdError as error:
        return replace(result, outcome="error", detail=str(error))
