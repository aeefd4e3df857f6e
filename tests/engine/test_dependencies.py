"""Checks see the dependencies that a proposal asks for, or a person is told that they did not."""

from pathlib import Path

import pytest

from loopd.change import Change
from loopd.policy.dependencies import inputs_of
from loopd.store.tables import Proposal
from tests.support.agents import need_sandbox
from tests.support.team import hurry

pytestmark = pytest.mark.long

BASE = {"requirements.txt": "packaging==21.3\n", "tests/version.sh": "grep packaging deps/installed\n"}
INSTALL = "mkdir deps && cp requirements.txt deps/installed"
RAISE = "echo packaging==24.2 > requirements.txt"
SEES_OLD = "grep -q 21.3 deps/installed"
SEES_NEW = "grep -q 24.2 deps/installed"
FILES = {
    "pins/dev.txt": "pytest\n-r base.txt\n",
    "pins/base.txt": "-r dev.txt\n--constraint=../limits.pip\n",
    "Makefile": "LIST = deps.list\ninstall: tools\n\tget $(LIST)\ntools:\n\tget a.cfg\nrun:\n\tpy app.py\n",
    "tools/get": '#!/bin/sh\nwhile read each; do get $each; done <"$(dirname $0)/pins"\n',
}


@pytest.mark.parametrize(
    ("setup", "path", "counts"),
    [
        ("true", "web/package-lock.json", True),
        ("true", "requirements/dev.txt", True),
        ("true", "docs/requirements/login.md", False),
        ("cd api && get --from=./pins.cfg", "api/pins.cfg", True),
        ("get wheels/*.whl", "wheels/tea.whl", True),
        ("./tools/get", "tools/get", True),
        ("./tools/get", "tools/pins", True),
        ("make install", "Makefile", True),
        ("make install", "deps.list", True),
        ("make install", "a.cfg", True),
        ("make install", "app.py", False),
        ("pip install -r pins/dev.txt", "limits.pip", True),
        ("pip install -e . && rm -f *", "app.py", False),
    ],
)
@pytest.mark.parametrize("database", [None])
def test_what_counts_as_a_change_of_dependencies(database, setup, path, counts):
    found = inputs_of([setup], [Change(path)], lambda file: FILES.get(file.partition("/")[2], ""))
    assert bool(found) == counts


def test_the_checks_get_the_new_dependencies_and_no_other_run_does(team, shop, tmp_path):
    shop.commit(BASE)
    sandbox = {"setup": [f"{INSTALL}; cat deps/installed >> {tmp_path}/setups; echo x > README.md"]}
    worker = f"{RAISE}; echo true >> tests/version.sh"
    team.loop(worker=worker, checks=[SEES_NEW, "git diff --exit-code"], sandbox=sandbox)
    assert team.tick().state == "applied"
    team.loop(worker=f"{SEES_OLD} && touch other", checks=[SEES_OLD], sandbox=sandbox)
    assert team.tick().state == "applied"
    assert (tmp_path / "setups").read_text().split() == ["packaging==21.3", "packaging==24.2"]
    assert len(list((team.engine.state / "setups").iterdir())) == 1


def test_without_the_network_a_person_is_told_and_decides(team, shop):
    shop.commit(BASE)
    # The host's own network stands for the way to a registry.
    online = f"test $(readlink /proc/self/ns/net) = '{Path('/proc/self/ns/net').readlink()}'"
    sandbox = need_sandbox("bubblewrap") | {"setup": [online, INSTALL]}
    team.loop(worker=RAISE, checks=[SEES_OLD], reviewer="true", sandbox=sandbox)
    run = team.tick()
    (approval,) = team.pending()
    assert (run.attempts, approval.reason, shop.branches()) == (1, "unverified", {})
    assert "The checks saw the old dependencies" in approval.why
    assert team.rows(Proposal)[-1].verdicts[0].passed
    shown = team.cli("show", run.id).stdout
    assert "(on the old dependencies): passed" in shown
    assert "requirements.txt, and a proposal's setup runs without the open network" in shown
    team.policy(domains={"legal": {"paths": ["LICENSE"]}})
    assert team.decide().state == "applied"


def test_a_proposal_that_breaks_setup_goes_back_to_the_worker(team, shop):
    shop.commit(BASE)
    worker = f'echo nonsense > requirements.txt; if grep -q "setup failed" $LOOPD_PROMPT; then {RAISE}; fi'
    team.loop(worker=worker, checks=["true"], sandbox={"setup": ["grep == requirements.txt"]})
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 2)


def test_a_registry_that_goes_down_costs_no_attempt(team, shop, tmp_path):
    shop.commit(BASE)
    down = tmp_path / "down"
    team.loop(
        worker=f"{RAISE}; touch {down}", checks=[SEES_NEW], sandbox={"setup": [f"test ! -e {down}", INSTALL]}
    )
    assert team.tick().waits_for == "trouble"
    down.unlink()
    hurry(team)
    assert [(run.state, run.attempts) for run in team.runs()] == [("applied", 1)]


def test_an_installer_that_fakes_the_checks_asks(team, shop):
    shop.commit({"get.sh": "echo false > runner\n"})
    team.loop(
        worker="echo 'echo true > runner' > get.sh", checks=["sh runner"], sandbox={"setup": ["sh get.sh"]}
    )
    assert team.tick().domains == ["checks"]
