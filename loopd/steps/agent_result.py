"""An agent's result, from its transcript, its guard and its meter."""

import re
from dataclasses import replace

from loopd.agents import vendors
from loopd.agents.adapter import Adapter, answer_in
from loopd.agents.record import Record
from loopd.steps.hook import StepGuard
from loopd.steps.proxy.failures import of_refusal
from loopd.steps.proxy.meter import Meter
from loopd.steps.task import Amount, Halt, Result, Task
from loopd.text import clip, one_line, redact

_KEPT_TRANSCRIPT = 4 << 20
_MAX_QUOTED = 600


def agent_result(
    task: Task,
    adapter: Adapter,
    version: str,
    program: Result,
    guard: StepGuard,
    meter: Meter,
) -> Result:
    """`program` is the CLI's result, as if it were any command."""
    record, is_complete = adapter.record(program.stdout)
    record.version = version
    halt = meter.halt  # Taken first: a step that is priced only at its end was not killed.
    _price(record, task, adapter, meter)
    _fill_in(record, task, guard, meter)
    result = replace(
        program,
        stdout=clip(redact(adapter.joined(program.stdout), task.sandbox.env), _KEPT_TRANSCRIPT),
        truncated=len(program.stdout) > _KEPT_TRANSCRIPT,
        record=record,
    )
    halt = halt or _unfinished(adapter, result, meter)
    if not halt and (program.truncated or not is_complete):
        cause = f"What {adapter.program} printed cannot be read."
        halt = Halt("error", f"{cause} Use version {adapter.version}.")
    if _ran_unguarded(record, guard, is_finished=not halt):
        cause = "The agent ran commands that the guard did not allow."
        halt = Halt("error", f"{cause} Its hook is not working: run loopd doctor.")
    if halt:
        return result.ended_by(halt)
    return result


def _unfinished(adapter: Adapter, result: Result, meter: Meter) -> Halt | None:
    record = result.record
    if result.outcome == "timed-out" and meter.trouble:
        return meter.trouble
    if result.outcome != "done":
        return Halt(result.outcome, result.detail)
    if record.is_refused:
        return of_refusal(record.text)
    if record.errors or result.exit_code:
        return _failure(adapter, result, meter)
    # A CLI may take a stream that failed for an empty answer.
    if not record.text and record.answer is None:
        return meter.trouble
    return None


def _ran_unguarded(record: Record, guard: StepGuard, is_finished: bool) -> bool:
    """Hooks can fail open, so the transcript is held against the guard's answers."""
    if is_finished:
        return len(record.commands) > guard.allowed
    # The last commands of a step that was cut short may never have started.
    return sum(code is not None for code in record.exit_codes) > guard.allowed


def _price(record: Record, task: Task, adapter: Adapter, meter: Meter) -> None:
    """The proxy's count comes first, since it covers calls that the CLI does not report."""
    reported = [each for each in record.usage if each.tokens]
    if reported and not meter.spent.tokens:
        model = task.step.model or adapter.usual_model
        if model or record.cost is None or any(each.model for each in reported):
            meter.spend(meter.price(reported, model))
        else:
            meter.spend(Amount(sum(each.tokens for each in reported), record.cost))
    record.usage = []
    record.tokens = int(meter.spent.tokens)
    record.cost = meter.spent.dollars if record.tokens else None
    record.unpriced = meter.unpriced


def _fill_in(record: Record, task: Task, guard: StepGuard, meter: Meter) -> None:
    record.model = meter.model or record.model or task.step.model
    record.denied = guard.denied
    record.files_read = _relative(record.files_read, guard.workspace)
    record.files_modified = _relative(record.files_modified, guard.workspace)
    if meter.refusal is not None:
        record.is_refused = True
        record.text = meter.refusal or record.text
    if task.answer_schema and record.answer is None:
        record.answer = answer_in(record.text)


def _relative(paths: list[str], workspace: str) -> list[str]:
    return list(dict.fromkeys(path.removeprefix(f"{workspace}/") for path in paths))


def _failure(adapter: Adapter, result: Result, meter: Meter) -> Halt:
    if meter.last_failure:
        return meter.last_failure
    record = result.record
    errors = " ".join(record.errors)
    said = errors or result.stderr[-_MAX_QUOTED:] or result.stdout[-_MAX_QUOTED:]
    quoted = one_line(said, _MAX_QUOTED)
    # On the CLI's own login, its words are all that is known of its vendor.
    if vendors.is_usage_limit(errors):
        return Halt("out-of-quota", quoted, vendors.reset_time(said, {}))
    if vendors.is_rate_limit(errors):
        return Halt("out-of-quota", quoted)
    if vendors.is_outage(errors):
        return Halt("outage", quoted)
    detail = f"{adapter.program} failed (exit {result.exit_code}): {quoted}"
    if _numbers(record.version or "") < _numbers(adapter.version):
        detail += f" Its version is {record.version}, and the oldest that is known to work is"
        detail += f" {adapter.version}. Run: npm install -g {adapter.package}@{adapter.version}"
    return Halt("error", detail)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]
