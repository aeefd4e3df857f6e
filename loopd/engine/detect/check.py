"""`detect.check`: one finding while a command fails."""

from loopd.config.step import Step
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.step_runner import StepRunner
from loopd.errors import LoopdError
from loopd.text import clip, one_line

# The shell's exit statuses for a command that it cannot find, or cannot execute.
_CANNOT_RUN = (126, 127)


def detect(runner: StepRunner) -> Detection:
    assert runner.loop.detect and runner.loop.detect.check
    command = runner.loop.detect.check
    runner.checkout(runner.space.base)
    result = runner.run("detect", Step(run=command))
    output = clip(runner.masked(result.stdout + result.stderr), 8000).strip()
    if result.outcome != "done" or result.exit_code in _CANNOT_RUN:
        shown = one_line(runner.masked(command), 300)
        raise LoopdError(f"detect.check gave no answer: {result.detail or output}\nThe command is `{shown}`.")
    if result.exit_code == 0:
        return Detection()
    last_line = command.strip().splitlines()[-1]
    title = f"`{one_line(last_line, 80)}` fails"
    return Detection([Found("check", title, data={"command": command, "output": output})])
