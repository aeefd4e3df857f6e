"""What loopd adds to a run and to a command, beside DBOS and plain git. Run: python -m benchmarks.overhead"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import dbos_peer
from benchmarks.measure import cpu_seconds, medians
from tests.support.cli import LOOPD, clean_env
from tests.support.repo import GIT_ENV, Repo
from tests.support.team import HARMLESS, Team

RUNS = 200


def shell(script, cwd=None):
    subprocess.run(["sh", "-ec", script], cwd=cwd, env=GIT_ENV, check=True, capture_output=True)


def cpu_of(work, count):
    start = cpu_seconds()
    work()
    return (cpu_seconds() - start) / count * 1000


def cpu_for_a_run(scratch):
    """Five commands: a worker, three checks and a reviewer."""
    bare = cpu_of(lambda: shell(f"for n in $(seq {5 * RUNS}); do sh -c true; done"), RUNS)
    peer = dbos_peer.ask(scratch, "steps", RUNS)[0] * 1000
    print(f"CPU for five commands above a bare shell's {bare:.1f} ms: DBOS {peer - bare:.1f} ms")
    team = Team(scratch / "team", Repo(scratch / "shop"))
    team.settings(concurrency=1, limits={"runs_per_day": 10 * RUNS})
    same = {"checks": ["true"] * 3, "reviewer": "true", "limits": {"runs_per_day": 10 * RUNS}}
    kinds = {"report": {"repo": None, "worker": 'echo a > "$LOOPD_OUTPUT"'}, "branch": {"worker": HARMLESS}}
    for apply, keys in kinds.items():
        team.loop(apply, detect="echo warm", apply=apply, **keys, **same)
        team.tick(apply)
        team.loop(apply, detect=f"seq {RUNS}", apply=apply, **keys, **same)
        taken = cpu_of(partial(team.tick, apply), RUNS) - bare
        assert [run.state for run in team.runs(apply)] == ["applied"] * (RUNS + 1)
        print(f"  loopd, apply: {apply}: {taken:.1f} ms, {taken / (peer - bare):.2f} of DBOS's")


def large_repository(scratch):
    """20,000 files, and 300 MB of history in files that have since been deleted."""
    repo = Repo(scratch / "large", {f"old/{n}.bin": Random(n).randbytes(10_000_000) for n in range(30)})
    repo.git("rm", "-rq", "old")
    repo.commit({f"src/{n // 100}/{n}.txt": f"File {n}.\n" * 40 for n in range(20_000)})
    repo.git("-c", "core.compression=0", "repack", "-adq", "--window=0")
    team = Team(scratch / "large-team", repo)
    team.loop("idle", detect="true")
    team.loop("checked", worker="echo more >> src/0/0.txt", checks=["true"], reviewer="true")
    team.tick("checked")
    script = "w=../tree-$$; git worktree add -q --detach $w; cd $w; echo more >> src/0/0.txt;"
    git = partial(shell, f"{script} git add -A; git commit -qm Change", repo.path)
    cases = {"git": git, "idle": partial(team.tick, "idle"), "checked": partial(team.tick, "checked")}
    cpu = {name: median(cpu_of(work, 1000) for _ in range(5)) for name, work in cases.items()}
    times = medians(5, **cases)
    assert {run.state for run in team.runs()} == {"applied"}
    print(f"git worktree add, add and commit: {times['git']:.2f} s, {cpu['git']:.2f} s of CPU")
    for name, label in {"idle": "an idle tick", "checked": "one line, a check and a reviewer"}.items():
        ratios = f"{times[name] / times['git']:.2f} of git's; in CPU, {cpu[name] / cpu['git']:.2f}"
        print(f"  loopd, {label}: {times[name]:.2f} s, {ratios}")


def commands(scratch):
    def call(*argv):
        return partial(subprocess.run, argv, env=clean_env(), check=True, capture_output=True)

    peer = call(
        dbos_peer.program("dbos"), "workflow", "list", "-l", "50", "-s", f"sqlite:///{scratch}/dbos.db"
    )
    names = [
        "--help",
        "runs",
        "findings",
        "approvals",
        "status",
        "validate",
        "lessons",
        "audit verify",
        "audit export",
    ]
    own = {name: call(LOOPD, "-C", scratch / "team", *name.split()) for name in names}
    print(f"Commands, with {2 * RUNS} runs stored")
    for name, seconds in medians(7, **{"dbos workflow list": peer}, **own).items():
        print(f"  {name:20}{seconds * 1000:6.0f} ms")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for part in (cpu_for_a_run, commands, large_repository):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(folder))
