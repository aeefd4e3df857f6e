"""Each command that reads or changes history, on a small history and a large one.

No daemon is up, so a command that starts work also does it. Run: python -m benchmarks.commands
"""

import time
from collections import defaultdict
from datetime import timedelta
from statistics import median

from benchmarks.histories import BUSY_LOOP, HUGE_RUN, MANY, MONITOR, RUN, histories
from benchmarks.measure import cpu_of_children, print_milliseconds
from loopd.clock import now
from loopd.engine.state.findings import open_in
from tests.support.team import PAYMENTS

ROUNDS = 3
READING = [
    *["status", "approvals", "runs", f"runs {BUSY_LOOP} --state applied", "lessons"],
    *[f"show {RUN}", f"show {HUGE_RUN}", f"logs {RUN}", "stats", f"stats {BUSY_LOOP}"],
    *["findings", "findings --json", f"findings {BUSY_LOOP}", "findings --repo shop-1"],
    *["findings --rule rule-0 --severity high", "findings --search module_1050"],
]
CHANGING = [
    f"pause {BUSY_LOOP}",
    f"resume {BUSY_LOOP}",
    "dismiss {finding} --as accepted --reason Known",
    "reopen {finding}",
    "run refunds --input Refund",
    "checkout {run} {new}",
    "revise {approval} --reason Again",
    "reject {approval}",
    "retry {run}",
    "cancel {run}",
    "run refunds",
    "approve {approval}",
]
"""Each leaves what the next one needs."""
AUDITING = [
    "audit report --since {week_ago} -o {new}.html",
    "audit report -o {new}.html",
    "audit export --since {week_ago} -o {new}.json",
    "audit verify",
    "db backup {new}.db",
]
"""Timed once, since they read the whole log."""


def add_loops(team):
    team.loop("refunds", worker=f"{PAYMENTS}; echo \\# $LOOPD_RUN >> payments/refund.py", limits=MANY)


def filled_in(team, line, finding):
    values = {"finding": finding, "week_ago": now().date() - timedelta(7)}
    values["new"] = team.root.parent / str(time.monotonic_ns())
    if runs := team.runs("refunds"):
        values["run"] = runs[-1].id
        values["approval"] = team.pending()[-1].id
    return [word.format_map(values) for word in line.split()]


def timed(team, words):
    start, before = time.perf_counter(), cpu_of_children()
    done = team.cli(*words)
    assert done.returncode == 0, (words, done.stdout, done.stderr)
    return time.perf_counter() - start, cpu_of_children() - before


def measure(team):
    with team.engine.db.read() as session:
        finding = session.exec(open_in(MONITOR).limit(1)).one().id
    taken = defaultdict(list)
    for line in (READING + CHANGING) * ROUNDS + AUDITING:
        taken[line].append(timed(team, filled_in(team, line, finding)))
    return {
        line: {"median": median(elapsed for elapsed, _ in each), "CPU": median(cpu for _, cpu in each)}
        for line, each in taken.items()
    }


if __name__ == "__main__":
    with histories(add_loops) as teams:
        print_milliseconds({size: measure(team) for size, team in teams.items()})
