import json
import logging

import pytest

from loopd.daemon.logs import Json, narrate
from loopd.errors import Unavailable


@pytest.mark.parametrize(("reason", "command"), [("question", "revise"), ("sensitive", "approve")])
def test_the_log_names_the_command_that_answers(reason, command):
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
