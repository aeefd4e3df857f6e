"""A small history and a large one, for timing whatever reads or changes them.

Every run brings a finding, a tick, a proposal, two steps, and copies of a real run's audit entries.
A tenth of the runs belong to one loop. A monitor has an open finding for every twenty runs.
"""

import difflib
import random
from collections import defaultdict
from contextlib import contextmanager
from datetime import timedelta
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sqlalchemy import insert

from benchmarks.audit import APPROVED_ONE_IN, repeat, samples
from loopd import clock
from loopd.config.severity import SEVERITIES
from loopd.engine.activation import activate
from loopd.engine.state import snapshots
from loopd.evals.statistics import Rate, interval
from loopd.results import FileSummary
from loopd.store.eval_tables import Evaluation, Trial
from loopd.store.tables import Approval, Content, Finding, Proposal, Remark, Run, Spend, StepLog, Tick
from tests.support.repo import Repo
from tests.support.team import Team


class Size(NamedTuple):
    runs: int
    loops: int
    waiting: int
    """The latest runs wait for a person."""

    def __str__(self):
        return f"{self.runs:,} runs, {self.loops:,} loops"


SIZES = [Size(100, 10, 10), Size(100_000, 1000, 1000)]
BETWEEN_RUNS = timedelta(minutes=5)
BATCH = 2000
MANY = {"open_runs": 10_000, "runs_per_day": 10_000}
BUSY_LOOP, MONITOR = "loop-1", "scan"

# A run's number is also the id of its finding and of its proposal. Real runs have the lower ones.
FIRST = 1001
RUN, HUGE_RUN = f"a{FIRST:09x}", f"a{FIRST + 1:09x}"
DIFF_LINES = {RUN: 300, HUGE_RUN: 120_000}
"""The second is about as long a diff as loopd stores."""
SOURCE = Path(difflib.__file__).read_text().splitlines()
WORDS = sorted({word for line in SOURCE for word in line.lower().split() if word.isalpha() and len(word) > 4})


@contextmanager
def histories(add_loops, **settings):
    """Gives a team for each size. `add_loops(team)` writes the loops that a benchmark will really run."""
    with TemporaryDirectory() as scratch:
        teams = {}
        for size in SIZES:
            print(f"Writing {size}…", flush=True)
            folder = Path(scratch, str(size.runs))
            team = Team(folder / "team", Repo(folder / "shop", {"README.md": "A shop.\n"}))
            write_log(team, size)
            team.defaults |= {"limits": {"runs_per_day": MANY["runs_per_day"]}, **settings}
            team.loop(MONITOR, detect="true")
            add_loops(team)
            teams[size] = seed(team, size)
        yield teams


def runs_of(size):
    """Each one's number, loop and age, the latest first."""
    for index in range(size.runs):
        loop = f"loop-{index % size.loops}"
        if index % 10 == 0:
            loop = BUSY_LOOP
        yield FIRST + index, loop, BETWEEN_RUNS * (index + 1)


def write_log(team, size):
    end = clock.now()
    moment = end - BETWEEN_RUNS * size.runs - timedelta(days=3)
    oldest_first = list(runs_of(size))[::-1]
    with clock.injected(lambda: moment):
        entries = samples(team)
        for start in range(0, size.runs, BATCH):
            with team.engine.db.write() as session:
                for number, loop, age in oldest_first[start : start + BATCH]:
                    moment = end - age
                    repeat(session, entries["tidy" if number % APPROVED_ONE_IN else "pay"], number, loop)


def seed(team, size):
    """All but the audit log."""
    names = [f"loop-{number}" for number in range(size.loops)]
    team.settings(web="127.0.0.1:0")
    for name in names:
        team.loop(name, repo=None, description="Tidy up", schedule="@yearly", worker="true", apply="report")
    config = activate(team.engine)
    with team.engine.db.write() as session:
        rows = all_rows(size, names, snapshots.keep_loop(session, config.loop(BUSY_LOOP)))
        while batch := list(islice(rows, BATCH)):
            by_table = defaultdict(list)
            for table, values in batch:
                by_table[table].append(values)
            for table, values in by_table.items():
                session.connection().execute(insert(table), values)
    return team


