"""What checks and reviewers are told, what is kept of their words, and that nobody is paid twice."""

import pytest

from loopd.engine.step_runner import StepRunner
from loopd.engine.verify import outcome
from loopd.engine.verify.answers import Answer
from loopd.errors import Unavailable
from loopd.store.tables import Proposal, StepLog
from tests.support.team import HARMLESS, hurry

pytestmark = pytest.mark.long


def names(team):
    return [each.name for each in team.rows(StepLog, StepLog.role != "worker")]


def outage_at(monkeypatch, command):
    """The first try of this command meets an outage."""
    real = StepRunner.run

    def run(runner, role, step, **given):
        if step.run == command:
            monkeypatch.setattr(StepRunner, "run", real)
            raise Unavailable("The sandbox is down.")
        return real(runner, role, step, **given)

    monkeypatch.setattr(StepRunner, "run", run)


def test_after_an_outage_verify_goes_on_from_the_reviewer_that_met_it(team, monkeypatch):
    team.loop(worker=HARMLESS, checks=["true"], reviewer=[{"run": "echo domain: pii"}, {"run": "echo Fine"}])
    outage_at(monkeypatch, "echo Fine")
    assert team.tick().state == "waiting"
    hurry(team)
    assert team.runs()[0].domains == ["pii"]
    team.policy(domains={"legal": {"paths": ["LICENSE"]}})
    assert team.decide().state == "applied"
    assert names(team) == ["true", "echo domain: pii", "echo Fine"]


def test_a_check_never_runs_without_what_the_one_before_it_made(team, monkeypatch):
    team.loop(worker=HARMLESS, checks=["touch stale", "test ! -e stale"], max_attempts=1)
    outage_at(monkeypatch, "test ! -e stale")
    team.tick()
    hurry(team)
    assert [each.passed for each in team.rows(Proposal)[0].checks] == [True, False]


def test_an_attempt_that_gives_the_same_content_gets_the_same_verdicts_unasked(team):
    team.loop(worker="echo same > a.txt", reviewer=[{"run": "true"}, {"run": "echo No; false"}])
    assert team.tick().attempts == 3
    assert names(team) == ["true", "echo No; false"]
    assert [each.text for each in team.pending()[0].shown] == ["No"]
    team.decide("revise", reason="Think again.")
    assert len(names(team)) == 4


def test_two_reviewers_of_one_name_are_each_asked(team):
    reviewer = 'grep -q Lenient "$LOOPD_PROMPT"'
    reviewers = [{"run": reviewer, "prompt": "Lenient."}, {"run": reviewer, "prompt": "Strict."}]
    team.loop(worker=HARMLESS, reviewer=reviewers, max_attempts=1)
    team.tick()
    assert [each.passed for each in team.rows(Proposal)[0].verdicts] == [True, False]


def test_a_reviewer_sees_the_checks_and_its_own_objections_only(team, tmp_path):
    first = f'cp "$LOOPD_PROMPT" {tmp_path}/told; test $LOOPD_ATTEMPT != 1 || {{ echo Mine; false; }}'
    second = "test $LOOPD_ATTEMPT != 2 || { echo Theirs; false; }"
    team.loop(worker=HARMLESS, checks=["true"], reviewer=[{"run": first}, {"run": second}])
    assert team.tick().attempts == 3
    told = (tmp_path / "told").read_text()
    assert "`true` passed." in told
    assert "- Mine" in told
    assert "Theirs" not in told


@pytest.mark.parametrize(
    ("verdict", "faults", "remarks"),
    [("pass", [], ["A nit.", "A note."]), ("object", ["A nit."], ["A note."])],
)
def test_the_verdict_says_whether_a_remark_must_be_fixed(verdict, faults, remarks):
    answer = Answer(verdict=verdict, objections=["A nit."], notes=["A note."])
    assert (answer.faults, answer.remarks) == (faults, remarks)


def test_a_failed_checks_objection_holds_the_end_of_what_it_printed(team):
    team.loop(worker=HARMLESS, checks=["seq 10000 19999; seq 20000 29999 >&2; false"], max_attempts=1)
    team.tick()
    lines = team.pending()[0].shown[0].text.splitlines()
    assert {"19999", "29999"} <= set(lines)
    assert not {"10000", "20000"} & set(lines)


def test_a_loop_that_depends_on_a_suite_with_no_verdict_asks(team, shop):
    team.write({"evals/rules.yaml": "fixtures: evals/fixtures/*\nworker: {run: 'true'}"})
    team.loop(worker=HARMLESS, depends_on="rules")
    assert (team.tick().state, shop.branches()) == ("waiting", {})
    assert "has no verdict yet" in team.pending()[0].why


def test_one_files_hits_do_not_crowd_out_anothers(team, monkeypatch):
    monkeypatch.setattr(outcome, "MAX_HITS_A_DOMAIN", 20)
    team.loop(worker="seq -f 'refund(%g)' 100 > a.py; seq -f 'refund(%g)' 3 > z.py")
    team.tick()
    hits = team.rows(Proposal)[0].hits
    assert [hit.line for hit in hits if hit.path == "z.py" and hit.line] == [1, 2, 3]
    assert len(hits) == 21
    assert [hit.path for hit in hits if "more lines are sensitive" in hit.reason] == ["a.py"]
