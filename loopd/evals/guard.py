"""As in a loop, no agent starts before its guard has been seen to block."""

from dataclasses import dataclass, field, replace
from threading import Lock

from loopd.agents.adapters import is_read_by_agents
from loopd.config.step import Step
from loopd.errors import Unavailable
from loopd.evals.checks import StepError
from loopd.evals.start import Start, fresh_workspace
from loopd.sandbox import kinds
from loopd.steps.task import Task


@dataclass
class GuardProofs:
    """Those of one evaluation. Fixtures and variants with the same rules and settings share one."""

    _proved: set[str] = field(default_factory=set)
    _lock: Lock = field(default_factory=Lock)

    def require(self, start: Start, task: Task, step: Step) -> None:
        read = [(path, blob) for path, blob in start.blobs.items() if is_read_by_agents(path)]
        key = repr([step.agent, step.model, task.sandbox, read])
        with self._lock:
            if key not in self._proved:
                _prove(start, replace(task, step=step))
                self._proved.add(key)


def _prove(start: Start, task: Task) -> None:
    from loopd.doctor import probe

    try:
        kinds.require(task.sandbox)
    except Unavailable as error:
        raise StepError(str(error), "unavailable") from None
    with fresh_workspace(start, task) as space:
        report = probe.prove(replace(task, tree=space.tree))
    if not report.proved[0].guard:
        cause = next(each.message for each in report.problems if each.kind == "proof of guard")
        raise StepError(f"{task.step.agent} was not started. {cause}")
