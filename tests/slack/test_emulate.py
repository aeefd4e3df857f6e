"""A second opinion. It checks no limits, and lacks Socket Mode, user groups and users.conversations."""

import pytest

from loopd.engine.gate.quorum import Voter
from loopd.slack import api, clicks
from tests.support.emulate import emulator
from tests.support.slack import BOT_TOKEN, MANIFEST, Message
from tests.support.team import PAYMENTS

SEED = {
    "users": [{"name": "loopd"}, {"name": "aiko"}],
    "channels": [{"name": "approvals"}],
    "tokens": [{"token": BOT_TOKEN, "user": "loopd", "scopes": MANIFEST["oauth_config"]["scopes"]["bot"]}],
    "strict_scopes": True,
}


def id_of(name, listed):
    return next(each["id"] for each in listed if each["name"] == name)


@pytest.mark.slow
def test_an_approval_is_posted_decided_and_edited(team, deliver, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", BOT_TOKEN)
    with emulator("slack", SEED) as url:
        slack = api.Slack(f"{url}/api/", api.BOT, BOT_TOKEN)
        channel = id_of("approvals", slack.pages("conversations_list", "channels"))
        aiko = id_of("aiko", slack.pages("users_list", "members"))
        team.settings(
            slack={"channel": channel, "api_url": f"{url}/api/"},
            people={"aiko": {"slack": aiko}},
            approvers={"default": {"who": ["aiko"]}},
        )
        team.loop(worker=PAYMENTS)
        team.tick()

        def posted():
            (found,) = slack.pages("conversations_history", "messages", channel=channel)
            return Message(channel, found["ts"], found["text"], found["blocks"])

        assert deliver() == ""
        message = posted()
        key = message.buttons["revise"]
        assert message.pinged == [aiko]
        thread = slack.pages("conversations_replies", "messages", channel=channel, ts=message.ts)
        assert [file["name"] for each in thread for file in each.get("files", [])] == [f"{key}.diff"]

        trigger = slack._web.api_call("views.generateTriggerId", json={"user_id": aiko})["trigger_id"]
        pressed = {"action_id": "revise", "value": key}
        payload = {"user": {"id": aiko}, "actions": [pressed], "trigger_id": trigger, "response_url": url}
        assert clicks.click(team.engine, payload) == ""

        team.decide(voter=Voter(slack=aiko))
        assert deliver() == ""
        assert not posted().buttons
        assert "aiko approved" in posted().shown
