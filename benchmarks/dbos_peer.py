"""DBOS on SQLite, doing the same work as loopd. It runs in an environment of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import cpu_seconds

TOOLS = Path(os.environ.get("LOOPD_TEST_TOOLS", "/opt/loopd-ci"))
PEER = "dbos==3.9.0"


def program(name):
    home = TOOLS / "peers/dbos"
    if not (home / "bin/dbos").exists():
        subprocess.run(["uv", "venv", "--quiet", "--clear", home], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", home / "bin/python", PEER], check=True)
    return home / "bin" / name


def ask(folder, job, count):
    """Run one of the jobs below, and give the numbers that it prints."""
    command = [program("python"), "-m", "benchmarks.dbos_peer", folder, job, str(count)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return [float(each) for each in done.stdout.split()]


def main(folder, job, count):
    from dbos import DBOS

    DBOS(
        config={
            "name": "peer",
            "system_database_url": f"sqlite:///{folder}/dbos.db",
            "run_admin_server": False,
        }
    )

    @DBOS.step()
    def command():
        subprocess.run(["sh", "-c", "true"], check=True)

    @DBOS.workflow()
    def five_steps():
        for _ in range(5):
            command()

    @DBOS.workflow()
    def approval():
        sent = DBOS.recv(timeout_seconds=3600)
        return time.time() - sent

    DBOS.launch()
    if job == "steps":
        five_steps()
        start = cpu_seconds()
        for _ in range(count):
            five_steps()
        print((cpu_seconds() - start) / count)
    elif job == "approve":
        for _ in range(count):
            waiting = DBOS.start_workflow(approval)
            time.sleep(0.37)
            DBOS.send(waiting.workflow_id, time.time())
            print(waiting.get_result())
    elif job == "idle":
        for _ in range(count):
            DBOS.start_workflow(approval)
        time.sleep(10)
        start = cpu_seconds()
        time.sleep(30)
        print((cpu_seconds() - start) / 30, int(Path("/proc/self/statm").read_text().split()[1]) * 4096)
    sys.stdout.flush()
    os._exit(0)  # the waiting workflows would hold it for an hour


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
