"""What a step pays for its sandbox, its proxy and its guard. Run: python -m benchmarks.proxy"""

import json
import os
import shlex
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import docker_engine
from benchmarks.guard import PEER, peer
from loopd.agents.scripted import ScriptedModel, in_turn
from loopd.agents.vendors import VENDORS
from loopd.config.policy import built_in
from loopd.config.settings import Settings
from loopd.config.step import Sandbox, Step
from loopd.sandbox.kinds import unavailable
from loopd.steps.folders import step_folders
from loopd.steps.hook import StepGuard, hook_command
from loopd.steps.program import run_program
from loopd.steps.proxy.access import ProxyAccess, Upstream
from loopd.steps.proxy.bridge import open_bridge
from loopd.steps.proxy.meter import Meter
from loopd.steps.run import run_step
from loopd.steps.task import Task
from tests.support.agents import DOCKER_HOST, IMAGE

ROUNDS = 40
SIZES = {"1 KB": 1_000, "100 KB": 100_000, "1 MB": 1_000_000}


def first_bytes(url, key):
    """A script that prints the seconds to each reply, which is one packet, on a connection that is kept."""
    curl = f"curl -sS --fail -H Expect: -H 'x-api-key: {key}' --data-binary @request.json"
    return f"{curl} -w '%{{time_total}}\\n' " + f"-o /dev/null {url}/v1/messages " * ROUNDS


def decisions(hook):
    """A script that prints the seconds that each call of a hook takes."""
    call = f"s=$(date +%s%N); sh -c {shlex.quote(hook)} <call.json >&2 || exit; e=$(date +%s%N)"
    return f'for _ in $(seq {ROUNDS}); do {call}; echo "$((e - s))e-9"; done'


def median(printed):
    return statistics.median(map(float, printed.split())) * 1000


def bare(script, tree):
    env = {"PATH": os.environ["PATH"], "HOME": str(tree)}
    return median(subprocess.check_output(["sh", "-c", script], cwd=tree, env=env))


def measure(task, model):
    upstream = Upstream(VENDORS["anthropic"], model.url, "key", Meter())
    with step_folders(task) as folders:
        access = ProxyAccess(
            upstream=upstream, guard=StepGuard(task.policy, str(folders.inside.tree), "Bash").answer
        )
        with open_bridge(task, folders, access) as bridge:

            def inside(script):
                return median(
                    run_program(task, folders, [*bridge.prefix, "/bin/sh", "-c", script], {}).stdout
                )

            for label, size in SIZES.items():
                (task.tree / "request.json").write_text(json.dumps({"system": "x" * size}))
                direct = bare(first_bytes(model.url, "key"), task.tree)
                added = inside(first_bytes(bridge.url, upstream.token)) - direct
                print(f"  {label + ' request':18}{added:7.2f} ms added to a first byte of {direct:.2f} ms")
            ours = inside(decisions(hook_command(task, bridge)))
    theirs = bare(decisions(shlex.join(map(str, peer()))), task.tree)
    print(f"  {'guard decision':18}{ours:7.2f} ms, {ours / theirs:.2f} of {PEER}'s {theirs:.1f} ms")


def empty_step(task):
    start = time.perf_counter()
    assert run_step(task).exit_code == 0
    return (time.perf_counter() - start) * 1000


def main():
    os.environ["DOCKER_HOST"] = DOCKER_HOST
    with docker_engine.running(), TemporaryDirectory() as tree, ScriptedModel(in_turn()) as model:
        call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "cwd": tree}
        call["tool_input"] = {"command": "git status && npm test 2>&1 | tail -n 20"}
        Path(tree, "call.json").write_text(json.dumps(call))
        for kind in ("host", "bubblewrap", "docker"):
            sandbox = Sandbox(kind=kind, image=IMAGE)
            print(kind, problem := unavailable(sandbox) or "")
            if not problem:
                task = Task(Step(run="true"), Path(tree), sandbox, Settings(), built_in(), timeout=300)
                print(f"  {'empty step':18}{statistics.median(empty_step(task) for _ in range(15)):7.2f} ms")
                measure(task, model)


if __name__ == "__main__":
    main()
