"""`detect.run` and `apply.run`: the owner's own commands, which run on the host, in the loopd folder."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from loopd.config import environment
from loopd.engine.step_runner import MAX_TRANSCRIPT, StepRunner
from loopd.sandbox.host import run_on_host
from loopd.sandbox.launch import Finished
from loopd.steps.readable import ReadableOutput
from loopd.text import clip, one_line, scrub

MAX_PRINTED = 16 << 20
_SEARCHES = re.compile(r"\b([ef]?grep|rg)\b")


@dataclass(frozen=True)
class HostCommand:
    runner: StepRunner
    role: Literal["detect", "apply"]
    command: str
    variables: list[str]
    """Its `env`."""

    def require_variables(self) -> None:
        environment.require(self.variables, f"{self.role}.env")

    def run(self, extra: Mapping[str, str] = {}) -> Finished:
        self.require_variables()
        runner = self.runner
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            **environment.values(self.variables),
            "LOOPD_CHECKOUT": str(runner.space.tree),
            **runner.env,
            **extra,
        }
        started = time.monotonic()
        timeout = runner.loop.limits.timeout
        watcher = runner.watcher(self.role, self.command, ReadableOutput(runner.masked, self.variables))
        watch = watcher.output.add if runner.run_id else None
        with watcher.watching():
            root = runner.engine.root
            finished = run_on_host(self.command, root, env, timeout, runner.claim.stop, MAX_PRINTED, watch)
        if runner.run_id:
            outcome = "timed-out" if finished.timed_out else "done"
            log = runner.new_log(self.role, self.command, outcome, started, self._printed(finished))
            log.exit_code = finished.exit_code
            runner.keep_command_log(log, watcher)
        runner.claim.check()
        return finished

    def describe_failure(self, finished: Finished) -> str:
        command = one_line(self.runner.masked(scrub(self.command, self.variables)), 300)
        lines = [self._cause(finished).strip(), f"The command is `{command}`."]
        is_silent = finished.exit_code == 1 and not finished.stdout and not finished.stderr
        if self.role == "detect" and is_silent and _SEARCHES.search(self.command):
            lines.append("grep exits 1 when it finds nothing. End the command with `|| test $? = 1`.")
        return "\n".join(lines)

    def _cause(self, finished: Finished) -> str:
        name = f"{self.role}.run"
        if finished.timed_out:
            return f"{name} ran past limits.timeout ({self.runner.loop.limits.timeout:g} s)."
        if finished.truncated and not finished.exit_code:
            return f"{name} printed over 16 MiB."
        printed = clip(self.runner.masked(self._printed(finished)), 1500).strip()
        return f"{name} exited {finished.exit_code}. {printed}"

    def _printed(self, finished: Finished) -> str:
        ends = finished.stdout[-MAX_TRANSCRIPT:] + finished.stderr[-MAX_TRANSCRIPT:]
        return scrub(ends.decode(errors="replace"), self.variables)
