"""What a trial costs beyond its agent: trivial trials beside promptfoo, and vitest beside @vercel/agent-eval.

Run: python -m benchmarks.evals [--no-peer]. Docker is the engine of .ci/steps/20-docker.sh. It has no
network, which spares @vercel/agent-eval its apt-get, its downloads and a real CLI's install in every trial.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import docker_engine
from benchmarks.measure import cpu_of_children
from tests.support.agents import DOCKER_HOST, IMAGE, agent_env
from tests.support.cli import LOOPD, clean_env
from tests.support.needs import TOOLS
from tests.support.repo import write

PEERS = TOOLS / "peers"
PROMPTFOO, AGENT_EVAL, VITEST = "promptfoo@0.126.0", "@vercel/agent-eval@2.2.1", "3.2.4"
TRIVIAL, SANDBOXED, REPEATS = 210, 5, 3
WORK = "echo done >answer.txt"
FILES = {"PROMPT.md": "Answer.", **{f"file{number}.txt": "text\n" * 20 for number in range(5)}}
CHECKER = """
    import { readFileSync } from "node:fs";
    import { expect, test } from "vitest";
    test("answers", () => expect(readFileSync("answer.txt", "utf8")).toMatch(/done/));
"""
AGENT_EVAL_DRIVER = f"""
    import {{ loadFixture, runSingleEval }}
      from "{PEERS}/agent-eval/node_modules/@vercel/agent-eval/dist/index.js";
    const options = {{ agent: "claude-code", apiKey: "dummy", sandbox: "docker", timeout: 300 }};
    options.agentOptions = {{ cliPackage: "/peer/agent" }};
    for (let trial = 0; trial < {SANDBOXED}; trial++) {{
      const {{ result }} = await runSingleEval(loadFixture("evals", "task"), options);
      if (result.status !== "passed") throw new Error(result.error);
    }}
    console.log("passed");
    process.exit(0);
"""
AGENT_EVAL_IMAGE = f"""
    FROM {IMAGE}
    COPY . /peer
    RUN /usr/sbin/useradd --uid 1000 --create-home node && chown -R node /peer && : >/etc/apt/sources.list
    RUN for name in npm npx; do ln -s /peer/npm/bin/$name-cli.js /usr/local/bin/$name; done
    ENV npm_config_cache=/peer/cache npm_config_offline=true npm_config_audit=false
"""


def run(command, cwd=None, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


class Tool(NamedTuple):
    label: str
    command: list
    cwd: Path
    env: dict
    passed: str
    """What it prints if every trial passed."""


def race(trials, *tools, clock=time.perf_counter):
    """The tools take turns, so that a busy moment slows all alike. The last is the one to compare with."""
    times = {tool.label: [] for tool in tools}
    for _ in range(REPEATS):
        for tool in tools:
            start = clock()
            output = run(tool.command, tool.cwd, clean_env(HOME=str(tool.cwd), **tool.env))
            times[tool.label].append(clock() - start)
            assert tool.passed in output, output
    for label, each in times.items():
        ratio = median(each) / median(times[tools[-1].label])
        print(f"{trials:3} trials, {label:40} {median(each):6.2f} s {ratio:5.2f} of the last", flush=True)


def loopd(folder, label, trials, sandbox, checker):
    folder = folder / f"{sandbox} {label}"
    suite = {"fixtures": "evals/task", "worker": {"run": WORK}, "trials": trials, "concurrency": 1}
    write(folder / "evals/task", FILES | checker)
    write(folder, {"evals/speed.yaml": json.dumps(suite | {"sandbox": {"kind": sandbox, "image": IMAGE}})})
    command = [LOOPD, "eval", "speed", "--json"]
    return Tool(f"loopd, {sandbox}, {label}", command, folder, agent_env(), f'"passed": {trials},')


def install(name, package):
    if not (PEERS / name / "node_modules").exists():
        run(["npm", "install", "--prefix", PEERS / name, "--no-audit", "--no-fund", package])
    if not (PEERS / "node22/bin/node").exists():
        run(
            [
                "micromamba",
                "create",
                "--yes",
                "--prefix",
                PEERS / "node22",
                "--channel",
                "conda-forge",
                "nodejs=22",
            ]
        )
    return {"PATH": f"{PEERS}/node22/bin:{os.environ['PATH']}"}


def promptfoo(folder):
    """Its provider makes the workspace. Its assertion starts no process, like loopd's file check."""
    script = f'd=$(mktemp -d) && cp -r task/. "$d" && cd "$d" && {WORK} && cat answer.txt && rm -r "$d"'
    test = {"assert": [{"type": "contains", "value": "done"}]}
    config = {"prompts": ["Answer."], "providers": ["exec: sh worker.sh"], "tests": [test]}
    write(folder / "task", FILES)
    write(folder, {"worker.sh": script, "promptfooconfig.yaml": json.dumps(config)})
    env = install("promptfoo", PROMPTFOO)
    env |= {
        f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")
    }
    program = [PEERS / "promptfoo/node_modules/.bin/promptfoo", "eval", "--no-cache", "--no-table"]
    command = ["unshare", "--net", *program, "--max-concurrency", "1", "--repeat", str(TRIVIAL)]
    return Tool(PROMPTFOO, command, folder, env, f"{TRIVIAL} passed")


@contextmanager
def agent_eval(folder):
    package = json.dumps({"type": "module", "devDependencies": {"vitest": VITEST}})
    agent = json.dumps({"name": "agent", "version": "1.0.0", "bin": {"claude": "claude"}})
    context, docker = folder / "image", ["docker", "--host", DOCKER_HOST]
    write(folder / "evals/task", FILES | {"EVAL.ts": CHECKER, "package.json": package})
    write(folder, {"driver.mjs": AGENT_EVAL_DRIVER, "warm/package.json": package})
    write(
        context,
        {"Dockerfile": AGENT_EVAL_IMAGE, "agent/package.json": agent, "agent/claude": f"#!/bin/sh\n{WORK}"},
    )
    (context / "agent/claude").chmod(0o755)
    shutil.copytree(Path(shutil.which("npm")).resolve().parents[1], context / "npm")
    run(["npm", "install", "--no-audit", "--cache", context / "cache"], folder / "warm")
    run(
        [*docker, "build", "--network", "none", "--tag", "node:24-slim", context]
    )  # The name is fixed in the peer.
    try:
        env = install("agent-eval", AGENT_EVAL) | {"DOCKER_HOST": DOCKER_HOST}
        yield Tool(f"{AGENT_EVAL}, docker", [PEERS / "node22/bin/node", "driver.mjs"], folder, env, "passed")
    finally:
        run([*docker, "rmi", "--force", "node:24-slim"])


def main():
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        folder, with_peer = Path(scratch), "--no-peer" not in sys.argv
        checks = {
            "a file check": "a: {file: answer.txt, matches: done}",
            "a command check": "a: {run: grep done answer.txt}",
        }
        ours = [loopd(folder, label, TRIVIAL, "host", {"EVAL.yaml": each}) for label, each in checks.items()]
        peers = [promptfoo(folder / "promptfoo")] if with_peer else []
        print("CPU time")
        race(TRIVIAL, *ours, *peers, clock=cpu_of_children)
        print("Elapsed time, since a container's CPU time is the engine's")
        stack.enter_context(docker_engine.running())
        ours = [
            loopd(folder, "vitest", SANDBOXED, kind, {"EVAL.ts": CHECKER})
            for kind in ("bubblewrap", "docker")
        ]
        race(SANDBOXED, *ours, *([stack.enter_context(agent_eval(folder / "peer"))] if with_peer else []))


if __name__ == "__main__":
    main()
