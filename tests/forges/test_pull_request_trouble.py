"""A pull request that meets a refusal, an outage, a pause, or a person who does the unexpected."""

import json
from datetime import timedelta
from unittest.mock import Mock

import pytest

from loopd.clock import now
from loopd.engine import control
from loopd.engine.apply.pull_requests import rounds
from loopd.slack import card
from loopd.store.tables import AuditEntry, Finding, Job, Proposal
from tests.forges.conftest import card_of
from tests.support.forges.driver import READER
from tests.support.pull_requests import WORKER, head, look, report, said, start, workers_run
from tests.support.team import PAYMENTS, hurry
from tests.web.support import dashboard

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("hosted", ["github"], indirect=True)]

MERGES = {"options": {"merge": "when-green"}, "approval": "sensitive"}
SENSITIVE_IN_A_ROUND = f'test "$LOOPD_ATTEMPT" = 1 || {{ {PAYMENTS}; }}; {WORKER}'


def troubles(team):
    return team.rows(AuditEntry, AuditEntry.event == "pull-request.trouble")


def test_aimed_at_another_branch_it_is_not_merged(team, people):
    start(team, people, **MERGES)
    production = people.push("production", {"other.txt": "live"})
    people.retarget(1, "production")
    people.set_ci(head(people), "test", "passed")
    look(team, people)
    assert (people.pulls()[0].state, people.tip("production")) == ("open", production)
    assert ["another branch" in each.text for each in said(people)] == [True]


def test_a_change_for_another_branch_is_not_pushed_to_it_and_gets_its_turn(team, people):
    start(team, people)
    first = head(people)
    people.push("next", {"other.txt": "later"})
    team.loop(repo=people.clone_url, branch="next", detect="cat found", worker=WORKER, apply="pull-request")
    report(team, people, 2)
    assert head(people) == first
    people.close(1)
    look(team, people)
    assert people.forge.get(2).base == "next"


