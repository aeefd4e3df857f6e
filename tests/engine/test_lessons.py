import json

import pytest
import yaml
from sqlmodel import select, update

from loopd import shipped
from loopd.agents.record import Record
from loopd.errors import LoopdError
from loopd.lessons import by_agent, material
from loopd.lessons import recurring as lessons
from loopd.lessons.by_words import Groups
from loopd.steps.task import Result
from loopd.store.pull_tables import Pull
from loopd.store.tables import Proposal, Remark, StepLog
from tests.support.stand_in_agent import AGENT, classified
from tests.support.team import PAYMENTS

pytestmark = pytest.mark.long

DRAFT = """\
key=$(printf %s "$LOOPD_FINDING" | sed 's/.*"key": "\\([^"]*\\)".*/\\1/'); mkdir -p policies
cat > policies/$key.yaml <<END
catalogue:
  $key:
    message: Log it.
    forbid: 'print[(]'
    examples: {bad: ['print(x)'], good: ['log(x)']}
END
"""


def starter(team, worker):
    loop = yaml.safe_load((shipped.STARTERS / "lessons.yaml").read_text())
    team.loop("lessons", **loop | {"repo": None, "worker": worker})


def listed(team):
    with team.engine.db.read() as session:
        return lessons.lessons(session, team.engine.config())


def test_an_objection_raised_twice_becomes_a_rule_that_catches_it_the_third_time(team):
    worker = "{ test $LOOPD_ATTEMPT = 1 && echo 'print(1)' || echo 'log(1)'; } > shop/$LOOPD_RUN.py"
    reviewer = '! grep -q print "$LOOPD_DIFF" || ! echo "$LOOPD_RUN.py:1: Use the logger, not print."'
    team.loop(worker=worker, reviewer=reviewer)
    starter(team, DRAFT)
    team.tick()
    assert team.tick("lessons") is None
    team.tick()

    drafted = team.tick("lessons")
    assert (drafted.state, drafted.domains) == ("waiting", ["controls"])
    assert team.decide().state == "applied"

    third = team.tick()
    steps = [(each.attempt, each.role) for each in team.rows(StepLog, StepLog.run_id == third.id)]
    assert steps == [(1, "worker"), (2, "worker"), (2, "reviewer")]
    (lesson,) = listed(team)
    assert (lesson.rule, lesson.before, lesson.after, lesson.caught) == (drafted.finding, 2, 0, 1)
    team.tick("lessons")
    assert team.findings()[drafted.finding] == "closed"


def test_repeating_itself_within_one_run_is_no_lesson_but_peoples_reasons_count(team):
    team.loop(worker=PAYMENTS, reviewer="echo Refunds need an idempotency key; exit 1")
    team.tick()
    team.decide("reject")
    assert not listed(team)
    team.loop(worker=f"{PAYMENTS}; touch payments/other.py")
    team.tick()
    team.decide("reject", reason="No idempotency key on the refund")
    assert [each.before for each in listed(team)] == [2]


@pytest.mark.parametrize(
    ("spoil", "objection"),
    [
        ("sed -i 's/log(x)/print(y)/' policies/*", "is caught"),
        ("sed -i /examples/d policies/*", "examples"),
        ("echo 'exceptions: []' >> policies/$key.yaml", "nothing else"),
        ("touch policies/team.yaml", "one file"),
    ],
)
def test_a_draft_that_would_not_load_or_does_more_is_sent_back(team, spoil, objection):
    starter(team, DRAFT + spoil)
    team.work()
    lessons.add(
        team.engine.db,
        team.engine.config().policy,
        [("1", "Use the logger, not print."), ("2", "Don't print; use a logger")],
        "test",
    )
    assert objection in team.tick("lessons").feedback[0]


def test_a_file_of_comments_that_is_edited_and_fed_in_again_adds_only_its_new_lines(team):
    team.write({"said.txt": "Remove the unused import.\nPass a timeout.\nPass a timeout.\n"})
    assert team.json("lessons", "add", "--file", team.root / "said.txt") == {"added": 3}
    team.write({"said.txt": "Use Decimal for money.\r\nRemove the unused import.\r\nPass a timeout."})
    assert team.json("lessons", "add", "--file", f"{team.root}/./said.txt") == {"added": 1}
    assert [(each["text"], each["before"]) for each in team.json("lessons")] == [("Pass a timeout.", 2)]


def test_only_new_remarks_are_grouped_and_old_ones_drop_out_together(team, monkeypatch):
    monkeypatch.setattr(lessons, "MAX_REMARKS", 6)
    monkeypatch.setattr(lessons, "DROPPED_AT_ONCE", 3)
    grouped, add = [], Groups.add
    monkeypatch.setattr(Groups, "add", lambda self, text: grouped.append(text) or add(self, text))
    team.work()
    keys, counts = [], []
    for number in range(9):
        lessons.add(
            team.engine.db,
            team.engine.config().policy,
            [(str(number), f"Close cursor {number} promptly.")],
            "test",
        )
        keys += [each.key for each in listed(team)]
        counts += [each.before for each in listed(team)]
    assert counts == [2, 3, 4, 5, 6, 4, 5, 6]
    assert (len(set(keys)), len(grouped)) == (2, 6 + 6)


