"""What Slack hears of loosened settings, and what it says of voters."""

import pytest
from sqlmodel import col

from loopd.engine import control
from loopd.engine.activation import activate
from loopd.engine.dispatch import carry_on
from loopd.engine.gate import decisions
from loopd.engine.gate.quorum import Voter
from loopd.engine.handlers import Handler
from loopd.engine.state import jobs, ticks
from loopd.errors import Refused
from loopd.slack import people
from loopd.store.tables import Job, Notice
from tests.slack.conftest import warnings
from tests.support.slack import AIKO, BEN, CARA, DAN, GENERAL, GROUP, LOOP_ROOM
from tests.support.team import PAYMENTS, eventually

TWO = {"who": ["aiko", "ben", GROUP], "quorum": 2}


def approve(team, user):
    settings = activate(team.engine).settings
    (approval,) = team.pending()
    voter = people.voter(settings, user, approval.domains)
    return decisions.decide(
        team.engine, approval.id, voter, "approve", "", people.Directory(settings)
    ).message


def recount(team):
    with team.engine.db.write() as session:
        jobs.look_again(session)
    carry_on(team.engine, col(Job.kind) == "recount", {"recount": Handler(people.recount_job, "clerk")})


def test_loosening_is_posted_and_tightening_is_not(team, slack, deliver):
    for quorum in (1, 2, 1):
        team.settings(**slack.settings(payments=TWO | {"quorum": quorum}))
        deliver()
    (message,) = slack.posted()
    assert "The quorum for changes to payments is now 1. It was 2." in message.shown


@pytest.mark.parametrize("moves", [True, False])
def test_the_old_channel_hears_of_a_change_that_takes_slack_away(team, slack, deliver, moves):
    deliver()
    settings = slack.settings()
    settings["slack"]["channel"] = LOOP_ROOM
    team.settings(classifier="off", **(settings if moves else {}))
    slack.fail_next("chat.postMessage", "internal_error")
    deliver()
    assert "The classifier is off" in deliver()
    (message,) = slack.posted(GENERAL)
    assert "The classifier is switched off." in message.shown
    assert (LOOP_ROOM if moves else "Slack is switched off") in message.shown
    assert not team.rows(Notice)


@pytest.mark.parametrize("deactivated", [True, False])
def test_a_leavers_vote_does_not_complete_the_quorum(team, slack, deactivated):
    team.settings(**slack.settings(payments=TWO))
    team.tick()
    approve(team, CARA)
    if deactivated:
        slack.users[CARA]["deleted"] = True
    else:
        slack.groups[GROUP] = []
    assert "that vote has lapsed. Counted: payments 1 of 2." in approve(team, AIKO)
    assert approve(team, BEN) == "Approved."
    assert "vote.lapsed" in team.events()


def test_a_quorum_waits_while_slack_cannot_confirm_it(team, slack):
    team.settings(**slack.settings(payments=TWO))
    team.tick()
    approve(team, CARA)
    slack.fail_next("usergroups.users.list", "internal_error", "internal_error")
    assert "once Slack confirms" in approve(team, AIKO)
    recount(team)
    assert team.pending()
    recount(team)
    team.work()
    assert team.runs()[0].state == "applied"


def test_a_quorum_that_cannot_be_met_is_told_once_and_shown_while_it_lasts(team, slack, deliver):
    team.settings(**slack.settings(payments={"who": ["aiko", GROUP], "quorum": 2}))
    team.tick()
    recount(team)
    assert "quorum" not in deliver()
    slack.users[CARA]["deleted"] = True
    for _ in range(2):
        recount(team)
        assert "payments needs 2, and only 1 can approve" in deliver()
    (message,) = (each.shown for each in slack.posted() if "cannot meet its quorum" in each.shown)
    assert team.runs()[0].title in message
    assert "Too few approvers: payments needs 2" in slack.posted()[0].shown
    slack.groups[GROUP].append(DAN)
    recount(team)
    deliver()
    assert "Too few approvers" not in slack.posted()[0].shown
    assert "quorum" not in warnings(team)


def test_a_new_revision_with_the_same_shortfall_shows_it_and_is_not_told_again(team, slack, deliver):
    team.settings(**slack.settings(payments={"who": ["aiko", GROUP], "quorum": 2}))
    slack.users[CARA]["deleted"] = True
    for revision in "12":
        team.loop(detect=f"""echo '{{"key": "a", "revision": "{revision}"}}'""", worker=PAYMENTS)
        team.tick()
        recount(team)
        deliver()
    assert team.events().count("quorum.unreachable") == 2
    assert sum("cannot meet its quorum" in each.shown for each in slack.posted()) == 1
    assert "Too few approvers" in slack.posted()[-1].shown


def test_whoever_asked_for_a_run_or_its_retry_does_not_count_where_approvers_are_independent(team, slack):
    settings = slack.settings(payments={"who": ["aiko", "ben"], "independent": True})
    del settings["slack"]
    team.settings(**settings)
    activate(team.engine)
    ticks.fire(team.engine, "job", "aiko")
    team.work()
    with pytest.raises(Refused, match="aiko asked for this run"):
        team.decide(voter=Voter(slack=AIKO))
    assert not warnings(team)
    rejected = team.decide("reject", Voter(slack=AIKO))
    assert control.retry(team.engine, rejected.id, "ben").asked_by == ["aiko", "ben"]
    team.work()
    assert "payments needs 1, and only 0 can approve" in warnings(team)
    settings["approvers"]["payments"]["who"].append("cara")
    team.settings(**settings)
    assert team.decide(voter=Voter(slack=CARA)).state == "applied"


@pytest.mark.slow
def test_the_daemon_confirms_a_quorum_that_a_command_could_not(team, slack):
    team.settings(**slack.settings(payments=TWO))
    team.tick()
    approve(team, CARA)
    assert team.decide(voter=Voter(slack=AIKO)).state == "waiting"
    with team.daemon(slack.env):
        eventually(lambda: team.runs()[0].state == "applied")
