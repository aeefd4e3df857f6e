"""A user's folder, driven through the real engine: in this process, by the command line, or as a daemon."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import cached_property

import pytest
import yaml
from sqlalchemy import true
from sqlmodel import col, select

from loopd.engine.activation import activate
from loopd.engine.context import Engine
from loopd.engine.dispatch import carry_on
from loopd.engine.gate import decisions
from loopd.engine.gate.quorum import Voter
from loopd.engine.handlers import HANDLERS, perform
from loopd.engine.state import jobs, ticks
from loopd.store.tables import Approval, AuditEntry, Finding, Job, Run
from tests.support.cli import LOOPD, clean_env, loopd
from tests.support.repo import write
from tests.support.slow import only_if_slow

OWNER = Voter(login="owner", owner=True)
HARMLESS = "echo 'Open daily.' >> README.md"
PAYMENTS = "mkdir -p payments && echo 'def refund(order): return order.total' > payments/refund.py"


def eventually(condition, seconds=60):
    """Wait for something to be true, and give it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.05)
    return value


class Team:
    def __init__(self, root, repo=None, database=None):
        self.root, self.repo = root, repo
        self.defaults = {"sandbox": "host", "web": "off"} | ({"database": database} if database else {})
        (root / "loops").mkdir(parents=True)
        self.settings()

    def write(self, files):
        write(self.root, files)

    def settings(self, **keys):
        self.write({"loopd.yaml": yaml.safe_dump(self.defaults | keys)})

    def policy(self, **keys):
        self.write({"policies/team.yaml": yaml.safe_dump(keys)})

    def loop(self, name="job", /, **keys):
        """Write a loop on the team's repository. Text for worker, reviewer or detect is a `run:` command."""
        keys = {"repo": self.repo and str(self.repo.path)} | keys
        for key in ("worker", "reviewer", "detect"):
            if isinstance(keys.get(key), str):
                keys[key] = {"run": keys[key]}
        self.write({f"loops/{name}.yaml": yaml.safe_dump({k: v for k, v in keys.items() if v is not None})})

    @cached_property
    def engine(self):
        return Engine(self.root)

    def work(self):
        """Take up the folder's files, and do every job that is due."""
        activate(self.engine)
        carry_on(self.engine, true())

    def tick(self, name="job"):
        """One tick, to the end. Gives the loop's newest run, if it has one."""
        config = activate(self.engine)
        assert not config.problems, config.problems
        ticks.fire(self.engine, name, "test")
        carry_on(self.engine, true())
        return next(reversed(self.runs(name)), None)

    def decide(self, choice="approve", voter=OWNER, reason="", work=True):
        """Decide the one pending approval. Gives its run, carried on."""
        (approval,) = self.pending()
        activate(self.engine)
        decisions.decide(self.engine, approval.id, voter, choice, reason)
        if work:
            self.work()
        return self.rows(Run, Run.id == approval.run_id)[0]

    def rows(self, table, *where, order=None):
        with self.engine.db.read() as session:
            order = [order] if order is not None else table.__table__.primary_key.columns
            return list(session.exec(select(table).where(*where).order_by(*order)))

    def runs(self, name=None):
        return self.rows(Run, *([Run.loop == name] if name else []), order=col(Run.created))

    def pending(self):
        return self.rows(Approval, Approval.state == "pending", order=col(Approval.created))

    def findings(self):
        return {each.key: each.state for each in self.rows(Finding)}

    def events(self, *where):
        return [each.event for each in self.rows(AuditEntry, *where)]

    def cli(self, *args, **options):
        return loopd("-C", self.root, *args, **options)

    def json(self, *args, **options):
        done = self.cli(*args, "--json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    @contextmanager
    def daemon(self, env=None, started=None):
        """`loopd serve`, once it is ready. Its log is the file `process.log`.

        `started` is given the process at once, and may kill it.
        """
        only_if_slow("A daemon")
        log = self.root.parent / f"{self.root.name}-{time.monotonic_ns()}.log"
        with log.open("w") as stream:
            command = [LOOPD, "-C", str(self.root), "serve"]
            process = subprocess.Popen(command, env=clean_env(**(env or {})), stdout=stream, stderr=stream)
        process.log = log
        try:
            if started:
                started(process)
            eventually(lambda: "Serving" in log.read_text() or process.poll() is not None)
            assert process.poll() in (None, started and -signal.SIGKILL), log.read_text()
            yield process
        finally:
            process.send_signal(signal.SIGCONT)
            process.terminate()
            try:
                process.wait(40)
            finally:
                process.kill()
                if "PYTEST_CURRENT_TEST" in os.environ:
                    print(log.read_text()[-6000:])
        assert "Traceback" not in log.read_text()


class Crash(BaseException):
    """Unwinds a job the way that `kill -9` would leave it: with nothing more written."""


def crash(team, monkeypatch, owner, name, *, after):
    """Do the due jobs, dying just before or after one function; then let the dead job's lease run out."""
    real = getattr(owner, name)

    def dying(*args, **options):
        if after:
            real(*args, **options)
        raise Crash

    activate(team.engine)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, dying)
        (job,) = team.rows(Job, Job.kind == "apply")
        with pytest.raises(Crash):
            perform(jobs.take(team.engine, [job.id])[0], HANDLERS["apply"])
    with team.engine.db.write() as session:
        session.get(Job, job.id).lease_until = jobs.AT_ONCE


def hurry(team):
    """Do now the jobs that are backing off or watching."""
    with team.engine.db.write() as session:
        jobs.look_again(session)
    team.work()
