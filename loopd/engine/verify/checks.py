"""The loop's `checks`: commands that must pass on the proposal."""

from collections.abc import Collection
from dataclasses import dataclass

from loopd.change import Change
from loopd.config.step import Step
from loopd.engine.open_run import OpenRun
from loopd.engine.verify import dependencies
from loopd.engine.verify.outcome import Examination
from loopd.errors import LoopdError
from loopd.results import STDERR, CheckResult, Objection
from loopd.steps.task import Result
from loopd.text import one_line

MAX_PRINTED = 4000


@dataclass(frozen=True)
class Checks:
    """They share a checkout, and one may test what the last made. So they go on only from the first."""

    opened: OpenRun
    changes: list[Change]
    diff: str

    @property
    def names(self) -> list[str]:
        return self.opened.loop.check_commands

    def recall(self) -> Examination | None:
        proposal = self.opened.proposal
        assert proposal
        if [each.command for each in proposal.checks] != self.names:
            return None
        failures = [each for each in proposal.objections if each.source in ("check", "dependencies")]
        objections = [each for each in failures if each.name in (*self.names, dependencies.NAME)]
        return Examination(checks=proposal.checks, objections=objections)

    def run(self) -> Examination:
        assert self.opened.proposal
        found = Examination()
        outdated = dependencies.check_out(self.opened, self.opened.proposal.commit, self.changes)
        if outdated:
            found.objections.append(outdated)
        failures = {}
        for command in self.names:
            result = run_one(self.opened, command, self.diff)
            found.checks.append(CheckResult(command, passed(result), on_old_dependencies=bool(outdated)))
            if not passed(result):
                failures[command] = result
        on_base = self._failing_on_base(failures) if failures and self._may_blame_base else set()
        for command, result in failures.items():
            found.objections.append(_objection(self.opened, command, result, command in on_base))
        return found

    @property
    def _may_blame_base(self) -> bool:
        """Only an agent's attempts cost money, and `detect.check` has seen the base fail already."""
        loop = self.opened.loop
        has_agent = any(step.agent for step in loop.worker)
        return has_agent and bool(self.opened.run.repo) and not (loop.detect and loop.detect.check)

    def _failing_on_base(self, failed: Collection[str]) -> set[str]:
        """With no diff and no output, since those are the change too."""
        self.opened.runner.checkout(self.opened.space.base)
        last = max(self.names.index(command) for command in failed)
        failing = set()
        for command in self.names[: last + 1]:
            if not passed(_run(self.opened, command, diff="", output="")):
                failing.add(command)
        return failing


def run_one(opened: OpenRun, command: str, diff: str) -> Result:
    """On the tree as it is."""
    assert opened.proposal
    return _run(opened, command, diff, opened.proposal.output)


def _run(opened: OpenRun, command: str, diff: str, output: str) -> Result:
    result = opened.runner.run("check", Step(run=command), files={"LOOPD_DIFF": diff}, output=output)
    # The services got ready for the worker, so it is the proposal that they fail on.
    if result.outcome == "error" and not result.lacks_service:
        raise LoopdError(f"The check `{one_line(command, 80)}` could not run. {result.detail}")
    return result


def passed(result: Result) -> bool:
    return result.outcome == "done" and result.exit_code == 0


def _objection(opened: OpenRun, command: str, result: Result, fails_on_base: bool) -> Objection:
    if result.lacks_service:
        return Objection(
            "check", command, f"`{command}` could not run. {opened.runner.masked(result.detail)}"
        )
    how = f"exited {result.exit_code}" if result.outcome == "done" else "ran past limits.timeout"
    if fails_on_base:
        how += ", and fails without this change too"
    streams = [opened.runner.masked(each).strip() for each in (result.stdout, result.stderr)]
    printed = [each for each in streams if each]
    # Of each stream, so that warnings on one cannot hide the failure on the other.
    ends = [_end(each, MAX_PRINTED // len(printed)) for each in printed]
    text = f"`{command}` {how}.\n{STDERR.join(ends)}".strip()
    return Objection("check", command, text, fails_on_base=fails_on_base)


def _end(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"…{text[-limit:]}"