def all_rows(size, names, loop_hash):
    """As (table, values)."""
    chance, end = random.Random(0), clock.now()
    for index, (number, loop, age) in enumerate(runs_of(size)):
        at = end - age
        yield from run_rows(number, loop, at, index < size.waiting, loop_hash)
        if index % 5 == 0:
            yield Remark, objection(number, loop, at, chance)
        if index % 20 == 0:
            yield Finding, finding(number + size.runs, MONITOR, at) | rated(index // 20)
        if index % 100 == 0:
            yield from evaluation_rows(index // 100, at, chance)
    for back in range((BETWEEN_RUNS * size.runs).days + 1):
        day = str((end - timedelta(back + 1)).date())
        for name in ["", *names]:
            yield Spend, {"day": day, "loop": name, "tokens": 50_000}


def finding(number, loop, at):
    key = f"shop/module_{number}.py"
    return {
        "id": number,
        "loop": loop,
        "repo": f"https://example.com/shop-{number % 50}",
        "key": key,
        "title": f"Replace the deprecated calls in {key}",
        "rule": "",
        "severity": "medium",
        "state": "open",
        "opened": at,
        "closed": None,
        "resolution": None,
        "wanted": False,
        "last_run": None,
    }


def rated(index):
    return {"rule": f"rule-{index % 29}", "severity": SEVERITIES[index % len(SEVERITIES)]}


def run_rows(number, loop, at, waits, loop_hash):
    run = f"a{number:09x}"
    found = finding(number, loop, at) | {"last_run": run}
    if not waits:
        found |= {"state": "closed", "closed": at, "resolution": "fixed"}
    yield Finding, found
    yield Tick, {"loop": loop, "due": at, "state": "done", "evidence": [{"repo": "", "result": "findings"}]}

    about = {"loop": loop, "repo": found["repo"], "title": found["title"], "finding": found["key"]}
    state = {"state": "waiting" if waits else "applied", "open": waits, "attempts": 1, "attempt_limit": 3}
    links = {"finding_id": number, "loop_hash": loop_hash, "policy_hash": ""}
    yield Run, about | state | links | {"id": run, "created": at, "passed_at_once": number % 5 > 0}

    lines = DIFF_LINES.get(run, 3)
    made = {"run_id": run, "attempt": 1, "base": "0" * 40, "commit": "1" * 40, "digest": ""}
    yield Proposal, made | {"id": number, "files": [FileSummary("a.py", lines, 0, None)]}
    yield Content, {"proposal_id": number, "bundle": b"", "diff": patch(lines)}
    for role in "worker", "check":
        step = {"role": role, "name": role, "outcome": "done", "seconds": 2, "transcript": "Done.\n" * 50}
        yield StepLog, step | {"loop": loop, "run_id": run, "attempt": 1, "ended": at}

    if waits or number % APPROVED_ONE_IN == 0:
        asked = {"digest": "", "reason": "always", "why": "It always asks.", "expires": at + timedelta(7)}
        asked |= {"id": f"b{number:09x}", "run_id": run, "proposal_id": number, "created": at}
        if waits:
            yield Approval, asked | {"state": "pending", "decided": None}
        else:
            yield Approval, asked | {"state": "approved", "decided": at + BETWEEN_RUNS}


def patch(lines):
    added = "".join(f"+{line}\n" for line in islice(cycle(SOURCE), lines))
    return f"diff --git a/a.py b/a.py\n--- /dev/null\n+++ b/a.py\n@@ -0,0 +1,{lines} @@\n{added}"


def objection(number, loop, at, chance):
    topic = random.Random(chance.randrange(200)).sample(WORDS, 6)
    text = " ".join([*topic, chance.choice(WORDS)])
    return {"source": "reviewer", "origin": f"a{number:09x}", "loop": loop, "text": text, "at": at}


def evaluation_rows(number, at, chance):
    variants = [{"variant": name, **counts(chance, rate)} for name, rate in [("bare", 0.4), ("rules", 0.9)]]
    results = [
        each | {"fixture": f"fixture-{n}", "verdict": "passed", "why": "", "checks": []}
        for n in range(10)
        for each in variants
    ]
    report = {"variants": variants, "results": results, "trials": 600, "tokens": 0, "warnings": []}
    ended = {"started": at, "verdict": "passed", "report": report}
    yield Evaluation, ended | {"id": f"e{number}", "suite": f"suite-{number % 4}"}
    for index, result in enumerate(results):
        trial = {"id": f"t{number}-{index}", "evaluation_id": f"e{number}", "started": at, "diff": patch(3)}
        yield Trial, trial | {"fixture": result["fixture"], "variant": result["variant"], "outcome": "passed"}


def counts(chance, rate):
    passed = sum(chance.random() < rate for _ in range(30))
    low, high = interval(Rate(passed, 30))
    failed = 30 - passed
    return {"passed": passed, "failed": failed, "low": low, "high": high, "errors": 0, "difference": None}
