import signal
from collections import Counter
from contextlib import ExitStack

import pytest

from loopd.engine.gate import decisions
from loopd.engine.state import nodes
from loopd.store.tables import Job, Tick
from loopd.store.words import ENDED
from tests.support.team import HARMLESS, OWNER, PAYMENTS, Team, eventually

RUNS = 200


@pytest.mark.timeout(600)
def test_three_nodes_finish_every_run_once_while_one_is_killed_and_one_frozen(tmp_path, shop, postgres):
    url, applied = postgres.new_database(), tmp_path / "applied"
    applied.touch()
    teams = [Team(tmp_path / name, shop, url) for name in "abc"]
    limits = {"open_runs": 20, "runs_per_day": RUNS}
    for team in teams:
        same = {
            "schedule": "every 2s",
            "worker": HARMLESS,
            "limits": limits,
            "approval": "sensitive",
        }
        team.loop("push", detect=f"seq {RUNS // 2}", **same)
        team.loop(
            "command", detect=f"seq {RUNS // 2}", apply={"run": f'echo "$LOOPD_RUN" >> {applied}'}, **same
        )

    def ended():
        return sum(run.state in ENDED for run in team.runs())

    def holds_a_job(process):
        return any(f":{process.pid}:" in job.holder for job in team.rows(Job, Job.lease.is_not(None)))

    def answer():
        for each in team.pending():
            decisions.decide(
                team.engine, each.id, OWNER, "done" if each.run_id in applied.read_text() else "again"
            )

    with ExitStack() as stack:
        killed, frozen, _ = (stack.enter_context(each.daemon()) for each in teams)
        eventually(lambda: ended() > 20 and holds_a_job(killed))
        killed.kill()
        killed.wait()
        eventually(lambda: holds_a_job(frozen))
        frozen.send_signal(signal.SIGSTOP)
        eventually(lambda: not holds_a_job(frozen), 120)
        frozen.send_signal(signal.SIGCONT)
        eventually(
            lambda: not team.rows(Job, Job.kind.in_(["attempt", "apply"])) and (answer() or ended() == RUNS),
            400,
        )
        assert frozen.poll() is None

    assert Counter(run.state for run in team.runs()) == {"applied": RUNS}
    assert sorted(applied.read_text().split()) == sorted(run.id for run in team.runs("command"))
    assert sorted(shop.branches()) == sorted(run.result for run in team.runs("push"))
    assert team.events().count("tick.queued") == len(
        team.rows(Tick, Tick.state.in_(["queued", "done", "failed"]))
    )
    assert team.events().count("run.applied") == RUNS
    assert team.cli("audit", "verify").returncode == 0


def test_a_history_moves_to_postgresql_where_a_node_with_no_files_carries_it_on(
    team, shop, postgres, tmp_path
):
    url = postgres.new_database()
    team.loop(worker=PAYMENTS)
    team.tick()
    assert team.cli("db", "move", url).returncode == 0
    assert "was moved" in team.cli("run", "job").stderr
    assert "already holds" in team.cli("db", "move", url).stderr

    follower = Team(tmp_path / "follower", shop, url)
    (follower.root / "loops").rmdir()
    with follower.daemon():
        assert len(nodes.alive(follower.engine)) == 1
        team.settings(database=url)
        team.cli("approve", follower.pending()[0].id)
        # Sooner than the node would look for itself, so the wake-up call arrived.
        eventually(shop.branches, 12)
        assert len(team.json("run", "job")) >= 1
    assert team.cli("audit", "verify").returncode == 0
