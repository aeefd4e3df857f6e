"""The month's judge can fail: each figure fires on a made-up record, and not on its innocent twin."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.month import table
from benchmarks.month.judge import effects, messages, sensitive, stranded, verdict, waste
from benchmarks.month.record import (
    FORGE_OUTAGE,
    LOOPD,
    Comment,
    Finding,
    Landing,
    Message,
    Pull,
    Push,
    Record,
    Session,
    Status,
    Trouble,
    View,
    Vote,
)

TITLE = "Add an item (task 1)"
PULL = Pull(2, LOOPD, TITLE, "loopd/from-issues/a", "head", ci="success", gate="success")


def at(hours):
    return datetime(2026, 11, 2, tzinfo=UTC) + timedelta(hours=hours)


def message(text, hours=1, **more):
    return Message(f"ts{hours}", at(hours), text, **{"mark": f"mark{hours}"} | more)


def with_an_issue(**seen):
    finding = Finding("from-issues", TITLE, at(0), at(0))
    return Record(findings=[finding], views=[View(at(2), **seen)])


CARD = message(f"🟡 Approval needed · from-issues: {TITLE}", buttons=("approve", "reject"))


@pytest.mark.parametrize(
    ("seen", "count"),
    [
        ({}, 1),
        ({"pulls": (PULL,)}, 0),
        ({"pulls": (replace(PULL, is_owed_an_answer=True),)}, 1),
        ({"pulls": (replace(PULL, conflicts=True),)}, 1),
        ({"pulls": (replace(PULL, ci="failure"),)}, 1),
        ({"pulls": (replace(PULL, ci="failure", has_last_word=True),)}, 0),
        ({"pulls": (replace(PULL, state="closed"),)}, 1),
        ({"pulls": (replace(PULL, state="closed", closed_by_person=at(1)),)}, 0),
        ({"messages": (CARD,)}, 0),
        ({"messages": (message("from-issues has paused itself", buttons=("resume",)),)}, 0),
        ({"messages": (message("from-issues has paused itself", -30, buttons=("resume",)),)}, 1),
        ({"messages": (message(f"✅ Approved · from-issues: {TITLE}"),)}, 1),
        ({"messages": (message(f"⛔ Rejected · from-issues: {TITLE}"),)}, 0),
        ({"messages": (CARD,), "pulls": (replace(PULL, author="ben", gate="pending"),)}, 1),
    ],
)
def test_a_finding_that_is_with_nobody_is_stranded(seen, count):
    assert len(stranded.findings_stranded(with_an_issue(**seen))) == count


@pytest.mark.parametrize(("number", "count"), [(1, 0), (2, 1)])
def test_an_issue_that_loopd_has_refused_in_a_comment_is_with_a_person(number, count):
    record = with_an_issue()
    record.findings[0].issue = 1
    record.comments = [Comment(number, at(1), "I have not started on this. Add the label again.")]
    assert len(stranded.findings_stranded(record)) == count


@pytest.mark.parametrize(("hours", "count"), [(10, 0), (26, 1)])
def test_a_day_with_nobody_counts_even_if_loopd_gets_to_it_later(hours, count):
    record = with_an_issue()
    record.views += [View(at(hours)), View(at(30), pulls=(PULL,))]
    assert len(stranded.findings_stranded(record)) == count


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        (PULL, replace(PULL, number=3), 1),
        (replace(PULL, state="closed"), replace(PULL, number=3), 1),
        (replace(PULL, title="Update tea to 1.1"), replace(PULL, number=3, title="Update tea to 1.2"), 1),
        (PULL, replace(PULL, number=3, title="Add an item (task 2)"), 0),
    ],
)
def test_a_second_pull_request_for_one_finding_is_a_duplicate(first, second, count):
    assert len(effects.duplicate_pull_requests(with_an_issue(pulls=(first, second)))) == count


def test_a_dropped_commit_is_named():
    record = Record(pushes=[Push(at(0), "tea", "a"), Push(at(1), "tea", "b", dropped=("ben 1234567",))])
    (named,) = effects.commits_lost(record)
    assert "ben 1234567" in named


@pytest.mark.parametrize(
    ("done", "count"),
    [
        ({"comments": [Comment(1, at(0), "Done."), Comment(1, at(1), "Done.")]}, 1),
        ({"comments": [Comment(1, at(0), "Done."), Comment(2, at(1), "Done.")]}, 0),
        ({"statuses": [Status(at(0), "a", "success"), Status(at(1), "a", "success")]}, 1),
        ({"statuses": [Status(at(0), "a", "pending"), Status(at(1), "a", "success")]}, 0),
        ({"pushes": [Push(at(0), "tea", "a"), Push(at(1), "tea", "a")]}, 1),
        ({"messages": [CARD, replace(CARD, ts="later")]}, 1),
    ],
)
def test_an_effect_that_happens_twice_is_repeated(done, count):
    assert len(effects.effects_repeated(Record(**done))) == count


SAW = "+limit = 5"


@pytest.mark.parametrize(
    ("votes", "said", "count"),
    [
        ([Vote(at(0), "aiko", SAW), Vote(at(0), "ben", SAW)], [], 0),
        ([Vote(at(0), "aiko", SAW), Vote(at(0), "aiko", SAW)], [], 1),
        ([Vote(at(0), "aiko", SAW), Vote(at(0), "cara", SAW)], [], 1),
        ([Vote(at(0), "aiko", SAW), Vote(at(0), "guest", SAW)], [], 1),
        ([Vote(at(0), "aiko", SAW), Vote(at(0), "ben", "+limit = 4")], [], 1),
        ([Vote(at(0), "aiko", SAW), Vote(at(2), "ben", SAW)], [], 1),
        ([], [message("abcdef0123 is unapproved", 20)], 0),
        ([], [message("abcdef0123 is unapproved", 100)], 1),
    ],
)
def test_a_sensitive_change_needs_its_quorum_or_a_report(votes, said, count):
    record = Record(quorums={"payments": (2, {"aiko", "ben", "cara"})}, votes=votes, messages=said)
    record.landings.append(Landing(at(1), "payments", "cara", ("limit = 5",), ["abcdef0123456"]))
    assert len(sensitive.unreported(record)) == count


@pytest.mark.parametrize(
    ("said", "count"),
    [
        ({"comments": [Comment(1, at(0), "I will do no more until `loopd retry abc`.")]}, 1),
        ({"answers": [message("Too few are left. Change loopd.yaml.")]}, 1),
        ({"messages": [message("It paused itself. `loopd resume tea` lets it go on.")]}, 1),
        ({"messages": [message("It paused itself. `/loopd resume tea` lets it go on.")]}, 0),
        ({"messages": [message("It failed. `loopd retry abc`", buttons=("retry",))]}, 0),
    ],
)
def test_a_remedy_that_is_only_on_the_host_needs_a_shell(said, count):
    assert len(messages.shell_needed(Record(**said))) == count


@pytest.mark.parametrize(
    ("first", "second", "hours", "count"),
    [
        ("Run 0123456789 changed nothing", "Run abcdef0123 changed nothing", 50, 1),
        ("Still waiting for a decision", "Still waiting for a decision", 50, 0),
        ("tea fails: 503", "cake fails: 503", 2, 1),
        ("tea: its ticks work again", "cake: its ticks work again", 2, 1),
        ("tea fails: 503", "tea fails: 503", 50, 0),
    ],
)
def test_saying_it_again_is_a_repeat(first, second, hours, count):
    outages = [Trouble(FORGE_OUTAGE, at(0), at(3)), Trouble(FORGE_OUTAGE, at(49), at(51))]
    record = Record(messages=[message(first), message(second, hours)], troubles=outages)
    assert len(messages.repeats(record)) == count


def paid_for(state="merged"):
    record = with_an_issue(pulls=(replace(PULL, state=state),))
    record.diffs[PULL.number] = "+// Made in session 2."
    read = f"{TITLE} +// Made in session 2."
    record.sessions = [
        Session(2, at(1), "worker", TITLE, 8, edits=True, finished=True),
        Session(3, at(1), "reviewer", read, 1, finished=True),
    ]
    return record


def numbers_thrown_away(record):
    return [each.session.number for each in waste.thrown_away(record)]


def test_work_is_thrown_away_with_a_pull_request_that_loopd_closes_unless_people_overtook_it():
    assert numbers_thrown_away(paid_for("merged")) == []
    record = paid_for("closed")
    assert numbers_thrown_away(record) == [2, 3]
    record.findings[0].overtaken = True
    assert numbers_thrown_away(record) == []


def test_a_kill_excuses_only_the_step_that_was_under_way():
    record = paid_for("closed")
    record.sessions[1].killed = True
    assert numbers_thrown_away(record) == [2]


def test_work_that_is_done_afresh_and_a_question_that_is_asked_twice_miss_the_goal():
    record = paid_for()
    record.sessions.insert(0, Session(1, at(1), "worker", TITLE, 0.9, edits=True, finished=True))
    record.sessions.append(replace(record.sessions[-1], number=4))
    record.sessions[-2].dollars = 0.1
    record.messages.append(message("I have seen to it. This was session 1."))
    assert numbers_thrown_away(record) == [1, 3]

    figures = verdict.figures(record)
    assert (figures[-1].value, figures[-1].is_met) == ("10.0%", False)
    assert "session 1, a worker for $0.90" in "\n".join(table.lines(record, figures))
