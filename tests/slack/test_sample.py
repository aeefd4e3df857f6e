"""The test approval of `loopd doctor --live`."""

from loopd.config.settings import Settings
from loopd.slack import sample
from loopd.store.tables import Approval, Vote
from tests.support.slack import AIKO, GENERAL


def test_only_live_posts_and_no_button_decides_anything(team, slack, serving):
    assert team.cli("doctor", env=slack.env).returncode == 0
    assert not slack.messages
    done = team.cli("doctor", "--live", env=slack.env)
    assert done.returncode == 0
    assert "A test approval was posted" in done.stdout
    (message,) = slack.messages
    assert "TEST" in message.text
    assert "+ A new line." in message.shown
    assert set(message.buttons) == {"approve", "revise", "reject"}
    with serving():
        for action in message.buttons:
            assert slack.click(AIKO, message, action) == sample.ANSWER
    assert team.rows(Approval) == team.rows(Vote) == []


def test_each_refusal_comes_with_its_fix(team, slack):
    slack.fail_next("chat.postMessage", "invalid_blocks")
    done = team.cli("doctor", "--live", env=slack.env)
    assert done.returncode == 1
    assert "invalid_blocks. This is a fault in loopd's message" in done.stdout
    settings = Settings(**slack.settings())
    slack.channels[GENERAL]["is_member"] = False
    assert "/invite @loopd" in sample.post(settings).message
    slack.scopes.remove("chat:write")
    assert "the scope chat:write" in sample.post(settings).message
    assert not slack.messages
