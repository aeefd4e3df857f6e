"""The checks get the dependencies that the proposal asks for, or a person is told that they did not."""

from loopd.change import Change
from loopd.engine.open_run import OpenRun
from loopd.engine.verify import own_commands
from loopd.results import OLD_DEPENDENCIES, Objection
from loopd.steps.setup import SetupFailed
from loopd.text import one_line

NAME = "sandbox.setup"


def check_out(opened: OpenRun, commit: str, changes: list[Change]) -> Objection | None:
    """`changes` are the commit's. Gives an objection if the checkout has the old dependencies."""
    runner = opened.runner
    paths = [each.path for each in own_commands.inputs_of_setup(opened, changes)]
    if not paths:
        runner.checkout(commit)
        return None
    try:
        runner.checkout_with_own_setup(commit, key=repr([opened.run.proposal_id, paths]))
    except SetupFailed as failure:
        objection = _objection(opened, paths, runner.masked(str(failure)))
        runner.checkout(commit)
        return objection
    return None


def _objection(opened: OpenRun, paths: list[str], failure: str) -> Objection:
    told = f"{OLD_DEPENDENCIES} It changes {one_line(', '.join(paths))}"
    if lacked := _withheld(opened):
        cause = f"and a proposal's setup runs without {' or '.join(lacked)}."
        return Objection("dependencies", NAME, f"{told}, {cause} Its {failure}")
    # If it fails on the base too, a registry is down: that is raised, and the run waits.
    opened.runner.checkout_with_own_setup(opened.space.base, key="base")
    return Objection("check", NAME, f"{told}, and then {failure}")


def _withheld(opened: OpenRun) -> list[str]:
    """What `setup` has on the base, and a worker has not."""
    sandbox = opened.runner.sandbox
    lacked = []
    if sandbox.kind != "host" and "open" not in sandbox.network:
        lacked.append("the open network")
    return lacked + [name for name in sandbox.setup_env if name not in sandbox.env]
