import json
import shutil
import socket
import subprocess
import time
from datetime import timedelta
from itertools import pairwise

import psutil
import yaml

from loopd import shipped
from loopd.store.tables import Tick
from tests.support.needs import need
from tests.support.team import HARMLESS, PAYMENTS, eventually


def is_running(pid_file):
    pid = int(pid_file.read_text())
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"


def test_files_take_effect_as_they_are_added_broken_and_removed(team):
    with team.daemon():
        team.loop(schedule="every 1s", detect="echo first")
        eventually(lambda: team.findings() == {"first": "open"})
        team.loop(schedule="every 1s", detect="echo second")
        eventually(lambda: team.findings().get("second"))

        team.write({"loops/job.yaml": "shedule: x"})
        (problem,) = eventually(lambda: team.engine.config().problems)
        assert (problem.file, problem.line) == ("loops/job.yaml", 1)
    with team.daemon():
        count = len(team.rows(Tick, Tick.state == "done"))
        eventually(lambda: len(team.rows(Tick, Tick.state == "done")) > count)
        assert team.json("status")["loops"][0]["health"] == "broken"

        team.write({"loops/job.yaml": None})
        eventually(lambda: not team.engine.config().loops)
        count = len(team.rows(Tick))
        time.sleep(1.5)
        assert len(team.rows(Tick)) == count


def test_a_folder_that_appears_or_is_replaced_is_watched(team):
    with team.daemon():
        for name in ("first", "second", "third"):
            if name == "second":
                shutil.rmtree(team.root / "policies")
            team.policy(domains={name: {"paths": ["x"]}})
            eventually(lambda name=name: name in team.engine.config().policy.domains, 20)
        assert "first" not in team.engine.config().policy.domains


def test_no_due_tick_goes_unrecorded_across_downtime(team):
    team.loop(schedule="every 1s", detect="true")
    for pause in (3, 0):
        with team.daemon() as daemon:
            count = len(team.rows(Tick))
            eventually(lambda count=count: len(team.rows(Tick, Tick.state == "done", Tick.id > count)) > 1)
        assert daemon.returncode == 0
        time.sleep(pause)
    ticks = team.rows(Tick, order=Tick.due)
    assert {b.due - a.due for a, b in pairwise(ticks)} == {timedelta(seconds=1)}
    assert "missed" in {tick.state for tick in ticks}


def test_a_stop_or_a_kill_ends_the_step_and_costs_no_attempt(team, tmp_path):
    pid, go = tmp_path / "pid", tmp_path / "go"
    team.loop(
        schedule="every 1s",
        detect="echo a",
        worker=f"test -e {go} || {{ echo $$ > {pid}; exec sleep 300; }}; {HARMLESS}",
    )
    with team.daemon():
        eventually(lambda: pid.exists() and pid.read_text())
    assert not is_running(pid)
    pid.unlink()
    with team.daemon() as daemon:
        eventually(lambda: pid.exists() and pid.read_text())
        daemon.kill()
    go.touch()
    with team.daemon():
        eventually(lambda: team.runs()[0].state == "applied", 20)
    assert not is_running(pid)
    assert [run.attempts for run in team.runs()] == [1]


def test_busy_workers_do_not_delay_a_landing_and_cancel_kills_them(team, tmp_path):
    team.settings(concurrency=1)
    team.loop(worker=PAYMENTS)
    team.loop(
        "slow", schedule="every 1s", detect="echo a", worker=f"echo $$ > {tmp_path}/pid; exec sleep 300"
    )
    team.tick()
    with team.daemon() as daemon:
        eventually(lambda: (tmp_path / "pid").exists())
        team.cli("approve", team.pending()[0].id)
        eventually(lambda: team.runs("job")[0].state == "applied", 8)
        team.cli("cancel", team.runs("slow")[0].id)
        eventually(lambda: not is_running(tmp_path / "pid"), 8)
    lines = [json.loads(line) for line in daemon.log.read_text().splitlines()]
    assert {"run.applied": team.runs("job")[0].id}.items() <= {
        each["message"]: each.get("run") for each in lines
    }.items()


def test_status_says_that_the_dashboards_port_is_taken(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        team.settings(web=(address := f"127.0.0.1:{taken.getsockname()[1]}"))
        with team.daemon():
            assert address in team.json("status")["warnings"][0]


def test_a_second_daemon_is_refused(team):
    with team.daemon():
        done = team.cli("serve")
    assert (done.returncode, "already serving" in done.stderr) == (2, True)


def test_systemd_hears_of_readiness_and_its_credentials_become_variables(team, tmp_path):
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials/loopd_COLOUR").write_text("green\n")
    team.loop(schedule="every 1s", detect={"run": "echo $COLOUR", "env": ["COLOUR"]})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(30)
        env = {
            "NOTIFY_SOCKET": f"@{systemd.getsockname()[1:].decode()}",
            "CREDENTIALS_DIRECTORY": str(tmp_path / "credentials"),
        }
        with team.daemon(env):
            assert [systemd.recv(100), systemd.recv(100)] == [b"READY=1", b"WATCHDOG=1"]
            eventually(lambda: team.findings() == {"green": "open"})


def test_systemd_accepts_the_unit(tmp_path):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    text = (shipped.PACKAGE.parent / "systemd/loopd.service").read_text()
    (tmp_path / "loopd.service").write_text(text.replace("/usr/local/bin/loopd", "/bin/true"))
    for command in (["verify"], ["security", "--offline=true", "--threshold=35"]):
        done = subprocess.run(
            ["systemd-analyze", *command, tmp_path / "loopd.service"], capture_output=True, text=True
        )
        assert (done.returncode, "loopd.service:" in done.stderr) == (0, False), done.stdout + done.stderr


def test_the_unit_and_the_compose_file_keep_steps_on_a_disk_that_they_may_write():
    unit = (shipped.PACKAGE.parent / "systemd/loopd.service").read_text().splitlines()
    assert {"CacheDirectory=loopd", "Environment=TMPDIR=/var/cache/loopd"} <= set(unit)
    node = yaml.safe_load((shipped.PACKAGE.parent / "deploy/compose.yaml").read_text())["x-node"]
    assert node["environment"]["TMPDIR"] == "/var/cache/loopd"
    assert "/var/cache/loopd:/var/cache/loopd" in node["volumes"]