def test_green_from_before_an_outage_does_not_merge(team, people, clock):
    start(team, people, **MERGES)
    people.set_ci(head(people), "test", "passed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("loopd.engine.apply.pull_requests.push._on_the_forge", Mock(side_effect=OSError))
        assert look(team, people).waits_for == "trouble"
    clock.advance(minutes=30)
    people.set_ci(head(people), "test", "pending")
    hurry(team)
    assert (people.pulls()[0].state, team.runs()[0].state) == ("open", "applied")


def test_a_squash_keeps_the_commits_message_and_not_the_description(team, people):
    people.merge_setting = "allow_squash_merge"
    start(team, people, **MERGES, worker="echo more >> README.md; echo Bump @scope/pkg")
    assert "\u200b" in people.pulls()[0].body
    people.set_ci(head(people), "test", "passed")
    run = look(team, people)
    message = people.git("log", "-1", "--format=%B", "main").stdout
    assert message.strip() == f"tea (#1)\n\nLoopd-Loop: job\nLoopd-Run: {run.id}"


def test_a_rejected_round_is_not_what_a_merge_applied(team, people):
    start(team, people, worker=SENSITIVE_IN_A_ROUND)
    pushed = head(people)
    people.comment(1, "/loopd Add refunds.")
    look(team, people)
    run = team.decide("reject")
    assert f"loopd retry {run.id}" in said(people)[-1].text
    people.merge(1)
    run = look(team, people)
    assert (run.state, team.rows(Proposal, Proposal.id == run.proposal_id)[0].commit) == ("applied", pushed)


def test_a_new_revision_that_fails_is_told_on_it(team, people):
    start(team, people, worker=f"echo $LOOPD_FINDING | grep -q 2 && exit 1; {WORKER}", max_attempts=1)
    run = report(team, people, 2)
    assert [f"`{run.id}` ended as failed" in each.text for each in said(people)] == [True]
    people.comment(1, "/loopd Shorter.")
    look(team, people)
    look(team, people)
    assert ["kept your request" in each.text for each in said(people)] == [False, True]
    team.loop(repo=people.clone_url, detect="cat found", worker=WORKER, apply="pull-request")
    look(team, people)
    assert "Shorter." in people.pulls()[0].body


def test_after_a_no_a_new_request_starts_from_what_was_pushed_and_meets_the_gate(team, people):
    start(team, people, worker=f'grep -q refunds "$LOOPD_PROMPT" && {{ {PAYMENTS}; }}; {WORKER}')
    people.comment(1, "/loopd Add refunds.")
    look(team, people)
    team.decide("reject")
    people.comment(1, "/loopd Do it anyway.", by=READER)
    assert look(team, people).state == "rejected"
    people.comment(1, "/loopd Shorter.")
    assert look(team, people).state == "waiting"
    assert team.decide().state == "applied"
    assert people.git("diff", "--name-only", "main", head(people)).stdout.split() == ["README.md"]
    assert "Shorter." in said(people)[-1].text and not team.rows(Finding)[0].quiet


def test_after_a_failed_round_a_new_request_is_met_with_the_old_one(team, people):
    start(team, people)
    people.git("config", "receive.denyNonFastForwards", "true")
    people.comment(1, "/loopd Shorter.")
    assert look(team, people).state == "failed"
    people.git("config", "receive.denyNonFastForwards", "false")
    people.comment(1, "/loopd In French.")
    assert look(team, people).state == "applied"
    assert all(each in said(people)[-1].text for each in (head(people), "Shorter.", "In French."))


@pytest.mark.parametrize("detect", ["cat found", None])
def test_a_branch_whose_pull_request_was_refused_goes_once_no_retry_is_left(team, people, detect):
    people.forbidden.append("POST .*/pulls$")
    run = start(team, people, detect=detect)
    assert (run.state, list(people.branches())) == ("failed", [f"loopd/job/{run.id}"])
    report(team, people, None)
    assert f"loopd/job/{run.id}" not in people.branches()


@pytest.mark.parametrize("was_opened", [False, True])
def test_a_cancelled_run_leaves_no_branch_without_a_pull_request(team, people, was_opened):
    people.mishaps.append((was_opened, 503, {"Retry-After": "60"}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("loopd.engine.recovery._next_try", Mock(return_value=now() + timedelta(hours=1)))
        run = start(team, people)
    control.cancel(team.engine, run.id, "owner")
    team.work()
    assert (len(people.branches()), len(people.pulls())) == (was_opened, was_opened)
    report(team, people, None)
    assert (people.branches(), [each.state for each in people.pulls()]) == ({}, ["closed"] * was_opened)


def test_an_approval_for_a_new_revision_links_the_open_pull_request(team, people):
    start(team, people, approval="always")
    url = team.decide().result
    run = report(team, people, 2)
    assert json.dumps({"type": "link", "url": url}) in json.dumps(card.render(card_of(team)))
    assert f"Open pull request: {url}" in team.cli("show", run.id).stdout
    with dashboard(team) as site:
        assert f'<a href="{url}">' in site.get(f"/runs/{run.id}").text


def test_a_new_revision_keeps_what_was_asked_for_and_answers_it(team, people):
    start(team, people, worker=SENSITIVE_IN_A_ROUND)
    people.review(1, "changes-requested", lines=[("README.md", 1, "Say which days.")])
    assert look(team, people).state == "waiting"
    report(team, people, 2)
    assert "Say which days." in people.pulls()[0].body
    assert sorted(each.place is None for each in said(people)) == [False, True]


def test_a_review_that_starts_with_the_command_is_heard_and_none_is_lost_past_the_limit(
    team, people, monkeypatch
):
    monkeypatch.setattr(rounds, "MAX_ASKS", 1)
    start(team, people)
    people.comment(1, "/loopd Shorter.")
    people.review(1, "commented", "/loopd In French.")
    people.review(1, "commented", "/loopd In Latin.", by=READER)
    for _ in range(3):
        look(team, people)
    assert (workers_run(team), "In French." in said(people)[-1].text) == (3, True)


def test_what_was_asked_during_a_pause_is_taken_up_after_it(team, people):
    start(team, people)
    control.set_paused(team.engine, "job", True, "owner")
    people.comment(1, "/loopd More.")
    people.settle()
    hurry(team)
    before = len(people.requests)
    hurry(team)
    assert (workers_run(team), len(people.requests) - before) == (1, 1)
    control.set_paused(team.engine, "job", False, "owner")
    hurry(team)
    assert workers_run(team) == 2


def test_a_refused_comment_or_deletion_is_told_once_and_holds_nothing_up(team, people):
    start(team, people)
    people.forbidden.append("POST .*/comments")
    people.git("config", "receive.denyDeletes", "true")
    report(team, people, 2)
    run = report(team, people, None)
    assert (people.pulls()[0].state, run.pull_request, len(troubles(team))) == ("closed", "closed", 1)
    assert not team.rows(Job, Job.failures > 0)


def test_people_hear_of_a_token_that_may_not_read_ci(team, people):
    people.forbidden.append("check-runs")
    start(team, people)
    hurry(team)
    (told,) = troubles(team)
    assert "403" in told.data


def test_a_finding_that_closes_closes_each_of_its_pull_requests(team, people):
    start(team, people)
    people.close(1)
    look(team, people)
    report(team, people, 2)
    people.reopen(1)
    look(team, people)
    report(team, people, None)
    assert [each.state for each in people.pulls()] == ["closed", "closed"]
