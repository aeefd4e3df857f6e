import json
from threading import Event

from loopd.config import folder, suite
from loopd.evals.request import Request
from loopd.evals.run import evaluate
from loopd.store.database import open_database
from tests.support.agents import agent_env, upstreams_yaml
from tests.support.cli import loopd
from tests.support.repo import write

DONE = "done: {file: done}\n"


class Folder:
    """A loopd folder with one suite, named rules, whose fixtures are in evals/fixtures."""

    def __init__(self, path):
        self.path = path
        self.env = {}
        self.write({"loopd.yaml": "sandbox: host\n"})

    def write(self, files):
        write(self.path, files)

    def suite(self, worker, **keys):
        worker = {"run": worker} if isinstance(worker, str) else worker
        suite = {"fixtures": "evals/fixtures/*", "worker": worker, "trials": 1, **keys}
        self.write({"evals/rules.yaml": json.dumps(suite, indent=1)})

    def fixture(self, files=None, name="task"):
        files = {"PROMPT.md": "Do the task.\n", **(files or {"EVAL.yaml": DONE})}
        self.write({f"evals/fixtures/{name}/{path}": text for path, text in files.items()})

    def use(self, model, sandbox="host"):
        self.write({"loopd.yaml": f"sandbox: {json.dumps(sandbox)}\n{upstreams_yaml(model)}"})
        self.env = agent_env()

    def cli(self, *args, suite="rules"):
        return loopd("-C", self.path, "eval", suite, *args, env=self.env)

    def report(self, *args, exit=0, suite="rules"):
        done = self.cli(*args, "--json", suite=suite)
        assert done.returncode == exit, done.stdout + done.stderr
        return json.loads(done.stdout)

    def evaluate(self, *args, **keys):
        """In this process, which saves starting another."""
        db, loaded = open_database(self.path), suite.load(self.path, "rules")
        try:
            return evaluate(db, folder.load(self.path), loaded, Request(*args, **keys), Event()).report
        finally:
            db.engine.dispose()

    def result(self, *args, **keys):
        (result,) = self.evaluate(*args, **keys)["results"]
        return result


def counts(report, by="variant"):
    return {each[by]: (each["passed"], each["failed"], each["errors"]) for each in report["results"]}


def failures(result):
    assert not result["errors"], result["why"]
    return {check["check"]: check["failure"]["why"] for check in result["checks"] if check["failure"]}
