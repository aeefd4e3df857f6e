"""A whole-tree scan under 50 rules: by size, from the cache, and beside Semgrep.

The code is Python's standard library, repeated as needed. Run: python -m benchmarks.scan [--no-peer]
"""

import itertools
import json
import os
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from loopd.config.folder import load_policy
from loopd.git.command import Git
from loopd.steps.scan import scan_tree
from tests.support.cli import LOOPD, clean_env
from tests.support.needs import TOOLS
from tests.support.repo import Repo, write

SEMGREP = "semgrep==1.190.0"
SIZES = [50_000, 500_000, 5_000_000]
NAMES = ["eval", "exec", "system", "popen", "mktemp", "md5", "sha1", "utcnow", "set_trace", "urlopen"]
FORMS = [
    r"\bNAME\(",
    r"(?i)#.*\bfixme\b.*NAME",
    r"^from \w+ import .*\bNAME\b",
    r"\w+_NAME *= *True",
    r"\.NAME_\w+\([^)]*,",
]
PATTERNS = {f"{name}-{n}": form.replace("NAME", name) for name in NAMES for n, form in enumerate(FORMS)}


def repository(folder, lines):
    library = Path(sysconfig.get_path("stdlib"))
    sources = sorted(path for path in library.rglob("*.py") if not {"site-packages", "test"} & {*path.parts})
    repo = Repo(folder)
    repo.git("config", "gc.auto", "0")
    for number, path in enumerate(itertools.cycle(sources)):
        text = [f"# {number}", *path.read_text(errors="replace").split("\n")][:lines]
        write(folder, {f"p{number // 50}/m{number}.py": "\n".join(text).encode() + b"\n"})
        if not (lines := lines - len(text)):
            break
    repo.commit({})
    repo.git("repack", "-adq", "--window=0")
    return folder


def measure(label, command, cwd, **env):
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=cwd, env=clean_env(**env), stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    seconds, data = time.perf_counter() - start, json.loads(output)
    found = len(data["violations" if "violations" in data else "results"])
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{label:44} {seconds:6.2f} s {cpu:6.2f} s of CPU {usage.ru_maxrss / 1024:5.0f} MB {found:6} found")


def in_process(repo, folder):
    """As a monitor scans: Python has started and the policy is loaded."""
    policy = load_policy(folder)
    entries = {name: policy.catalogue[name] for name in PATTERNS}
    for label in "monitor", "monitor, unchanged":
        start = time.perf_counter()
        scan_tree(Git(repo), "HEAD", entries, policy, None, folder / "monitor")
        print(f"{f'500,000 lines, {label}':44} {time.perf_counter() - start:6.3f} s")


def semgrep(repo, folder):
    home = TOOLS / "peers/semgrep"
    if not (home / "bin/semgrep").exists():
        subprocess.run(["uv", "venv", "--quiet", "--clear", home], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", home, SEMGREP], check=True)
    rules = [
        {"id": name, "message": "No.", "severity": "ERROR", "languages": ["regex"], "pattern-regex": pattern}
        for name, pattern in PATTERNS.items()
    ]
    write(folder, {"semgrep.yaml": json.dumps({"rules": rules})})
    offline = ["--metrics=off", "--disable-version-check"]
    command = [
        home / "bin/semgrep",
        "scan",
        *offline,
        "--quiet",
        "--json",
        "--config",
        folder / "semgrep.yaml",
    ]
    measure(
        f"500,000 lines, {SEMGREP}", command, repo, HOME=str(folder), PATH=f"{home}/bin:{os.environ['PATH']}"
    )


def main():
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        entries = {
            name: {"message": "No.", "forbid": each, "tags": "team"} for name, each in PATTERNS.items()
        }
        write(folder, {"policies/team.yaml": json.dumps({"catalogue": entries})})
        repos = {lines: repository(folder / str(lines), lines) for lines in SIZES}
        command = [LOOPD, "-C", folder, "check", "--all", "HEAD", "--tag", "team", "--json"]
        for lines, repo in repos.items():
            for label in "loopd check", "loopd check, unchanged":
                measure(f"{lines:,} lines, {label}", command, repo, XDG_CACHE_HOME=scratch)
        in_process(repos[500_000], folder)
        if "--no-peer" not in sys.argv:
            semgrep(repos[500_000], folder)


if __name__ == "__main__":
    main()
