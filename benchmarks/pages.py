"""Each page and each list command, with 100 runs stored and with 100,000.

Every run brings a finding, a tick, a proposal, two steps and six audit entries. A third history has
1,000 loops and 1,000 pending approvals as well. Run: python -m benchmarks.pages
"""

import difflib
import random
import statistics
import time
from collections import defaultdict
from datetime import timedelta
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

from sqlalchemy import insert

from benchmarks.measure import medians
from loopd.clock import now
from loopd.engine.activation import activate
from loopd.engine.state import snapshots
from loopd.evals.statistics import Rate, interval
from loopd.results import FileSummary
from loopd.store import audit
from loopd.store.eval_tables import Evaluation
from loopd.store.tables import Approval, Content, Finding, Proposal, Remark, Run, Spend, StepLog, Tick
from loopd.web import access
from tests.support.team import Team

HISTORIES = [(100, 10, 10), (100_000, 10, 10), (100_000, 1000, 1000)]
"""Runs, loops and pending approvals."""
RUN, HUGE_RUN = "a000000001", "a000000002"
DIFF_LINES = {1: 300, 2: 120_000}
"""By run. The second is about as long a diff as loopd stores."""
PAGES = [
    *["", "loops/loop-1", f"runs/{RUN}", "runs", "runs?state=waiting", "runs?loop=loop-1&state=applied"],
    f"runs/{HUGE_RUN}",
    *["runs?page=1999", "findings", "findings?state=closed", "findings?state=closed&loop=loop-1"],
    *["evals", "evals/suite-0", "lessons", "metrics", "healthz"],
]
COMMANDS = ["runs", "runs loop-1 --state applied", "findings", "findings loop-1", "approvals", "status"]
COMMANDS += [f"show {RUN}", f"logs {RUN}", "stats", "stats loop-1"]
EVENTS = ["run.queued", "run.running", "proposal.made", "proposal.verified", "apply.begun", "run.applied"]
SOURCE = Path(difflib.__file__).read_text().splitlines()
WORDS = sorted({word for line in SOURCE for word in line.lower().split() if word.isalpha() and len(word) > 4})


def patch(lines):
    added = "".join(f"+{line}\n" for line in islice(cycle(SOURCE), lines))
    return f"diff --git a/a.py b/a.py\n--- /dev/null\n+++ b/a.py\n@@ -0,0 +1,{lines} @@\n{added}"


def counts(chance, rate):
    passed = sum(chance.random() < rate for _ in range(30))
    low, high = interval(Rate(passed, 30))
    return {
        "passed": passed,
        "failed": 30 - passed,
        "low": low,
        "high": high,
        "errors": 0,
        "difference": None,
    }


def evaluation(number, at, chance):
    variants = [{"variant": name, **counts(chance, rate)} for name, rate in [("bare", 0.4), ("rules", 0.9)]]
    results = [
        each | {"fixture": f"fixture-{n}", "verdict": "passed", "why": "", "checks": []}
        for n in range(10)
        for each in variants
    ]
    report = {"variants": variants, "results": results, "trials": 600, "tokens": 0, "warnings": []}
    return {
        "id": f"e{number}",
        "suite": f"suite-{number % 4}",
        "started": at,
        "verdict": "passed",
        "report": report,
    }


