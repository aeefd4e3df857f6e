"""Each trouble ends in a clear state, and the daemon recovers from it without a restart."""

import os
import socket
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from loopd.store.tables import StepLog, Tick
from tests.support import servers
from tests.support.needs import need
from tests.support.team import HARMLESS, Team, eventually


def lands(team, key, seconds=90):
    team.write({"found": key})
    eventually(lambda: any((run.finding, run.state) == (key, "applied") for run in team.runs()), seconds)


def busy_loop(team):
    team.write({"found": ""})
    team.loop(schedule="every 1s", detect="cat found", worker=HARMLESS)


def test_a_locked_database(team):
    busy_loop(team)
    with team.daemon() as daemon:
        lands(team, "before")
        other = sqlite3.connect(team.root / ".loopd/loopd.db", isolation_level=None, timeout=30)
        other.execute("BEGIN IMMEDIATE")
        eventually(lambda: "database is locked" in daemon.log.read_text())
        other.close()
        lands(team, "after")
        assert daemon.poll() is None


def test_postgresql_restarting(tmp_path, shop):
    with servers.postgres() as server:
        team = Team(tmp_path / "team", shop, server.new_database())
        busy_loop(team)
        with team.daemon() as daemon:
            lands(team, "before")
            server.stop()
            eventually(lambda: "database is not usable" in daemon.log.read_text())
            assert team.cli("runs").returncode == 3
            server.start()
            lands(team, "after")
            assert daemon.poll() is None


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    need(os.geteuid() == 0 and subprocess.run(mount).returncode == 0, "The right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk(team, small_disk):
    (team.root / ".loopd").symlink_to(small_disk)
    team.write({"found": ""})
    filler = (
        f"test -e {team.root}/filled || {{ touch {team.root}/filled; cat /dev/zero > {small_disk}/filler; }}"
    )
    team.loop(schedule="every 1s", detect="cat found", worker=f"{HARMLESS}; {filler}; true")
    with team.daemon() as daemon:
        team.write({"found": "during"})
        eventually(lambda: "full" in daemon.log.read_text() or "No space" in daemon.log.read_text())
        time.sleep(2)
        (small_disk / "filler").unlink()
        lands(team, "during")
        assert (daemon.poll(), team.runs()[0].attempts) == (None, 1)
    assert team.cli("audit", "verify").returncode == 0


@pytest.mark.parametrize("file", ["README.md", ".git/big", "$TMPDIR/big"])
def test_a_worker_that_fills_the_disk_is_not_run_without_limit(team, small_disk, file):
    subprocess.run(["mount", "-o", "remount,size=64m", small_disk], check=True)
    (team.root / ".loopd").symlink_to(small_disk)
    team.loop(worker=f"cat /dev/zero >> {file}", max_attempts=2)
    with team.daemon({"TMPDIR": str(small_disk)}):
        team.cli("run", "job")
        eventually(lambda: team.runs()[0].ended)
    (run,) = team.runs()
    assert (run.state, run.attempts, len(team.rows(StepLog))) == ("failed", 2, 2)


def test_a_clock_that_jumps(team, tmp_path):
    library = next(iter(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")), None)
    need(library, "libfaketime")
    offset = tmp_path / "offset"
    offset.write_text("+0")
    env = {
        "LD_PRELOAD": str(library),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "DONT_FAKE_MONOTONIC": "1",
    }
    busy_loop(team)
    with team.daemon(env) as daemon:
        offset.write_text("+30d")
        lands(team, "ahead")
        eventually(lambda: team.rows(Tick, Tick.state == "missed"))
        offset.write_text("-30d")
        lands(team, "behind")
        assert daemon.poll() is None


@pytest.mark.slow
def test_a_worker_that_prints_gigabytes(team):
    team.loop(worker=f"head -c 2G /dev/zero; {HARMLESS}")
    assert team.tick().state == "applied"
    assert len(team.rows(StepLog)[0].transcript) <= 1_000_000


def test_a_remote_that_never_answers_does_not_keep_the_daemon_from_stopping(team):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        team.loop(schedule="every 1s", repo=f"git://127.0.0.1:{silent.getsockname()[1]}/shop", detect="true")
        with team.daemon() as daemon:
            caller, _ = silent.accept()
        caller.close()
    assert daemon.returncode == 0


def test_a_home_that_does_not_exist(team):
    team.settings(loop_folders=["~no-such-account/loops"])
    team.loop(repo="~no-such-account/shop", detect="true")
    assert "There is no repository" in team.cli("validate").stdout
    with team.daemon() as daemon:
        assert daemon.poll() is None
