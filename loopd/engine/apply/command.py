"""`apply: {run: COMMAND}`."""

from loopd.config.loop import ApplyCommand
from loopd.engine.apply import landing
from loopd.engine.host_command import HostCommand
from loopd.engine.open_run import OpenRun
from loopd.errors import Refused


def land(opened: OpenRun) -> None:
    how = opened.loop.apply
    assert isinstance(how, ApplyCommand)
    if opened.run.intent:
        landing.ask_outcome(opened, "loopd stopped while apply.run was running.")
        return
    command = HostCommand(opened.runner, "apply", how.run, how.env)
    command.require_variables()
    if not landing.keeps_its_base(opened):
        return
    variables = _lay_out(opened)
    if not landing.begin(opened):
        return
    finished = command.run(variables)
    if finished.timed_out:
        landing.ask_outcome(opened, command.describe_failure(finished))
    elif finished.exit_code:
        raise Refused(command.describe_failure(finished))
    else:
        landing.finish(opened, "command")


def _lay_out(opened: OpenRun) -> dict[str, str]:
    """Check the proposal out, and write its diff and output. Gives the variables that name them."""
    space = opened.space
    proposal = opened.proposal
    assert proposal
    space.checkout(proposal.commit)
    diff = b""
    if proposal.files:
        diff = space.git.raw("diff-tree", "-r", "-p", "--binary", space.base_tree, proposal.commit)
    variables = {"LOOPD_COMMIT": proposal.commit}
    for name, content in [("LOOPD_DIFF", diff), ("LOOPD_OUTPUT", proposal.output.encode())]:
        file = space.root / name
        file.write_bytes(content)
        variables[name] = str(file)
    return variables
