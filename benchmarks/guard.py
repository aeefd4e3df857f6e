"""One guard decision, beside cc-safety-net: as a standalone hook, and in process as the proxy makes it.

The commands are only judged, never run. Run: python -m benchmarks.guard
"""

import statistics
import subprocess
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.guard.support import ask, cases, event
from tests.support.cli import LOOPD, clean_env
from tests.support.needs import TOOLS
from tests.support.repo import Repo, write

PEER = "cc-safety-net@2.4.5"
ROUNDS = 30
COMMANDS = {
    "allowed": "git status && npm test 2>&1 | tail -n 20",
    "denied": "git fetch && git reset --hard origin/main",
    "100 commands": "\n".join(f"cp src/a{n}.py build/ && rm -f build/b{n}.o" for n in range(50)),
    "60 KB heredoc": "cat > notes.md <<'EOF'\n" + "Never run rm -rf / here.\n" * 2400 + "EOF",
}


def peer():
    folder = TOOLS / "peers/cc-safety-net"
    if not (program := folder / "node_modules/.bin/cc-safety-net").exists():
        subprocess.run(
            ["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", PEER], check=True
        )
    return [program, "hook", "--claude-code"]


def denies(argv, command, repo, env):
    payload = event(command.replace("/workspace", str(repo)), repo).replace(
        "{", '{"hook_event_name": "PreToolUse", ', 1
    )
    done = subprocess.run(argv, input=payload, cwd=repo, env=env, capture_output=True, text=True)
    return done.returncode == 2 or '"deny"' in done.stdout


def milliseconds(judges, command):
    """Medians, with the judges taking turns so that a busy machine slows them alike."""
    times = {name: [] for name in judges}
    for _ in range(ROUNDS):
        for name, judge in judges.items():
            start = time.perf_counter()
            judge(command)
            times[name].append((time.perf_counter() - start) * 1000)
    return {name: statistics.median(each) for name, each in times.items()}


def main():
    with TemporaryDirectory() as scratch:
        repo, team, home = Repo(Path(scratch, "shop")).path, Path(scratch, "team"), Path(scratch, "home")
        write(team, {"policies/team.yaml": "guard: {no-prod: {command: [deploy, --prod], message: Ask.}}"})
        home.mkdir()
        env = clean_env(HOME=str(home), PYTHONPYCACHEPREFIX=f"{scratch}/bytecode")
        hooks = {
            PEER: peer(),
            "loopd guard": [LOOPD, "guard"],
            "with team rules": [LOOPD, "-C", team, "guard"],
        }
        judges = {name: partial(denies, argv, repo=repo, env=env) for name, argv in hooks.items()}
        judges["in process"] = ask
        for label, command in COMMANDS.items():
            assert all(bool(judge(command)) == (label == "denied") for judge in judges.values()), label
            times = milliseconds(judges, command)
            print(label)
            for name, taken in times.items():
                print(f"  {name:22}{taken:8.2f} ms{taken / times[PEER]:8.3f} of the peer's time")
        for verdict in ("deny", "allow"):
            counts = {
                name: sum(map(bool, map(judges[name], cases(verdict)))) for name in (PEER, "loopd guard")
            }
            print(f"denied, of loopd's own {len(cases(verdict))} test cases labelled {verdict}: {counts}")


if __name__ == "__main__":
    main()
