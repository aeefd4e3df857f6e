"""An agent's result, from its transcript, its guard and its meter."""

from dataclasses import replace

from loopd.agents import vendors
from loopd.agents.adapter import Adapter, answer_in
from loopd.agents.record import Record
from loopd.steps.hook import StepGuard
from loopd.steps.proxy.meter import Meter
from loopd.steps.task import Halt, Result, Task
from loopd.text import clip, one_line, redact

_KEPT_TRANSCRIPT = 4 << 20
_MAX_QUOTED = 600


def agent_result(
    task: Task,
    adapter: Adapter,
    program: Result,
    guard: StepGuard,
    meter: Meter,
) -> Result:
    """`program` is the CLI's result, as if it were any command."""
    record, is_complete = adapter.record(program.stdout)
    _fill_in(record, task, guard, meter)
    result = replace(
        program,
        stdout=clip(redact(program.stdout, task.sandbox.env), _KEPT_TRANSCRIPT),
        truncated=len(program.stdout) > _KEPT_TRANSCRIPT,
        record=record,
    )
    if meter.halt:
        return result.ended_by(meter.halt)
    if result.outcome != "done":
        return result
    if record.errors or result.exit_code:
        return result.ended_by(_failure(adapter, result, meter))
    if program.truncated or not is_complete:
        cause = f"What {adapter.program} printed cannot be read."
        fix = "Use the version in loopd's Dockerfile."
        return result.ended_by(Halt("error", f"{cause} {fix}"))
    # Hooks can fail open, so the transcript is held against the guard's answers.
    if len(record.commands) > guard.allowed:
        cause = "The agent ran commands that the guard did not allow."
        fix = "Its hook is not working: run loopd doctor."
        return result.ended_by(Halt("error", f"{cause} {fix}"))
    return result


def _fill_in(record: Record, task: Task, guard: StepGuard, meter: Meter) -> None:
    # The proxy's count comes first, since it covers calls that the CLI does not report.
    meter.spend(0 if meter.tokens else record.tokens)
    record.tokens = meter.tokens
    meter.dollars = record.cost or 0
    record.model = meter.model or record.model or task.step.model
    record.denied = guard.denied
    record.files_read = _relative(record.files_read, guard.workspace)
    record.files_modified = _relative(record.files_modified, guard.workspace)
    if task.answer_schema and record.answer is None:
        record.answer = answer_in(record.text)


def _relative(paths: list[str], workspace: str) -> list[str]:
    return list(dict.fromkeys(path.removeprefix(f"{workspace}/") for path in paths))


def _failure(adapter: Adapter, result: Result, meter: Meter) -> Halt:
    errors = " ".join(result.record.errors)
    said = errors or result.stderr[-_MAX_QUOTED:] or result.stdout[-_MAX_QUOTED:]
    quoted = one_line(said, _MAX_QUOTED)
    if vendors.is_usage_limit(errors):
        return Halt("out-of-quota", quoted, vendors.reset_time(said, {}))
    if meter.last_failure:
        return meter.last_failure
    return Halt("error", f"{adapter.program} failed (exit {result.exit_code}): {quoted}")
