"""A real daemon: idle cost, latency, a crowd of ticks, and a long life. Run: python -m benchmarks.daemon"""

import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from sqlmodel import func, select

from benchmarks import dbos_peer
from loopd.store.tables import AuditEntry, Job, Run, Tick
from tests.support.repo import Repo
from tests.support.servers import free_port
from tests.support.slack import AIKO, FakeSlack
from tests.support.team import HARMLESS, Team, eventually

MANY = {"open_runs": 10_000, "runs_per_day": 100_000}
REPORT = {"repo": None, "worker": 'echo a > "$LOOPD_OUTPUT"', "apply": "report", "limits": MANY}


def count(team, table, *where):
    with team.engine.db.read() as session:
        return session.exec(select(func.count()).select_from(table).where(*where)).one()


def waiting_team(root, approvals):
    team = Team(root)
    team.defaults |= {"limits": {"runs_per_day": 100_000}}
    team.settings()
    team.loop(detect=f"seq {approvals}", approval="always", **REPORT)
    team.tick()
    assert len(team.pending()) == approvals
    return team


def cards(slack):
    return [each for each in slack.posted() if "approve" in " ".join(each.buttons).lower()]


def idle(scratch):
    team = waiting_team(scratch / "idle", 1000)
    for n in range(1000):
        team.loop(f"loop-{n}", schedule=f"{n % 60} {n // 60} 29 2 *", detect="true")
    with FakeSlack() as slack:
        for label, settings in {
            "alone": {},
            "with the dashboard and Slack": {"web": f"127.0.0.1:{free_port()}", **slack.settings()},
        }.items():
            team.settings(**settings)
            with team.daemon(slack.env) as daemon:
                eventually(lambda: time.sleep(10) or not count(team, Job, Job.kind == "outbox"), 1500)
                process = psutil.Process(daemon.pid)
                start = sum(process.cpu_times()[:2])
                time.sleep(120)
                share, memory = (sum(process.cpu_times()[:2]) - start) / 120, process.memory_info().rss
            print(f"Idle, 1,000 loops and approvals, {label}: {share:.3%} of a core, {memory / 1e6:.0f} MB")
    share, memory = dbos_peer.ask(scratch, "idle", 1000)
    print(f"  DBOS, the 1,000 waits alone: {share:.3%} of a core, {memory / 1e6:.0f} MB")


def click(team, slack, card):
    """Seconds from the click to APPLY's recorded intent."""
    before, start = count(team, AuditEntry, AuditEntry.event == "apply.begun"), datetime.now(UTC)
    slack.click(AIKO, card, "approve")
    time.sleep(0.3)
    eventually(lambda: count(team, AuditEntry, AuditEntry.event == "apply.begun") > before)
    return (
        datetime.fromisoformat(team.rows(AuditEntry, AuditEntry.event == "apply.begun")[-1].at) - start
    ).total_seconds()


def latency(scratch):
    team = waiting_team(scratch / "latency", 30)
    with FakeSlack() as slack:
        team.settings(**slack.settings())
        with team.daemon(slack.env):
            eventually(lambda: len(cards(slack)) == 30, 120)
            eventually(lambda: not count(team, Job, Job.kind == "outbox"), 120)
            clicks = [click(team, slack, card) for card in cards(slack)]
            saved = time.time()
            team.loop("clock", repo=None, schedule="every 1s", detect="date +%s.%N >> started")
            eventually(lambda: "clock" in team.engine.config().loops)
            print(f"A saved file to its taking effect: {time.time() - saved:.2f} s")
            time.sleep(31)
    starts = [float(each) % 1 for each in (team.root / "started").read_text().split()]
    peer = statistics.median(dbos_peer.ask(scratch, "approve", 15))
    print(f"Click to the start of APPLY: {statistics.median(clicks) * 1000:.0f} ms")
    print(f"  DBOS, from a message sent in its own process to the next step: {peer * 1000:.0f} ms")
    print(f"Due time to the detector running: {statistics.median(starts) * 1000:.0f} ms")


def crowd(scratch):
    team = waiting_team(scratch / "crowd", 10)
    due = (datetime.now(UTC) + timedelta(seconds=95)).replace(second=0, microsecond=0)
    for n in range(1000):
        team.loop(f"loop-{n}", schedule=f"{due.minute} {due.hour} * * *", detect="true")
    with FakeSlack() as slack:
        team.settings(**slack.settings())
        with team.daemon(slack.env):
            eventually(lambda: len(cards(slack)) == 10)
            time.sleep(due.timestamp() - time.time() + 0.05)
            slowest = max(click(team, slack, card) for card in cards(slack))
            eventually(
                lambda: time.sleep(0.5) or count(team, Tick, Tick.due == due, Tick.state == "done") == 1000,
                300,
            )
            taken = time.time() - due.timestamp()
    print(f"1,000 loops due at once: all done in {taken:.0f} s; slowest click {slowest:.2f} s")


def long_life(scratch):
    team = Team(scratch / "life", Repo(scratch / "shop"))
    team.settings(limits={"runs_per_day": 100_000})
    same = {"schedule": "every 1m", "limits": MANY | {"open_runs": 4}}
    team.loop("reports", detect="seq 9000", **REPORT | same)
    team.loop("branches", detect="seq 1000", worker=HARMLESS, **same)
    with team.daemon() as daemon:
        process = psutil.Process(daemon.pid)
        for goal in (1000, 2500, 5000, 7500, 10_000):
            eventually(
                lambda goal=goal: time.sleep(1) or count(team, Run, Run.state == "applied") >= goal, 1500
            )
            state = team.root / ".loopd"
            database = sum(each.stat().st_size for each in state.glob("loopd.db*"))
            rest = int(
                subprocess.run(
                    ["du", "-sb", "--exclude=loopd.db*", state], capture_output=True
                ).stdout.split()[0]
            )
            held = f"{process.memory_info().rss / 1e6:.0f} MB, {process.num_fds()} descriptors"
            print(f"After {goal:,} runs: {held}, database {database / 1e6:.0f} MB, rest {rest / 1e6:.1f} MB")


if __name__ == "__main__":
    for part in (latency, crowd, idle, long_life):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with TemporaryDirectory() as folder:
                part(Path(folder))
