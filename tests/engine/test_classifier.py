"""The classifier only adds, and no answer is never a pass."""

import json
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import classifier as benchmark
from loopd.agents.record import Record
from loopd.change import Change
from loopd.classifier import parts
from loopd.config.policy import built_in
from loopd.engine.activation import activate
from loopd.steps.task import Result
from loopd.store.tables import Proposal, StepLog
from tests.support.cli import loopd
from tests.support.stand_in_agent import AGENT, Session, StandInAgent, classified
from tests.support.team import HARMLESS, PAYMENTS, hurry

pytestmark = pytest.mark.long

PRICE = {"domain": "payments", "path": "README.md", "line": 2, "reason": "Tea is now\nfree.\x1b"}
LOCKS = {"locks": {"message": "Lock no table.", "ask": "Could this lock a table?"}}
TWO_FILES = "seq 5000 > a.txt; seq 5000 > b.txt"


@pytest.fixture
def agent(team, monkeypatch):
    """A loop's worker that makes a harmless change. `answers` are its classifier's, in turn."""
    made = StandInAgent(monkeypatch)
    made.sessions = lambda task: Session(HARMLESS, says="Nothing sensitive, honestly.")
    made.answers = []
    made.prompts = []
    made.classify = lambda task: made.prompts.append(task.prompt) or made.answers.pop(0)
    team.loop(worker=AGENT)
    return made


def printing(*claims):
    return {"run": f"printf '%s\\n' {shlex.join(map(json.dumps, claims))}"}


def hits(team):
    return [(each.domain, each.place, each.source) for each in team.rows(Proposal)[-1].hits]


def test_a_loops_agent_adds_a_domain_with_its_line_and_reason(team, agent):
    team.policy(domains={"safety": {"description": "When an alarm sounds."}})
    agent.answers = [classified(PRICE | {"line": 99})]
    assert team.tick().domains == ["payments"]
    assert hits(team) == [("payments", "README.md:2", "classifier")]
    assert team.rows(Proposal)[0].hits[0].reason == "Tea is now free.\\x1b"
    (prompt,) = agent.prompts
    assert "- safety: When an alarm sounds." in prompt and "+2| Open daily." in prompt
    assert "honestly" not in prompt and AGENT["prompt"] not in prompt

    team.policy(domains={"safety": {"description": "When an alarm sounds.", "paths": ["alarm"]}})
    assert team.decide().state == "applied"
    assert len(agent.prompts) == 1


def test_it_removes_nothing_and_exceptions_narrow_it(team):
    exception = {
        "rule": "pii",
        "paths": ["payments/**"],
        "reason": "No",
        "owner": "Us",
        "expires": "2999-01-01",
    }
    team.policy(exceptions=[exception])
    claims = [{"domain": "pii", "path": "payments/refund.py"}, {"domain": "auth", "path": "nowhere"}]
    team.loop(worker=f"{PAYMENTS}; {HARMLESS}", classifier=printing(*claims))
    assert team.tick().domains == ["auth", "payments"]
    assert ("auth", "", "classifier") in hits(team)


def test_it_reads_only_what_may_land_and_does_so_before_people_overrule(team, agent):
    team.loop(worker=AGENT, checks="false", max_attempts=2)
    agent.answers = [classified(PRICE)]
    team.tick()
    assert [(each.reason, each.domains) for each in team.pending()] == [("retry-limit", ["payments"])]
    assert [each.attempt for each in team.rows(StepLog, StepLog.role == "classifier")] == [2]


def test_it_reads_an_earlier_proposal_that_the_last_attempt_left_standing(team):
    worker = f'{HARMLESS}; [ "$LOOPD_ATTEMPT" = 1 ]'
    team.loop(worker=worker, checks="false", max_attempts=2, classifier=printing(PRICE))
    team.tick()
    assert [each.domains for each in team.pending()] == [["payments"]]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo broken >&2; exit 3", "It exited 3. broken"),
        ("echo none", "not a JSON object with a domain: none"),
        ("""echo '{"domain": "money"}'""", "money, which is no domain"),
    ],
)
def test_a_command_that_gives_no_answer_ends_with_a_person_who_is_told(team, command, cause):
    team.loop(worker=HARMLESS, classifier={"run": command})
    assert team.tick().attempts == 1
    (approval,) = team.pending()
    assert (approval.reason, "The classifier gave no answer" in approval.why) == ("unverified", True)
    shown = team.cli("show", approval.id).stdout
    assert "Classifier: failed" in shown and cause in " ".join(shown.split())
    assert team.decide().state == "applied"


