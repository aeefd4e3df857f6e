"""Following a step from another process, through the database alone."""

import subprocess

import pytest

from loopd.engine.activation import activate
from loopd.engine.state import ticks
from loopd.store.tables import LiveStep
from tests.support.cli import LOOPD, clean_env
from tests.support.team import HARMLESS, eventually

SECRET = "Qz7-hunter-41-Xw9"


@pytest.fixture
def database(request):
    wanted = getattr(request, "param", "") == "postgres"
    return request.getfixturevalue("postgres").new_database() if wanted else None


def start(team, worker, **keys):
    team.loop(worker=worker, **keys)
    activate(team.engine)
    ticks.fire(team.engine, "job", "test")


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_a_follower_sees_each_line_once_and_before_the_step_ends(team, tmp_path):
    go = tmp_path / "go"
    halves = "printf 'Key %s' Qz7-hunter; sleep 1.5; echo -41-Xw9"
    start(
        team,
        f"{halves}; until [ -e {go} ]; do sleep 0.1; done; echo Last; {HARMLESS}",
        checks=["echo Checked"],
    )
    with team.daemon({"SHOP_TOKEN": SECRET}):
        run = eventually(team.runs)[0]
        command = [LOOPD, "-C", team.root, "logs", run.id, "--follow"]
        with subprocess.Popen(command, env=clean_env(), stdout=subprocess.PIPE, text=True) as follower:
            try:
                assert next(line for line in follower.stdout if line.startswith("Key")) == "Key [secret]\n"
            finally:
                go.touch()
            rest = follower.stdout.read().splitlines()
    assert [line for line in rest if line in ("Key [secret]", "Last", "Checked")] == ["Last", "Checked"]
    assert rest[-1].startswith(f"Run {run.id} is applied") and follower.returncode == 0
    assert not team.rows(LiveStep)


def test_a_step_whose_node_died_is_not_shown_as_running(team, tmp_path):
    go = tmp_path / "go"
    start(team, f"echo Begun; until [ -e {go} ]; do sleep 0.1; done")
    try:
        with team.daemon() as daemon:
            eventually(lambda: [each for each in team.rows(LiveStep) if each.readable])
            daemon.kill()
    finally:
        go.touch()
    done = team.cli("logs", team.runs()[0].id, "--follow")
    assert "Begun\n[interrupted]" in done.stdout
    assert done.returncode == 3 and "loopd serve" in done.stderr