def rows(number, loop, at, waits, chance, loop_hash):
    """All that one run leaves behind, as (table, values). One run in five draws an objection."""
    run, key, lines = f"a{number:09x}", f"shop/module_{number}.py", DIFF_LINES.get(number, 3)
    found = {"loop": loop, "repo": "shop", "title": f"Replace the deprecated calls in {key}"}
    state = {"state": "open", "closed": None} if waits else {"state": "closed", "closed": at}
    yield Finding, found | state | {"id": number, "key": key, "opened": at, "wanted": False, "last_run": run}
    yield Tick, {"loop": loop, "due": at, "state": "done", "evidence": [{"repo": "", "result": "findings"}]}
    state = {"state": "waiting" if waits else "applied", "open": waits, "attempts": 1, "attempt_limit": 3}
    links = {"finding_id": number, "finding": key, "loop_hash": loop_hash, "policy_hash": ""}
    yield Run, found | state | links | {"id": run, "created": at, "passed_at_once": number % 5 > 0}
    made = {"run_id": run, "attempt": 1, "base": "0" * 40, "commit": "1" * 40, "digest": ""}
    yield (
        Proposal,
        made | {"id": number, "files": [FileSummary("a.py", lines, 0, None)]},
    )
    yield Content, {"proposal_id": number, "bundle": b"", "diff": patch(lines)}
    for role in "worker", "check":
        step = {"role": role, "name": role, "outcome": "done", "seconds": 2, "transcript": "Done.\n" * 50}
        yield StepLog, step | {"loop": loop, "run_id": run, "attempt": 1, "ended": at}
    if waits:
        asked = {"digest": "", "reason": "always", "why": "It always asks.", "expires": at + timedelta(7)}
        yield Approval, asked | {"id": f"b{number:09x}", "run_id": run, "proposal_id": number, "created": at}
    if number % 5 == 0:
        topic = random.Random(chance.randrange(200)).sample(WORDS, 6)
        text = " ".join([*topic, chance.choice(WORDS)])
        yield Remark, {"source": "reviewer", "origin": run, "loop": loop, "text": text, "at": at}
    if number % 100 == 1:
        yield Evaluation, evaluation(number // 100, at, chance)


def seed(team, runs, loops, waiting):
    chance, start, names = random.Random(0), now(), [f"loop-{number}" for number in range(loops)]
    team.settings(web="127.0.0.1:0")
    for name in names:
        team.loop(name, repo=None, description="Tidy up", schedule="@yearly", worker="true", apply="report")
    config = activate(team.engine)
    with team.engine.db.write() as session:
        loop_hash = snapshots.keep_loop(session, config.loop(names[0]))
    for first in range(1, runs + 1, 2000):
        batch = defaultdict(list)
        with team.engine.db.write() as session:
            for number in range(first, min(first + 2000, runs + 1)):
                loop, at = names[number % loops], start - timedelta(minutes=5 * number)
                for table, values in rows(number, loop, at, number <= waiting, chance, loop_hash):
                    batch[table].append(values)
                for event in EVENTS:
                    audit.record(session, event, loop=loop, run=f"a{number:09x}", attempt=1, objections=[])
            for table, values in batch.items():
                session.connection().execute(insert(table), values)
    with team.engine.db.write() as session:
        days = [str((start - timedelta(back)).date()) for back in range(runs // 288 + 1)]
        spend = [{"day": day, "loop": name, "tokens": 50_000} for day in days for name in ["", *names]]
        session.connection().execute(insert(Spend), spend)
    return team


def timed(work, times):
    """The first time, and the median of the rest, in milliseconds."""
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(1000 * (time.perf_counter() - start))
    return f"{statistics.median(taken[1:]):.0f} ({taken[0]:.0f})"


def measure(team):
    opener, figures = build_opener(ProxyHandler({})), {}
    with team.daemon():
        site, token = access.link(team.engine.state).split("?token=")
        for page in PAGES:
            request = Request(site + page, headers={"Authorization": f"Bearer {token}"})
            figures[f"/{page}"] = timed(lambda request=request: opener.open(request).read(), 10)
    return figures


def command(team, line):
    done = team.cli(*line.split())
    assert done.returncode == 0, done.stderr


def main():
    with TemporaryDirectory() as scratch:
        teams = {
            f"{runs:,} runs, {loops:,} loops": seed(Team(Path(scratch, str(number))), runs, loops, waiting)
            for number, (runs, loops, waiting) in enumerate(HISTORIES)
        }
        columns = {name: measure(team) for name, team in teams.items()}
        for line in COMMANDS:
            rivals = {name: partial(command, team, line) for name, team in teams.items()}
            for name, seconds in medians(7, **rivals).items():
                columns[name][f"loopd {line}"] = f"{1000 * seconds:.0f}"
    print(f"{'median ms (first time)':38}", *(f"{name:>26}" for name in columns))
    for label in next(iter(columns.values())):
        print(f"{label:38}", *(f"{figures[label]:>26}" for figures in columns.values()))


if __name__ == "__main__":
    main()