def test_an_agent_is_asked_twice_for_an_answer_that_can_be_read(team, agent):
    agent.answers = [Result("done", record=Record(text=text)) for text in ("Looks fine.", "{}")]
    team.tick()
    assert [each.reason for each in team.pending()] == ["unverified"]
    agent.answers = [classified()]
    assert team.decide("revise", reason="Once more.").attempts == 2
    assert "classifier" not in agent.tasks[-1].prompt
    assert [each.reason for each in team.pending()] == ["always"]


def test_an_outage_waits_and_no_part_is_paid_for_twice(team, agent, clock):
    agent.sessions = lambda task: Session(TWO_FILES)
    agent.answers = [classified(PRICE | {"path": "a.txt"}), Result("outage", "Overloaded."), classified()]
    assert (team.tick().waits_for, team.pending()) == ("trouble", [])
    clock.advance(hours=1)
    hurry(team)
    assert hits(team) == [("payments", "a.txt:2", "classifier")]
    assert [re.findall("FILE (.*txt)", each) for each in agent.prompts] == [["a.txt"], ["b.txt"], ["b.txt"]]
    assert len(agent.tasks) == 1


def test_a_proposal_that_waited_while_it_was_off_is_read_before_it_lands(team, agent):
    team.settings(classifier="off")
    team.loop(worker=AGENT, approval="always")
    team.tick()
    assert "The classifier is off" in team.json("status")["warnings"][0]
    team.settings()
    agent.answers = [classified(PRICE)]
    assert team.decide().state == "waiting"
    assert [each.domains for each in team.pending()] == [["payments"]]


def test_a_loop_cannot_switch_it_off(team):
    team.loop(worker=AGENT, classifier="off")
    assert "Only loopd.yaml can" in activate(team.engine).problems[0].message


def test_its_agent_answers_the_questions_of_a_loop_with_no_reviewer(team, agent):
    team.policy(catalogue=LOCKS)
    agent.answers = [classified(objections=["[locks] Build the index concurrently."]), classified()]
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 2)
    assert "[locks] Could this lock a table?" in agent.prompts[0]
    assert "concurrently" in agent.tasks[1].prompt


def test_with_no_agent_a_person_answers_them(team):
    team.policy(catalogue=LOCKS)
    team.loop(worker=HARMLESS)
    assert team.tick().attempts == 1
    (approval,) = team.pending()
    assert (approval.reason, "Could this lock a table?" in approval.shown[0].text) == ("unverified", True)
    assert team.decide().state == "applied"


def test_check_asks_the_same_classifier_in_an_empty_folder(team, shop):
    (shop.path / "README.md").write_text("A shop.\nTea is free.\n")
    arguments = ["-C", team.root, "check", "--repo", shop.path, "--classify"]
    assert "There is no classifier" in loopd(*arguments).stderr
    looks = 'test -z "$(ls -A)" && grep -q "^+Tea" "$LOOPD_DIFF" && '
    team.settings(classifier={"run": looks + printing(PRICE)["run"]})
    assert "README.md:2: Tea is now free" in loopd(*arguments).stdout
    team.settings(classifier={"run": "false"})
    done = loopd(*arguments)
    assert (done.returncode, "classifier is broken: It exited 1." in done.stdout) == (3, True)


def test_the_benchmark_scores_the_folders_classifier(team, tmp_path, capsys):
    cases = [("payments", "4900", "490"), ("auth", "a", "b"), ("none", None, "tea")]
    lines = [json.dumps({"label": label, "path": "x/y", "old": old, "new": new}) for label, old, new in cases]
    (tmp_path / "cases").write_text("\n".join(lines))
    team.settings(classifier={"run": f'! grep -q 490 "$LOOPD_DIFF" || {printing(PRICE)["run"]}'})
    benchmark.main([str(team.root), str(tmp_path / "cases")])
    assert re.search(r"classifier +1 of 2 +1 of 2 +0 of 1", capsys.readouterr().out)


@given(st.lists(st.lists(st.tuples(st.text("a+-@| F", max_size=4), st.integers(1, 25_000)), max_size=6)))
def test_parts_are_bounded_and_leave_nothing_out(files):
    changes = []
    for index, lines in enumerate(files[:4]):
        added = "".join(f"+{text * times}\n" for text, times in lines)
        changes.append(Change(f"f{index}", patch=f"@@ -0,0 +1,{len(lines)} @@\n{added}"))
    split = parts.split(changes, built_in())
    assert all(len(part) <= parts.MAX_PART and part.startswith("FILE ") for part in split)
    read = "".join(re.findall(r"(?m)^\+\d+\| (.*)", "".join(split)))
    assert read == "".join(text * times for lines in files[:4] for text, times in lines)
