"""The daemon's process: starting it, moving its clock, waiting for it, and killing it."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

LOOK_EVERY = 0.04
MAX_SECONDS = 600
"""For the work of one stop, on a busy machine."""


class Daemon:
    def __init__(self, folder, env):
        self.folder = folder
        self.env = env
        self.log = folder.parent / "daemon.log"
        self.process = None
        self.is_killed = False

    def start(self, moment):
        self.stop()
        self.is_killed = False
        command = [sys.executable, "-m", "benchmarks.month.launcher", self.folder, moment.isoformat()]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command,
                cwd=Path(__file__).parents[2],
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )

    def jump(self, moment):
        self._ask(moment.isoformat())

    def settle(self):
        """Until it has nothing to do, or has been killed. One job may ask for the next just after it ends."""
        deadline = time.monotonic() + MAX_SECONDS
        idle = 0
        while idle < 2 and not self.is_killed:
            assert time.monotonic() < deadline, f"The daemon never settles:\n{self.log.read_text()[-3000:]}"
            idle = idle + 1 if self._ask("") == "idle" else 0
            time.sleep(LOOK_EVERY)

    def kill(self):
        self.is_killed = True
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process:
            with self.process:
                self.process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(40)
                self.process.kill()

    def _ask(self, line):
        with suppress(BrokenPipeError):
            self.process.stdin.write(f"{line}\n".encode())
        answer = self.process.stdout.readline().decode().strip()
        assert answer or self.is_killed, f"The daemon died by itself:\n{self.log.read_text()[-3000:]}"
        return answer
