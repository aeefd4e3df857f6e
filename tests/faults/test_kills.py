"""Branches, merges and commands, through a daemon that is killed as it makes them."""

from collections import Counter

import pytest

from loopd.engine.gate import decisions
from loopd.store.tables import Proposal
from loopd.store.words import ENDED
from tests.support.kills import SEEDS, Storm
from tests.support.team import OWNER

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

EACH = 2
WORKER = 'echo note > "notes-$(echo $LOOPD_RUN | tr a-f g-l).txt"'


def operator(team, storm):
    """Looks at what an interrupted command did, and says so."""

    def has_ended():
        for each in team.pending():
            is_done = ("command", each.run_id) in storm.effects
            decisions.decide(team.engine, each.id, OWNER, "done" if is_done else "again")
        return sum(run.state in ENDED for run in team.runs()) == 3 * EACH

    yield has_ended


@pytest.mark.parametrize("seed", SEEDS)
def test_no_run_is_lost_and_no_effect_is_repeated(team, shop, seed):
    shop.git("checkout", "-q", "--detach")
    with Storm(team, seed, {"first push": EACH, "later push": EACH, "command": EACH}) as storm:
        storm.watch_pushes(shop.path / ".git", "refs/heads/*")
        command = " && ".join(f"{storm.tell} {moment} command $LOOPD_RUN" for moment in ("before", "after"))
        for name, apply in {"branch": "branch", "merge": "merge", "command": {"run": command}}.items():
            keys = {"apply": apply, "approval": "sensitive", "branch": "main", "checks": ["true"]}
            team.loop(name, schedule="every 1s", detect=f"seq {EACH}", worker=WORKER, **keys)
        storm.blow([operator(team, storm)])
    storm.check()

    assert Counter((run.state, run.attempts) for run in team.runs()) == {("applied", 1): 3 * EACH}
    commits = {each.run_id: each.commit for each in team.rows(Proposal)}
    assert shop.branches() == {f"loopd/branch/{run.id}": commits[run.id] for run in team.runs("branch")}
    assert set(shop.git("rev-list", "main").split()[:-1]) == {commits[run.id] for run in team.runs("merge")}
    assert all(("command", run.id) in storm.effects for run in team.runs("command"))
