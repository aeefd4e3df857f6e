"""The team's CI: the tests, and a lint that the loops do not run. Now and then it fails for no reason."""

import subprocess

from benchmarks.month.agent import FLAKE
from benchmarks.month.record import Trouble

FLAKINESS = 0.12


def run_on_new_commits(world):
    forge = world.forge
    branches = [each.branch for each in forge.known.values() if each.state == "open"]
    for branch in ["main", *branches]:
        commit = forge.tip(branch)
        if commit and commit not in forge.ci:
            run(world, commit, may_flake=branch != "main")


def run(world, commit, may_flake=False):
    forge = world.forge
    forge.git("checkout", "-q", "-f", "--detach", commit)
    fault = ""
    if subprocess.run(["make", "test"], cwd=forge.work.path, capture_output=True).returncode:
        fault = "make test fails"
    elif path := forge.git("grep", "-l", "console.log", check=False):
        fault = f"Remove console.log from {path}"
    elif may_flake and world.dice.random() < FLAKINESS:
        fault = FLAKE
        world.record.troubles.append(Trouble("flaky CI job", world.now(), world.now()))
    forge.ci[commit] = "failure" if fault else "success"
    forge.api("POST", f"statuses/{commit}", context="test", state=forge.ci[commit], description=fault)
