"""Nobody approves their own work at the gate, and nobody is taken for its author without cause."""

from unittest.mock import patch

import pytest

from loopd.engine.gate.quorum import Voter
from loopd.errors import Refused
from loopd.slack import card
from tests.forges.conftest import card_of
from tests.forges.test_everyone import REFUND, STAND_IN_ONLY, gate, propose, status
from tests.support.forges.driver import LOOPD, READER, WRITER
from tests.support.repo import GIT_ENV
from tests.support.slack import shown

pytestmark = pytest.mark.long


@STAND_IN_ONLY
def test_the_author_never_counts_nor_anyone_who_might_be_the_author(team, people):
    known = {
        "a": {"login": "a", "forge": WRITER.upper()},
        "b": {"login": "b"},
        "c": {"login": "c", "forge": "c"},
    }
    team.settings(**people.settings, people=known, approvers={"default": {"who": [*known]}})
    gate(team, people)
    propose(people, REFUND)
    team.tick()
    with pytest.raises(Refused, match="opened this pull request"):
        team.decide(voter=Voter(login="a"))
    assert team.decide(voter=Voter(login="b")).state == "applied"

    propose(people, {"payments/fees.py": "FEE = 1\n"}, "other", by=READER)
    team.tick()
    with pytest.raises(Refused, match="cannot tell"):
        team.decide(voter=Voter(login="b"))
    assert team.decide(voter=Voter(login="c")).state == "applied"


def gate_with_two_approvers(team, people, **keys):
    known = {"a": {"login": "a", "forge": WRITER}, "b": {"login": "b", "forge": "b"}}
    team.settings(**people.settings, people=known, approvers={"default": {"who": [*known]}})
    gate(team, people, **keys)


def push_as(people, name, files):
    with patch.dict(GIT_ENV, GIT_AUTHOR_EMAIL=f"{name}@example.com"):
        return people.push("change", files)


def assert_barred(team, name):
    team.tick()
    with pytest.raises(Refused, match=f"{name} wrote some"):
        team.decide(voter=Voter(login=name))


def test_whoever_pushes_a_sensitive_edit_to_anothers_pull_request_does_not_approve_it(team, people):
    gate_with_two_approvers(team, people)
    propose(people, {"README.md": "Refunds.\n"}, by=LOOPD)
    push_as(people, WRITER, REFUND)
    assert status(team, people, push_as(people, "b", {"README.md": "A typo.\n"})).state == "pending"
    with pytest.raises(Refused, match="a wrote some of what needs approval"):
        team.decide(voter=Voter(login="a"))
    assert team.decide(voter=Voter(login="b")).state == "applied"


@STAND_IN_ONLY
def test_where_the_whole_change_is_asked_about_each_commit_counts_under_its_forge_account(team, people):
    gate_with_two_approvers(team, people, approval="always")
    people.logins["first.last@example.com"] = WRITER
    propose(people, {"README.md": "Refunds.\n"}, by=LOOPD)
    push_as(people, "first.last", {"notes.md": "A note.\n"})
    assert_barred(team, "a")


@STAND_IN_ONLY
def test_people_are_told_when_every_approver_wrote_some_of_it(team, people):
    gate_with_two_approvers(team, people)
    propose(people, REFUND)
    push_as(people, "b", {"payments/fees.py": "FEE = 1\n"})
    team.tick()
    assert team.pending()[0].shortfall == (
        "payments needs 1, and only 0 can approve. It is the work or the request of a, b."
    )


@STAND_IN_ONLY
@pytest.mark.parametrize("keys", [{"approval": "always"}, {"checks": ["test ! -e notes.md"]}])
def test_a_sensitive_file_does_not_narrow_a_question_about_the_whole_change(team, people, keys):
    gate_with_two_approvers(team, people, **keys)
    propose(people, REFUND, by=LOOPD)
    push_as(people, WRITER, {"notes.md": "A note.\n"})
    assert_barred(team, "a")


@STAND_IN_ONLY
def test_moving_a_file_does_not_clear_its_writer(team, people):
    gate_with_two_approvers(team, people)
    propose(people, {"README.md": "Refunds.\n"}, by=LOOPD)
    push_as(people, WRITER, REFUND)
    people.push("change", {"payments/refund.py": None, "payments/refunds.py": "LIMIT = 500\n"})
    assert_barred(team, "a")


@STAND_IN_ONLY
def test_an_approver_with_no_forge_login_is_known_by_their_name(team, people):
    known = {"a": {"login": "a", "forge": WRITER}, READER: {"login": READER}}
    team.settings(**people.settings, people=known, approvers={"default": {"who": [*known]}})
    gate(team, people)
    propose(people, {"README.md": "Refunds.\n"})
    push_as(people, READER, REFUND)
    assert_barred(team, READER)


@STAND_IN_ONLY
def test_with_no_approvers_the_owner_decides_on_their_own_commits(team, people):
    gate(team, people)
    push_as(people, "owner", REFUND)
    people.open_pull("change")
    team.tick()
    assert team.decide().state == "applied"


@STAND_IN_ONLY
def test_the_writer_of_what_has_landed_approves_what_was_stacked_on_it(team, people):
    gate_with_two_approvers(team, people)
    push_as(people, WRITER, {"payments/refund.py": "LIMIT = 50\n"})
    lower = push_as(people, WRITER, REFUND)
    squashed = people.push("main", REFUND)
    people.work.git("checkout", "-q", "--detach", lower)
    with patch.dict(GIT_ENV, GIT_AUTHOR_EMAIL=f"{WRITER}@example.com"):
        people.work.git("merge", "-m", "Update branch", squashed)
    people.work.git("push", "-q", people.git_url, "HEAD:refs/heads/change")
    push_as(people, "b", {"payments/refund.py": "LIMIT = 500\nFEE = 1\n"})
    people.open_pull("change", by=LOOPD)
    assert_barred(team, "b")
    assert team.decide(voter=Voter(login="a")).state == "applied"


@STAND_IN_ONLY
def test_slack_waits_only_for_those_who_may_approve(team, people):
    gate_with_two_approvers(team, people)
    propose(people, REFUND)
    team.tick()
    for render in (card.render, card.reminder):
        assert "Waiting for b" in shown(render(card_of(team))["blocks"]).splitlines()
