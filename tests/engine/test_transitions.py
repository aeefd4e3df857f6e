import re
from typing import get_args

import pytest

from loopd import shipped
from loopd.engine.state import runs
from loopd.engine.state.transitions import TRANSITIONS, NotAllowed
from loopd.store.words import Ending, Stage
from tests.support.team import HARMLESS


def test_every_stage_and_ending_has_a_row():
    assert set(TRANSITIONS) == {*get_args(Stage), *get_args(Ending)}


def test_a_run_that_has_landed_cannot_be_verified_or_end_again(team):
    team.loop(worker=HARMLESS)
    run = team.tick()
    with team.engine.db.write() as session:
        with pytest.raises(NotAllowed):
            runs.schedule(session, run, "verify")
        with pytest.raises(NotAllowed):
            runs.end(session, team.engine.config(session), run, "cancelled")
    assert run.state == "applied"


def test_nothing_else_assigns_a_runs_state():
    assignment = re.compile(r"\brun\.(state|stage|waits_for)\b *=[^=]")
    files = [path.name for path in shipped.PACKAGE.rglob("*.py") if assignment.search(path.read_text())]
    assert files == ["transitions.py"]
