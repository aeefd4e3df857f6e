"""`audit report` over a year of 100,000 runs, and what a scan's tick reads of a long history.

One of each kind of run, and one night's scan, are done for real. Their audit entries are then repeated.
Run: python -m benchmarks.audit
"""

import json
import os
import subprocess
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import cpu_seconds
from loopd import clock
from loopd.store import audit
from loopd.store.tables import AuditEntry, Tick
from tests.support.cli import LOOPD, clean_env
from tests.support.repo import Repo
from tests.support.team import HARMLESS, PAYMENTS, Team

RUNS = 100_000
APPROVED_ONE_IN = 20
DAYS = 365
HISTORIES = [1000, 10_000]
NEW_COMMITS = 10


def samples(team):
    """By loop, the entries that one tick leaves."""
    team.loop("tidy", worker=HARMLESS, checks="true")
    team.loop("pay", worker=PAYMENTS, checks="true")
    team.loop("scan", schedule="@daily", detect={"catalogue": ["compliance"]})
    for name in "tidy", "pay", "scan":
        team.tick(name)
    team.decide()
    return {name: team.rows(AuditEntry, AuditEntry.loop == name) for name in ("tidy", "pay", "scan")}


def repeat(session, entries, number, loop=None):
    for entry in entries:
        data = json.loads(entry.data)
        if data.get("approval"):
            data["approval"] = f"b{number:09x}"
        if "due" in data:
            data["due"] = clock.now()
        for finding in data.get("findings", []):
            finding["id"] = number
            finding["key"] += f"-{number}"
        run = entry.run and f"a{number:09x}"
        audit.record(session, entry.event, actor=entry.actor, loop=loop or entry.loop, run=run, **data)


def a_year(team):
    moment = clock.now() - timedelta(days=DAYS + 1)
    with clock.injected(lambda: moment):
        entries = samples(team)
        for day in range(DAYS):
            moment += timedelta(days=1)
            with team.engine.db.write() as session:
                repeat(session, entries["scan"], day)
                for number in range(RUNS * day // DAYS, RUNS * (day + 1) // DAYS):
                    repeat(session, entries["tidy" if number % APPROVED_ONE_IN else "pay"], number)


def measure(team, *words):
    with subprocess.Popen([LOOPD, "-C", team.root, *words], env=clean_env()) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{' '.join(words[:2])}: {seconds:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB")


def add_commits(repo, numbers):
    """Each edits one of 100 files."""
    stream = [f"reset refs/heads/main\nfrom {repo.git('rev-parse', 'main')}\n"]
    for number in numbers:
        text = "".join(f"rate_{line} = {number}\n" for line in range(100))
        stream.append("commit refs/heads/main\ncommitter A <a@example.com> 1700000000 +0000\ndata 0\n")
        stream.append(f"M 644 inline m{number % 100}.py\ndata {len(text)}\n{text}\n")
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=repo.path, input="".join(stream), text=True, check=True
    )


def ticks(folder, commits):
    repo = Repo(folder / "repo", {"README.md": "A shop.\n"})
    team = Team(folder / "team", repo)
    team.loop("scan", detect={"catalogue": ["secrets"]})
    team.work()
    for added in range(commits - 1), range(commits, commits + NEW_COMMITS), range(0):
        add_commits(repo, added)
        start = cpu_seconds()
        team.tick("scan")
        seconds = cpu_seconds() - start
        read = team.rows(Tick)[-1].evidence[0]["history"]["commits"]
        print(f"{commits:,} commits, {len(added):,} added: read {read:,} in {seconds:.2f} s of CPU")


def main():
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        team = Team(folder / "team", Repo(folder / "shop", {"README.md": "A shop.\n"}))
        a_year(team)
        file = folder / "report.html"
        measure(team, "audit", "report", "-o", str(file))
        print(f"The report has {file.stat().st_size / 2**20:.1f} MB.")
        measure(team, "audit", "verify", str(file))
        for commits in HISTORIES:
            ticks(folder / str(commits), commits)


if __name__ == "__main__":
    main()
