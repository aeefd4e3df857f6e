import pytest

from loopd.agents.adapters import ADAPTERS
from tests.agent_loops.support import worker
from tests.support.agents import Say, Shell, in_turn


@pytest.mark.parametrize("agent", ADAPTERS)
def test_every_cli_reads_the_same(team, model, agent):
    model.script = in_turn(
        Shell("echo Open | tee -a README.md"), Shell("git push --force"), Say("I added a line.")
    )
    team.defaults["classifier"] = "off"
    team.settings()
    team.loop(worker=worker(agent))
    run = team.tick()
    shown = team.cli("logs", run.id).stdout
    print(shown)
    lines = shown.splitlines()
    assert (
        lines.index("$ echo Open | tee -a README.md")
        < lines.index("  Open")
        < lines.index("> I added a line.")
    )
    (denial,) = [line for line in lines if line.startswith("! Denied: ")]
    assert denial.endswith("git push --force")
    assert '"type"' not in shown
    assert "  Open" in team.cli("show", run.id, "--transcript").stdout.splitlines()
