"""`sandbox.services`: started inside the step's own sandbox, before its program."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from loopd.config.step import Service
from loopd.errors import Unavailable
from loopd.locks import locked
from loopd.sandbox.launch import TICK
from loopd.steps.folders import StepFolders
from loopd.steps.program import require_program
from loopd.steps.task import Halt, Result, Task
from loopd.text import clip, one_line, redact

_MAX_PRINTED = 3000
_NOT_READY = 69
_TAKEN = 70

# Each is given the start of the service's file names, and then one of its commands.
_START = 'sh -c "$1" >"$0.log" 2>&1 || echo $? >"$0.exit"'
_AWAIT = 'until sh -c "$1" >"$0.ready" 2>&1; do [ -e "$0.exit" ] && exit 1; sleep 0.1; done'


def prefix(task: Task, folders: StepFolders) -> list[str]:
    """To go before the step's command line."""
    if not task.services:
        return []
    lines = [require_program("timeout")]
    for name, service in task.services.items():
        lines += _script(task, service, files=f"{folders.inside.out}/service-{name}")
    return ["/bin/sh", "-c", "\n".join([*lines, 'exec "$@"']), "sh"]


def _script(task: Task, service: Service, files: str) -> list[str]:
    # In a subshell, so that the step's program has no child that it did not start.
    start = f"({shlex.join(['sh', '-c', _START, files, service.run])} >/dev/null 2>&1 &)"
    if not service.ready:
        return [start]
    in_time = ["timeout", "-k", "1", f"{service.timeout:.1f}", "sh", "-c"]
    starting = shlex.quote(f"{files}.starting")
    lines = [f": >{starting}"]
    if task.shares_network:
        lines.append(f"{shlex.join([*in_time, service.ready])} >/dev/null 2>&1 && exit {_TAKEN}")
    wait = f"{shlex.join([*in_time, _AWAIT, files, service.ready])} || exit {_NOT_READY}"
    return [*lines, start, wait, f"rm {starting}"]


@contextmanager
def turn(task: Task) -> Iterator[None]:
    """Steps on the machine's own network take turns, or one would test on another's database."""
    with ExitStack() as stack:
        if task.services and task.shares_network:
            lock = Path(tempfile.gettempdir(), f"loopd-services-{os.getuid()}")
            lock.mkdir(mode=0o700, exist_ok=True)
            _wait_for(lock, task, stack)
        yield


def _wait_for(lock: Path, task: Task, stack: ExitStack) -> None:
    while True:
        with suppress(BlockingIOError):
            stack.enter_context(locked(lock, wait=False))
            return
        if task.stop.wait(TICK):
            raise Unavailable("The step was stopped while another one's services ran.")


def judged(task: Task, folders: StepFolders, result: Result) -> Result:
    """The step's result, or the error of the service that kept it from starting."""
    if result.exit_code not in (_NOT_READY, _TAKEN) and result.outcome != "timed-out":
        return result
    for name, service in task.services.items():
        if not os.path.lexists(folders.outside.out / f"service-{name}.starting"):
            continue
        if result.exit_code == _TAKEN:
            return result.ended_by(Halt("error", _taken(name)))
        detail = _not_ready(task, folders, name, service)
        return replace(result.ended_by(Halt("error", detail)), lacks_service=True)
    return result


def _taken(name: str) -> str:
    return (
        f"The service {name} was not started: its `ready` passes already, so something else on this "
        "machine answers there. Give it another port, or a `ready` that only it can pass."
    )


def _not_ready(task: Task, folders: StepFolders, name: str, service: Service) -> str:
    def left(suffix: str) -> str:
        data = folders.read(f"service-{name}.{suffix}", f"The {suffix} file of {name}")
        return clip(redact(data.decode(errors="replace"), task.sandbox.env), _MAX_PRINTED).strip()

    if code := left("exit"):
        lines = [f"The service {name} exited {one_line(code, 10)} before it was ready."]
    else:
        seconds = min(service.timeout, task.timeout)
        lines = [f"The service {name} was not ready after {seconds:g} s. Mend it, or raise its timeout."]
    lines.append(f"It printed: {left('log') or 'nothing'}")
    if said := left("ready"):
        lines.append(f"`{one_line(service.ready or '', 80)}` printed: {said}")
    return "\n".join(lines)
