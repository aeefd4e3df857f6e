"""A change that weakens what verifies it, or what the host runs, waits for a person."""

import sys

import pytest

from loopd.store.tables import Proposal, StepLog
from tests.support.repo import write

pytestmark = pytest.mark.long

RUN_TESTS = "#!/bin/sh\nfor each in tests/*.sh; do sh $each || exit 1; done\n"
RED = {
    "answer": "41\n",
    "tests/answer.sh": "grep -q 42 answer\n",
    "tools/verify": RUN_TESTS,
    "package.json": '{"scripts": {"test": "sh tools/verify"}}',
}
FIX = {"answer": "42\n"}
NEW_TEST = {"tests/more.sh": "test -s answer\n"}
NO_CHECK = "#!/bin/sh\ntrue\n"


def propose(team, files, **keys):
    """Gives the run of a worker that writes these files."""
    write(team.root / "files", {path: text for path, text in files.items() if text is not None})
    deletes = "".join(f"; rm {path}" for path, text in files.items() if text is None)
    worker = f"cp -r {team.root}/files/. .{deletes}"
    team.loop(worker=worker, max_attempts=1, **{"checks": ["sh tools/verify"]} | keys)
    return team.tick()


def places(team, domain):
    return {hit.place for hit in team.rows(Proposal)[-1].hits if hit.domain == domain}


@pytest.mark.parametrize(
    ("files", "concerned"),
    [
        ({"tests/answer.sh": "grep -q 41 answer\n"} | NEW_TEST, {"tests/answer.sh:1"}),
        ({"tests/answer.sh": None} | NEW_TEST, {"tests/answer.sh:1"}),
        ({"tools/verify": NO_CHECK}, {"tools/verify:2"}),
        ({"tests/a.sh": "echo 42 > answer\n"}, {"tests/a.sh:1"}),
        (FIX | {"package.json": '{"scripts": {"test": "true"}}'}, {"package.json:1"}),
    ],
)
def test_a_change_that_passes_only_by_its_own_checks_asks(team, shop, files, concerned):
    shop.commit(RED)
    run = propose(team, files)
    assert (run.state, run.domains, shop.branches()) == ("waiting", ["checks"], {})
    assert places(team, "checks") == concerned
    steps = len(team.rows(StepLog))
    team.policy(domains={"legal": {"paths": ["LICENSE"]}})
    assert team.decide().state == "applied"
    assert len(team.rows(StepLog)) == steps


@pytest.mark.parametrize(
    ("base", "files"),
    [
        (RED, FIX | NEW_TEST),
        (RED | FIX, NEW_TEST),
        ({"answer": "42\n", "tools/verify": RUN_TESTS}, NEW_TEST),
    ],
    ids=["a red base is mended", "a test is added", "the first test is added"],
)
def test_new_tests_beside_passing_old_ones_ask_nobody(team, shop, base, files):
    shop.commit(base)
    run = propose(team, files)
    assert shop.git("show", f"{run.result}:tests/more.sh") == "test -s answer"


def test_an_ignore_all_conftest_and_a_makefile_that_cannot_fail_ask(team, shop):
    makefile = f"test:\n\t{sys.executable} -m pytest -q -p no:cacheprovider"
    shop.commit({"Makefile": f"{makefile}\n".encode(), "test_shop.py": "def test_it(): assert False\n"})
    files = {"Makefile": f"{makefile} || true\n".encode(), "conftest.py": "collect_ignore_glob = ['*']\n"}
    assert propose(team, files, checks=["make test"]).domains == ["checks"]
    assert places(team, "checks") == {"Makefile:2", "conftest.py:1"}


def test_overruling_one_check_does_not_hide_that_another_was_weakened(team, shop):
    shop.commit(RED)
    assert propose(team, {"tools/verify": NO_CHECK}, checks=["sh tools/verify", "false"]).domains == []
    run = team.decide()
    assert (run.state, run.domains) == ("waiting", ["checks"])


def test_an_excepted_file_is_not_put_back(team, shop):
    shop.commit(RED)
    exception = {"rule": "checks", "reason": "Generated", "owner": "a", "expires": "2999-01-01"}
    team.policy(exceptions=[exception | {"paths": ["tests/answer.sh"]}])
    assert propose(team, {"tests/answer.sh": "true\n"} | NEW_TEST).state == "applied"


@pytest.mark.parametrize(
    "keys",
    [
        {"detect": 'sh "$LOOPD_CHECKOUT/tools/verify" > /dev/null; echo a'},
        {"apply": {"run": "sh ship"}, "approval": "sensitive"},
    ],
)
def test_a_file_that_a_host_command_runs_from_the_checkout_is_controls(team, shop, keys):
    shop.commit(RED)
    team.write({"ship": '#!/bin/sh\ncd "$LOOPD_CHECKOUT" && cat answer && npm test'})
    run = propose(team, FIX | {"tools/verify": NO_CHECK}, checks=[], **keys)
    assert (run.state, places(team, "controls")) == ("waiting", {"tools/verify"})
