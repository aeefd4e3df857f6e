"""`run --input` and `run --finding`."""

import json

import pytest

from loopd.store.tables import Finding, Proposal
from tests.support.team import HARMLESS, PAYMENTS

pytestmark = pytest.mark.long

ECHO_PROMPT = 'cat "$LOOPD_PROMPT" > $LOOPD_OUTPUT'


@pytest.mark.parametrize("detect", [None, "true"])
def test_ticks_leave_an_input_alone_and_it_ends_with_its_run(team, detect):
    team.loop(detect=detect, worker=f"{PAYMENTS}; {ECHO_PROMPT}")
    (asked,) = team.json("run", "job", "--input", "Add refunds.\nIn full.")
    (proposal,) = team.rows(Proposal)
    assert "Add refunds.\nIn full." in proposal.output
    team.tick()
    run = team.runs()[0]
    assert (run.id, run.state, run.title) == (asked["id"], "waiting", "Add refunds.")
    assert run.data["input"] == "Add refunds.\nIn full."
    assert len(run.asked_by) == 1
    assert "test" not in run.asked_by
    assert len(team.runs()) == (1 if detect else 2)
    assert team.cli("approve", team.pending()[0].id).returncode == 0
    assert team.runs()[0].state == "applied"
    assert team.findings()[run.finding] == "closed"


def test_an_input_that_failed_stays_until_the_next_and_can_be_retried(team):
    team.loop(detect="true", worker="false", max_attempts=1)
    assert team.cli("run", "job", "--input", "One").returncode == 1
    team.tick()
    assert list(team.findings().values()) == ["open"]
    team.cli("run", "job", "--input", "Two")
    assert list(team.findings().values()) == ["closed", "open"]
    assert team.json("retry", team.runs()[0].id)["finding"] == team.runs()[0].finding


def test_an_input_keeps_to_the_limits(team):
    team.loop(worker=PAYMENTS, limits={"open_runs": 1})
    team.cli("run", "job", "--input", "One")
    assert "limits.open_runs" in team.cli("run", "job", "--input", "Two").stdout
    team.decide()
    assert [run.title for run in team.runs()] == ["One", "Two"]


def test_one_finding_is_worked_on_and_the_rest_stay_as_they_are(team):
    team.loop(detect="cat keys", worker=HARMLESS)
    team.write({"keys": "a\nb\nc\n"})
    assert [run["finding"] for run in team.json("run", "job", "--finding", "b")] == ["b"]
    team.write({"keys": "a\nc\n"})
    assert [run["finding"] for run in team.json("run", "job", "--finding", "c")] == ["c"]
    assert team.findings() == {"b": "open", "c": "open"}
    assert "c has no new run. It landed as" in team.cli("run", "job", "--finding", "c").stdout
    assert [each["finding"] for each in team.json("run", "job", "--finding", "a", "--dry-run")] == ["a"]
    assert team.tick().finding == "a"


def test_what_cannot_be_run_is_refused_and_leaves_nothing(team):
    team.loop(detect="echo a", worker={"run": "true", "prompt": "Mend {{ finding.path }}."})
    team.loop("monitor", detect="echo a")
    refusals = {
        ("job", "--input", " "): "is empty",
        ("job", "--input", "x " * 40_000): "Shorten it",
        ("job", "--input", "Mend it"): "finding.input is undefined",
        ("job", "--input", "x", "--finding", "a"): "not both",
        ("job", "--finding", ""): "has no finding",
        ("job", "--finding", "z"): "has no finding `z`",
        ("monitor", "--input", "x"): "has no worker",
    }
    for args, words in refusals.items():
        done = team.cli("run", *args)
        assert (done.returncode, words in done.stderr) == (2, True), json.dumps(done.stderr)
    assert team.rows(Finding) == []
