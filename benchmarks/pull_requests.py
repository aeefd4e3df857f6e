"""Opening 20 pull requests on a real Gitea, and a pass with nothing to do, beside Renovate.

Run: python -m benchmarks.pull_requests [--no-peer]. Each pass is a new process, and is measured once.
"""

import json
import os
import sys
import time
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from sqlmodel import update

from benchmarks.evals import PEERS, run
from benchmarks.measure import cpu_of_children
from loopd.engine.state.jobs import AT_ONCE
from loopd.forges.gitea import Gitea as GiteaForge
from loopd.store.pull_tables import Pull
from tests.support import servers
from tests.support.cli import LOOPD, clean_env
from tests.support.forges.gitea import Gitea
from tests.support.repo import Repo, write
from tests.support.team import Team

RENOVATE = "renovate@44.121.2"
PULLS = 20
# Blank lines keep the changes from conflicting with each other.
FILES = {"deps.txt": "".join(f"package{number}==1.0.0\n\n" for number in range(PULLS))}
DETECTOR = """
import json, os, sys, urllib.request
for line in open(os.environ["LOOPD_CHECKOUT"] + "/deps.txt").read().split():
    name, version = line.split("==")
    latest = json.load(urllib.request.urlopen(f"{sys.argv[1]}/{name}"))["releases"][-1]["version"]
    if latest != version:
        print(json.dumps({"key": name, "revision": latest, "title": f"Update {name} to {latest}"}))
"""
WORKER = r"""
field() { echo "$LOOPD_FINDING" | sed "s/.*\"$1\": \"\([^\"]*\)\".*/\1/"; }
sed -i "s/^$(field key)==.*/$(field key)==$(field revision)/" deps.txt
"""


class Registry(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"releases": [{"version": "1.0.0"}, {"version": "1.1.0"}]}).encode())


@contextmanager
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def measure(label, people, one_pass):
    requests = len(people.requests)
    start = cpu_of_children()
    one_pass()
    seconds = cpu_of_children() - start
    print(f"{label:44}{seconds:6.1f} s of CPU {len(people.requests) - requests:4} API requests", flush=True)


def open_and_idle(name, people, one_pass):
    measure(f"{name}: open {PULLS} pull requests", people, one_pass)
    pulls = people.pulls()
    assert [each.state for each in pulls] == ["open"] * PULLS, pulls
    for each in pulls:
        people.set_ci(people.tip(each.branch), "test", "passed")
    time.sleep(GiteaForge.overlap.total_seconds() + 5)
    measure(f"{name}: see that their CI has passed", people, one_pass)
    measure(f"{name}: nothing has changed", people, one_pass)
    assert len(people.pulls()) == PULLS


def loopd(folder, people, registry_url):
    team = Team(folder / "team")
    team.settings(**people.settings, limits={"runs_per_day": PULLS})
    team.write({"outdated.py": DETECTOR})
    team.loop(
        repo=people.clone_url,
        detect=f"{sys.executable} {team.root}/outdated.py {registry_url}",
        worker=WORKER,
        apply="pull-request",
        limits={"open_runs": PULLS, "runs_per_day": PULLS},
    )
    one_pass = partial(run, [LOOPD, "run", "job"], team.root, clean_env(HOME=str(folder), **people.env))
    open_and_idle("loopd", people, one_pass)
    with team.engine.db.write() as session:
        session.exec(update(Pull).values(next_look=AT_ONCE))
    measure("loopd: the hourly look at each", people, one_pass)


def renovate(folder, people, registry_url):
    manager = {
        "customType": "regex",
        "managerFilePatterns": ["deps.txt"],
        "matchStrings": [r"(?<depName>\w+)==(?<currentValue>\S+)"],
        "datasourceTemplate": "custom.local",
    }
    config = {
        "platform": "gitea",
        "endpoint": people.api_url,
        "token": people.server.new_token("loopd", ["all"]),
        "repositories": [people.path.removeprefix("/repos/")],
        "baseDir": str(folder / "cache"),
        "persistRepoData": True,
        "repositoryCache": "enabled",
        "onboarding": False,
        "requireConfig": "optional",
        "fetchChangeLogs": "off",
        "prHourlyLimit": 0,
        "prConcurrentLimit": 0,
        "enabledManagers": ["custom.regex"],
        "customManagers": [manager],
        "customDatasources": {"local": {"defaultRegistryUrlTemplate": registry_url + "/{{packageName}}"}},
    }
    write(folder, {"config.json": json.dumps(config)})
    env = clean_env(HOME=str(folder), RENOVATE_CONFIG_FILE="config.json", RENOVATE_X_IGNORE_RE2="true")
    env["PATH"] = install_renovate()
    program = PEERS / "renovate/node_modules/.bin/renovate"
    open_and_idle("Renovate", people, partial(run, [program], folder, env))


def install_renovate():
    """Gives a PATH with the Node that it needs."""
    folder = PEERS / "renovate"
    path = f"{folder}/node/bin:{os.environ['PATH']}"
    if not (folder / "node_modules").exists():
        run(["micromamba", "create", "-y", "-p", folder / "node", "-c", "conda-forge", "nodejs=24"])
        npm = ["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
        run([*npm, RENOVATE], env=os.environ | {"PATH": path})
    return path


if __name__ == "__main__":
    tools = [loopd] if "--no-peer" in sys.argv else [loopd, renovate]
    with TemporaryDirectory() as scratch, servers.gitea() as gitea, registry() as url:
        for tool in tools:
            home = Path(scratch, tool.__name__)
            with Gitea(gitea, Repo(home / "people", FILES)) as driver:
                tool(home, driver, url)