def answering(agent, *answers):
    """Gives the prompts that the grouping agent gets."""
    prompts, left = [], list(answers)

    def answer(task):
        if "Sort these" not in task.prompt:
            return classified()
        prompts.append(task.prompt)
        return Result("done", exit_code=0, record=Record(text=json.dumps(left.pop(0))))

    agent.classify = answer
    return prompts


def remark(team, *comments):
    team.work()
    lessons.add(team.engine.db, team.engine.config().policy, comments, "test")


def test_an_agent_groups_each_remark_once_and_loopd_does_the_counting(team, agent):
    team.loop(worker=AGENT)
    first = {"new": {"N1": "Bound each wait."}, "remarks": {"R1": "N1", "R2": "N1", "R3": None}}
    prompts = answering(agent, first, {"remarks": {"R1": "L1"}})
    remark(team, ("1", "This can hang."), ("1", "And so can this."), ("2", "Thanks!"))
    assert "Not yet grouped: 3 remarks" in team.cli("lessons").stderr
    assert (team.json("lessons", "group"), listed(team)) == ({"grouped": 3}, [])

    remark(team, ("3", "Give up after a minute."))
    assert [team.json("lessons", "group")["grouped"] for _ in range(2)] == [1, 0]
    assert ("Bound each wait." in prompts[1], "hang" in prompts[1]) == (True, False)
    assert [(each.text, each.before) for each in listed(team)] == [("Bound each wait.", 2)]


@pytest.mark.parametrize(
    "answer", ["No.", {"remarks": {}}, {"remarks": {"R1": "L9"}}, {"remarks": {"R2": None}}]
)
def test_an_answer_with_wrong_ids_is_not_stored(team, agent, answer):
    team.loop(worker=AGENT)
    answering(agent, answer, answer, answer)
    remark(team, ("1", "This can hang."))
    assert "could not group" in team.cli("lessons", "group").stderr
    assert team.rows(Remark)[0].lesson is None


@pytest.mark.parametrize(
    ("pattern", "says"),
    [
        ("print[(]", "catches 2 of 2"),
        ("print[(]x", "Make it catch them"),
        ("print|return", "That is too much"),
    ],
)
def test_a_draft_sees_the_hunks_and_is_tried_on_them_and_at_the_tip(team, shop, pattern, says):
    shop.commit({f"shop/{number}.py": "def one():\n    return 1\n" for number in range(30)})
    team.loop(worker="true")
    starter(team, f'cp "$LOOPD_PROMPT" {team.root}/told\n' + DRAFT.replace("print[(]", pattern))
    remark(
        team, *[(origin, "Use the logger, not print.", "a.py", "@@ -1 +1 @@\n+print(1)") for origin in "12"]
    )
    run = team.tick("lessons")
    assert r"In a.py:\n@@ -1 +1 @@\n+print(1)" in (team.root / "told").read_text()
    shown = team.cli("show", run.id).stdout
    assert says in shown
    assert "of 32 files" in team.rows(Proposal)[-1].verdicts[0].summary


def test_a_remark_that_the_agent_cannot_sort_holds_up_no_other_and_is_not_paid_for_again(team):
    remark(team, *[(str(number), f"Remark {number}.") for number in range(12)])
    sizes = []

    def ask(prompt):
        remarks = json.loads(prompt.removeprefix(by_agent.QUESTION))["remarks"]
        sizes.append(len(remarks))
        return None if "Remark 11." in remarks.values() else {"remarks": dict.fromkeys(remarks)}

    def group():
        return by_agent.group(team.engine.db, team.engine.config(), ask)

    assert [group(), group()] == [11, 0]
    assert sizes == [12, 10, 2, 1, 1]
    by_agent.take_up_again(team.engine.db)
    with pytest.raises(LoopdError, match="could not group"):
        group()


def test_only_what_an_answer_left_out_is_asked_again(team, agent):
    team.loop(worker=AGENT)
    prompts = answering(agent, {"remarks": {"R1": None, "R2": "L9"}}, {"remarks": {"R1": None}})
    remark(team, ("1", "Thanks!"), ("2", "Why?"))
    assert team.json("lessons", "group") == {"grouped": 2}
    assert "Thanks!" not in prompts[1]


def test_a_reviewers_own_label_is_no_rule(team):
    team.loop(worker=PAYMENTS, reviewer="echo '[P1] Refunds need an idempotency key'; exit 1")
    team.tick()
    assert {(each.text[:4], each.rule) for each in team.rows(Remark)} == {("[P1]", "")}


def test_a_remark_that_names_only_its_run_is_about_what_that_had_proposed(team):
    team.loop(worker="echo try$LOOPD_ATTEMPT > shop/new.py", reviewer="echo No; exit 1", max_attempts=2)
    team.tick()
    with team.engine.db.write() as session:
        session.exec(update(Remark).values(proposal_id=None))
        objected = [material.objected(session, each.id) for each in session.exec(select(Remark)).all()]
    assert [each.changes()[0].new for each in objected] == ["try1\n", "try2\n"]


def test_a_run_and_its_pull_request_count_once(team):
    url = "https://forge.example/shop/pull/1"
    remark(team, ("run1", "Pass a timeout."), (url, "Pass a timeout."))
    with team.engine.db.write() as session:
        session.add(Pull(loop="job", repo="shop", finding_id=1, run_id="run1", branch="a", url=url))
    assert not listed(team)
