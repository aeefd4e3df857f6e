"""The loop's `checks`: commands that must pass on the proposal."""

from loopd.config.step import Step
from loopd.engine.open_run import OpenRun
from loopd.engine.verify.outcome import Examination
from loopd.errors import LoopdError
from loopd.results import CheckResult, Objection
from loopd.steps.task import Result
from loopd.store.tables import Proposal
from loopd.text import clip, one_line

MAX_PRINTED = 4000


def run_all(opened: OpenRun, proposal: Proposal, diff: str) -> Examination:
    found = Examination()
    if not opened.loop.checks:
        return found
    opened.runner.checkout(proposal.commit)
    for command in opened.loop.checks:
        step = Step(run=command)
        result = opened.runner.run("check", step, files={"LOOPD_DIFF": diff}, output=proposal.output)
        if result.outcome == "error":
            raise LoopdError(f"The check `{one_line(command, 80)}` could not run. {result.detail}")
        passed = result.outcome == "done" and result.exit_code == 0
        found.checks.append(CheckResult(command, passed))
        if not passed:
            found.objections.append(_objection(opened, command, result))
    return found


def _objection(opened: OpenRun, command: str, result: Result) -> Objection:
    how = f"exited {result.exit_code}" if result.outcome == "done" else "ran past limits.timeout"
    printed = clip(opened.runner.masked(result.stdout + result.stderr), MAX_PRINTED).strip()
    return Objection("check", command, f"`{command}` {how}.\n{printed}".strip())
