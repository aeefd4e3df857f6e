"""Code from a fork is read, and run only if the loop says so."""

from loopd.engine.open_run import OpenRun
from loopd.policy.catalogue import entries
from loopd.results import Objection


def objections(opened: OpenRun) -> list[Objection]:
    """A person is told of whatever would have run it."""
    loop = opened.loop
    commands = entries.for_proposals(opened.config.policy, loop.catalogue)
    unrun = [*map(str, loop.checks), *(step.label for step in loop.reviewer)]
    unrun += [name for name, entry in commands.items() if entry.run]
    if not unrun:
        return []
    text = f"It comes from a fork, so these did not run: {', '.join(unrun)}."
    return [Objection("fork", "fork", text)]
