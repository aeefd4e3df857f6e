import json
import logging

import pytest

from loopd.daemon.logs import Json, narrate
from loopd.errors import Unavailable
from tests.support.team import PAYMENTS


@pytest.mark.parametrize(("reason", "command"), [("question", "revise"), ("retry-limit", "show")])
def test_the_log_names_the_command_to_type_next(reason, command):
    data = json.dumps({"reason": reason, "approval": "a1"})
    entry = {"event": "approval.requested", "actor": "loopd", "loop": "job", "run": "r1", "data": data}
    assert f"loopd {command} a1" in narrate(entry)


@pytest.mark.parametrize(
    ("where", "error", "event"),
    [
        ("loopd.engine.detect.afterlife.look", OSError, "tick.failed"),
        ("loopd.git.remote.Remote.fetch", Unavailable, "run.waiting"),
    ],
)
def test_a_failure_is_one_warning(team, caplog, monkeypatch, where, error, event):
    def fail(*_):
        raise error("It is down.")

    monkeypatch.setattr(where, fail)
    caplog.set_level(logging.INFO, "loopd")
    team.loop(worker="true")
    team.tick()
    lines = [Json().format(each) for each in caplog.records]
    (told,) = [json.loads(line) for line in lines if "It is down." in line]
    assert (told["level"], told["message"]) == ("warning", event)


def test_a_run_is_told_by_its_title_and_a_failed_check_by_its_last_words(team):
    team.loop(description="Tidy up", worker=PAYMENTS, checks=["seq 2000; echo 3 FAILED | tr A-Z a-z; false"])
    told = team.cli("run", "job").stderr
    assert "job opened: Tidy up\n" in told
    assert " started: Tidy up\n" in told
    assert "1999 2000 3 failed\n" in told


def test_a_finding_that_gets_another_key_is_told():
    data = json.dumps({"repo": "shop", "key": "old", "to": "new"})
    entry = {"event": "findings.renamed", "actor": "loopd", "loop": "job", "run": "", "data": data}
    assert narrate(entry) == "job renamed: old to new"
