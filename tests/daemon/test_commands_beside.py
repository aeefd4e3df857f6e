"""Commands run in another account and environment than the daemon's."""

import os

import pytest

from loopd.store.tables import Job
from tests.support.team import HARMLESS, PAYMENTS


def test_run_leaves_the_work_to_the_daemon_which_has_the_secrets(team):
    team.settings(concurrency=1)
    team.loop(detect="seq 3", worker=f'test "$COLOUR" && {HARMLESS}', sandbox={"env": ["COLOUR"]})
    with team.daemon({"COLOUR": "green"}):
        done = team.cli("run", "job")
    assert [run.state for run in team.runs()] == ["applied"] * 3
    assert (done.returncode, done.stderr.count(" applied: loopd/job/")) == (0, 3)


def test_run_carries_on_by_itself_if_the_daemon_dies(team, tmp_path):
    pid = tmp_path / "pid"
    team.loop(worker=f"if test -e {pid}; then p=$(cat {pid}); rm {pid}; kill -9 $p; sleep 60; fi; {HARMLESS}")
    with team.daemon() as daemon:
        pid.write_text(str(daemon.pid))
        assert [run["state"] for run in team.json("run", "job")] == ["applied"]


def test_a_command_with_another_home_does_not_reconfigure_the_daemon(team, tmp_path):
    team.settings(loop_folders=["~/more"])
    team.write({"home/more/extra.yaml": "detect: {run: 'true'}"})
    with team.daemon({"HOME": str(team.root / "home")}):
        status = team.json("status", env={"HOME": str(tmp_path)})
    assert ([loop["name"] for loop in status["loops"]], status["errors"]) == (["extra"], [])


def test_a_command_sees_the_file_that_was_just_saved(team):
    with team.daemon():
        team.loop(worker=HARMLESS)
        assert [run["state"] for run in team.json("run", "job")] == ["applied"]


def test_a_command_that_lacks_the_daemons_database_variable_says_so(team, postgres):
    env = {"LOOPD_DATABASE": postgres.new_database()}
    with team.daemon(env):
        for command in ("pause", "approvals"):
            done = team.cli(command)
            assert (done.returncode, "LOOPD_DATABASE" in done.stderr) == (2, True)
        assert team.cli("pause", env=env).returncode == 0


def test_a_broken_settings_file_does_not_bring_an_old_local_history_back(team, postgres):
    team.cli("status")
    team.settings(database=postgres.new_database())
    with team.daemon():
        pass
    team.write({"loopd.yaml": "database: ["})
    done = team.cli("approvals")
    assert (done.returncode, "loopd.yaml:1" in done.stderr) == (2, True)


@pytest.mark.skipif(os.getuid(), reason="Only root can enter another account's state.")
def test_root_leaves_nothing_that_the_daemons_account_could_not_write(team):
    team.loop(worker=PAYMENTS)
    team.policy(domains={"legal": {"paths": ["README.md"]}})
    team.tick()
    state = team.root / ".loopd"
    team.repo.commit({"later.txt": "There is more to fetch."})
    for path in [state, *state.rglob("*")]:
        os.chown(path, 54321, 54321)
    for command in (["run", "job"], ["run", "job", "--dry-run"], ["serve"]):
        assert "sudo -u" in team.cli(*command, timeout=20).stderr
    assert "sudo -u" in team.cli("validate").stdout
    assert team.cli("approve", team.pending()[0].id).stdout.startswith("Approved.")
    assert len(team.rows(Job, Job.kind == "apply")) == 1
    assert {path.stat().st_uid for path in state.rglob("*")} == {54321}
