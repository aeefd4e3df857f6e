import pytest

from loopd.slack import link
from tests.support.slack import APP_TOKEN, BOT_TOKEN, DAN
from tests.support.team import eventually


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    monkeypatch.setattr(link, "PING", 0.2)
    monkeypatch.setattr(link, "MAX_BACKOFF", 0.3)
    monkeypatch.setattr(link, "CHECK_EVERY", 0.3)


def answers(slack):
    return "1 loop" in slack.command(DAN, "status")


@pytest.mark.parametrize("mishap", ["drop", "fall_silent"])
def test_a_lost_socket_is_replaced(slack, serving, mishap):
    with serving() as wrong:
        getattr(slack, mishap)()
        assert answers(slack)
        eventually(lambda: not wrong())


def test_a_refresh_opens_the_new_socket_before_the_old_one_closes(slack, serving, monkeypatch):
    monkeypatch.setattr(link, "PING", 10)
    with serving() as wrong:
        slack.disconnect("refresh_requested")
        assert answers(slack)
        eventually(lambda: len(slack.sockets) == 2)
        eventually(lambda: len(slack.sockets) == 1)
        assert answers(slack)
        assert not wrong()
    assert slack.calls.count("apps.connections.open") == 2


def test_the_daemon_starts_in_an_outage_and_catches_up_after_it(team, slack, serving):
    team.tick()
    slack.down = True
    with serving(connected=False) as wrong:
        eventually(lambda: "Clicks cannot reach loopd" in wrong())
        slack.down = False
        assert slack.card()
        eventually(lambda: not wrong())


def test_a_used_address_is_not_dialled_again_during_an_outage(slack, serving):
    with serving():
        slack.down, before = True, len(slack.calls)
        slack.drop()
        eventually(lambda: slack.calls[before:].count("apps.connections.open") > 6)
    assert len(slack.dialled) == 1


def test_revoked_tokens_are_reported_before_anyone_needs_them(slack, serving):
    with serving() as wrong:
        slack.revoked.add(BOT_TOKEN)
        eventually(lambda: "Slack refuses SLACK_BOT_TOKEN (token_revoked)" in wrong())
        slack.revoked.add(APP_TOKEN)
        slack.drop()
        eventually(lambda: "Slack refuses SLACK_APP_TOKEN (token_revoked)" in wrong())
        slack.revoked.clear()
        eventually(lambda: not wrong())


def test_a_token_that_could_check_no_click_is_reported(slack, serving):
    slack.scopes.remove("users:read")
    with serving() as wrong:
        eventually(lambda: "the scope users:read" in wrong())


def test_socket_mode_being_switched_off_is_reported(slack, serving, caplog):
    with serving():
        slack.disconnect("link_disabled")
        # The stand-in takes the next connection at once, so `status` says it for a moment only.
        eventually(lambda: "Socket Mode is switched off" in caplog.text)


def test_another_installation_on_the_same_app_is_reported_until_it_goes(slack, serving):
    slack.other_connections = 1
    with serving() as wrong:
        eventually(lambda: "Another installation uses this Slack app" in wrong())
        slack.other_connections = 0
        eventually(lambda: not wrong())
