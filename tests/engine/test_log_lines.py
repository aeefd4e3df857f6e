import json

import pytest

from loopd.daemon.logs import narrate


@pytest.mark.parametrize(("reason", "command"), [("question", "revise"), ("sensitive", "approve")])
def test_the_log_names_the_command_that_answers(reason, command):
    data = json.dumps({"reason": reason, "approval": "a1"})
    entry = {"event": "approval.requested", "actor": "loopd", "loop": "job", "run": "r1", "data": data}
    assert f"loopd {command} a1" in narrate(entry)
