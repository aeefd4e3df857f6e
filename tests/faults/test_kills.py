"""Runs go through a daemon that is killed at random. LOOPD_TEST_KILLS=100 gives the long version."""

import os
import random
import time
from collections import Counter

import psutil
import pytest

from loopd.audit.export import verify_log
from loopd.engine.gate import decisions
from loopd.store.tables import Proposal
from loopd.store.words import ENDED
from tests.support.forges.github import TOKEN, GitHub
from tests.support.team import OWNER, eventually

KILLS = int(os.environ.get("LOOPD_TEST_KILLS", "8"))
RUNS = KILLS * 10
WORKER = 'echo note > "notes-$(echo $LOOPD_RUN | tr a-f g-l).txt"'
LIMITS = {"open_runs": RUNS, "runs_per_day": RUNS}


def answer(team):
    """A person looks at what an interrupted command did, and says so."""
    done = (team.root / "applied").read_text()
    for each in team.pending():
        decisions.decide(team.engine, each.id, OWNER, "done" if each.run_id in done else "again")


@pytest.mark.timeout(120 + 20 * KILLS)
def test_no_run_is_lost_and_no_effect_is_repeated(team, shop, tmp_path):
    dice = random.Random(1)
    shop.git("checkout", "-q", "--detach")
    team.write({"applied": ""})
    with GitHub(shop) as github:
        url = f"{github.url}/team/shop.git"
        (tmp_path / ".gitconfig").write_text(f'[url "{shop.path}"]\ninsteadOf = {url}\n')
        env = {"HOME": str(tmp_path), "GITHUB_TOKEN": TOKEN}
        team.settings(
            forges={"127.0.0.1": {"kind": "github", "api_url": github.url}}, limits={"runs_per_day": RUNS}
        )
        command = {"run": 'sleep 0.05; echo "$LOOPD_RUN" >> applied; sleep 0.05'}
        shares = {"branch": 3, "pull-request": 3, "command": 3, "merge": 1}
        for name, share in shares.items():
            keys = {"repo": url} if name == "pull-request" else {}
            keys |= {
                "apply": command if name == "command" else name,
                "approval": "sensitive",
                "branch": "main",
            }
            limits = LIMITS | {"open_runs": 2 if name == "merge" else RUNS if name == "pull-request" else 4}
            team.loop(
                name,
                schedule="every 2s",
                detect=f"seq {share * KILLS}",
                worker=WORKER,
                checks=["true"],
                limits=limits,
                **keys,
            )
        for _ in range(KILLS):
            with team.daemon(env) as daemon:
                time.sleep(dice.uniform(0.2, 1.5))
                daemon.kill()
        with team.daemon(env):
            eventually(
                lambda: answer(team) or sum(run.state in ENDED for run in team.runs()) == RUNS, 15 * KILLS
            )

    runs, commits = team.runs(), {each.run_id: each.commit for each in team.rows(Proposal)}
    assert Counter((run.state, run.attempts) for run in runs) == {("applied", 1): RUNS}
    pushed = {
        f"loopd/{run.loop}/{run.id}": commits[run.id]
        for run in runs
        if run.loop in ("branch", "pull-request")
    }
    assert shop.branches() == pushed
    assert sorted(each.branch for each in github.pulls()) == sorted(
        name for name in pushed if "pull-" in name
    )
    assert sorted((team.root / "applied").read_text().split()) == sorted(
        run.id for run in team.runs("command")
    )
    assert sorted(shop.git("rev-list", "main").split()[:-1]) == sorted(
        commits[run.id] for run in team.runs("merge")
    )
    assert not [
        each.info
        for each in psutil.process_iter(["cwd", "cmdline"])
        if str(tmp_path) in (each.info["cwd"] or "")
    ]
    with team.engine.db.read() as session:
        verify_log(session, [])
    print(f"{sum(event == 'approval.requested' for event in team.events())} unknown outcomes")
