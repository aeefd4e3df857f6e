import json
import os
import pwd
import re
import subprocess
import sys
from pathlib import Path
from threading import Event

from loopd.config.settings import Settings
from loopd.slack.diagnosis import problems
from tests.support.slack import AIKO, APP_TOKEN, BEN, CARA, GROUP, GUEST, LOOP_ROOM, MANIFEST, PAYMENTS_ROOM
from tests.support.team import PAYMENTS, Team, eventually


def test_the_docs_hold_the_shipped_manifest():
    page = (Path(__file__).parents[2] / "docs/reference/slack.md").read_text()
    assert json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]) == MANIFEST


def test_the_sdk_is_not_loaded_until_slack_is_set_up():
    code = "import sys, loopd.daemon.serve, loopd.cli.decide; print('slack_sdk' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_diagnosis_passes_a_sound_setup_and_posts_nothing(slack):
    settings = Settings(
        **slack.settings(payments={"who": ["aiko", GROUP], "quorum": 2, "channel": "#payments"})
    )
    assert problems(settings, [LOOP_ROOM, None]) == []
    assert not slack.messages
    assert not slack.sockets


def test_the_doctor_says_that_slack_is_sound_or_that_its_address_is_wrong(team, slack):
    assert "Slack: Both tokens work" in team.cli("doctor", env=slack.env).stdout
    settings = slack.settings()
    settings["slack"]["api_url"] = f"{slack.url}/elsewhere/"
    team.settings(**settings)
    report = team.json("doctor", env=slack.env)
    assert "(HTTP 404). Check slack.api_url" in report["problems"][0]["message"]
    assert report["sound"] == []


def test_an_outage_is_logged_once_however_often_it_is_met(team, slack, deliver, caplog):
    team.tick()
    slack.down = True
    deliver()
    deliver()
    assert caplog.text.count("HTTP 503") == 1


def test_diagnosis_names_each_fault(slack):
    payments = {"who": ["cara", GROUP], "quorum": 2, "channel": PAYMENTS_ROOM}
    settings = Settings(**slack.settings(payments=payments, auth={"who": [GUEST, "SGONE"]}))
    slack.revoked.add(APP_TOKEN)
    slack.scopes.remove("files:write")
    slack.channels[PAYMENTS_ROOM]["is_member"] = False
    slack.users[BEN]["deleted"] = True
    expected = [
        "Slack refuses SLACK_APP_TOKEN",
        "SLACK_BOT_TOKEN lacks files:write",
        f"Channel {PAYMENTS_ROOM}: loopd is not in it",
        "Channel #typo: Slack answered channel_not_found",
        f"Approver ben: {BEN} is deactivated",
        f"Approver {GUEST}: {GUEST} is a guest",
        "Approver SGONE: Slack answered no_such_subteam",
        "approvers.payments: The quorum is 2, and it lists 1.",
    ]
    for found, start in zip(problems(settings, ["#typo"]), expected, strict=True):
        assert found.startswith(start)


def test_a_daemon_without_tokens_runs_and_says_what_is_missing(team, slack):
    with team.daemon() as daemon:
        eventually(lambda: re.search("APP_TOKEN is not set.*BOT_TOKEN is not set", daemon.log.read_text()))
        assert "manifest.json" in team.cli("status").stdout


def test_commands_deliver_with_no_daemon_and_count_a_user_group(team, slack):
    settings = slack.settings(payments={"who": [GROUP]})
    settings["people"]["cara"] = {"slack": CARA, "login": pwd.getpwuid(os.getuid()).pw_name}
    team.settings(**settings)
    team.loop(detect="echo one; echo two", worker=PAYMENTS)
    slack.pace = 1
    team.cli("run", "job", env=slack.env)
    message, _ = slack.posted()
    key = message.buttons["approve"]
    refused = team.cli("approve", key)
    assert refused.returncode == 1
    assert "SLACK_BOT_TOKEN is not set" in refused.stderr
    assert team.cli("approve", key, env=slack.env).returncode == 0
    assert "cara approved" in message.shown
    assert "Run applied" in message.shown


def test_a_daemon_killed_between_posting_and_recording_posts_no_second_copy(team, slack):
    team.tick()
    killed = Event()
    slack.after = lambda method: method == "chat.postMessage" and killed.wait(30)
    with team.daemon(slack.env) as daemon:
        message = slack.card()
        daemon.kill()
        daemon.wait()
        killed.set()
    slack.drop()
    with team.daemon(slack.env):
        assert slack.click(AIKO, message, "approve") == "Approved."
        eventually(lambda: "Run applied" in message.shown)
    assert slack.posted() == [message]


def test_two_daemons_post_once_and_either_takes_a_click(tmp_path, shop, postgres, slack):
    team = Team(tmp_path / "cluster", shop, postgres.new_database())
    team.settings(**slack.settings(payments={"who": ["aiko", "ben"], "quorum": 2}))
    with team.daemon(slack.env), team.daemon(slack.env):
        eventually(lambda: len(slack.sockets) == 2)
        team.loop(schedule="every 1s", detect="echo one", worker=PAYMENTS)
        message = slack.card()
        assert slack.click(AIKO, message, "approve").startswith("Counted")
        slack.sockets.reverse()
        assert slack.click(BEN, message, "approve") == "Approved."
        eventually(lambda: "Run applied" in message.shown)
        eventually(lambda: "Slack" not in slack.command(AIKO, "status"))
    assert slack.posted() == [message]
    assert len(shop.branches()) == 1
