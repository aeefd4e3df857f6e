"""Each page of a real daemon, on a small history and a large one. Run: python -m benchmarks.pages"""

import hmac
import time
from statistics import median
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from benchmarks.histories import BUSY_LOOP, FIRST, HUGE_RUN, RUN, histories
from benchmarks.measure import print_milliseconds
from loopd.engine import by_hand
from loopd.store.tables import LiveStep
from loopd.web import access
from tests.support.team import eventually

ROUNDS = 10
SECRET = "a-secret-for-the-benchmark"
PAGES = [
    *["", "?q=loop-5", f"loops/{BUSY_LOOP}", "loops/loop-2"],
    *["runs", "runs?state=waiting", f"runs?loop={BUSY_LOOP}&state=applied", "runs?page=1999"],
    *[f"runs/{RUN}", f"runs/{HUGE_RUN}", f"runs/{HUGE_RUN}/diff"],
    *["findings", "findings?severity=high", "findings?repo=shop-1", "findings?q=deprecated+module_10"],
    *[
        "findings?state=closed",
        f"findings?state=closed&loop={BUSY_LOOP}",
        "findings?state=closed&repo=shop-1",
    ],
    *["findings?state=closed&resolution=dismissed", "findings?state=closed&q=module_1050"],
    *["findings?rule=rule-0", f"findings/{FIRST}"],
    *["evals", "evals/suite-0", "evals/suite-0/e0", "trials/t0-0", "lessons", "metrics", "healthz"],
]


def add_loops(team):
    team.loop("slow", worker="seq 5000; sleep 900")
    team.loop("hooked", repo=None, detect="true", hook_secret_env="HOOK_SECRET")


def live_run(team):
    (finding,) = by_hand.ask(team.engine, "slow", "Take your time.", "benchmark")
    eventually(lambda: team.rows(LiveStep, LiveStep.readable != ""))
    return finding.last_run


def requests(team):
    site, token = access.link(team.engine.state).split("?token=")
    paths = {f"/{page}": page for page in PAGES}
    paths["A live run"] = f"runs/{live_run(team)}"
    for label, path in paths.items():
        yield label, Request(site + path, headers={"Authorization": f"Bearer {token}"})
    signature = hmac.digest(SECRET.encode(), b"{}", "sha256").hex()
    yield "POST /hooks/hooked", Request(f"{site}hooks/hooked", b"{}", {"X-Gitea-Signature": signature})


def timed(request, daemon):
    opener = build_opener(ProxyHandler({}))

    def view():
        start = time.perf_counter()
        opener.open(request).read()
        return time.perf_counter() - start

    first = view()
    before = sum(daemon.cpu_times()[:2])
    usual = median(view() for _ in range(ROUNDS))
    return {"median": usual, "first": first, "CPU": (sum(daemon.cpu_times()[:2]) - before) / ROUNDS}


def measure(team):
    with team.daemon({"HOOK_SECRET": SECRET}) as daemon:
        return {label: timed(request, psutil.Process(daemon.pid)) for label, request in requests(team)}


if __name__ == "__main__":
    with histories(add_loops) as teams:
        print_milliseconds({size: measure(team) for size, team in teams.items()})
