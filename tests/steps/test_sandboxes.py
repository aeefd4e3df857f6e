import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import psutil
import pytest

from loopd import holder
from loopd.sandbox.scratch import new_scratch
from loopd.sandbox.sweep import sweep
from loopd.steps.run import run_setup, run_step
from tests.support.repo import write

sealed = pytest.mark.parametrize("kind", ["bubblewrap", "docker"])


@pytest.fixture
def site(tmp_path):
    write(tmp_path / "site", {"page": "hello", "large": b"x" * 5_000_000})
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as server:
        Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@sealed
def test_a_step_is_not_root_and_sees_no_host_state(task, tree, kind):
    script = f"""
        pwd; id -un; grep CapEff /proc/self/status | cut -f2
        test -e {tree.parents[2]} && echo found the folder
        touch /usr/x 2>/dev/null && echo wrote the system
        touch "$LOOPD_PROMPT" 2>/dev/null && echo wrote the prompt
        cat /etc/shadow 2>/dev/null
    """
    assert run_step(task(script, kind)).stdout.split() == ["/workspace", "loopd", "0" * 16]


@sealed
def test_a_step_has_no_network(task, site, kind):
    result = run_step(task(f"grep -o '[a-z0-9]*:' /proc/net/dev; curl -s http://{site}/page", kind))
    assert (result.stdout, result.exit_code) == ("lo:\n", 7)


@sealed
def test_only_listed_hosts_are_reached(task, site, kind):
    other = site.replace("127.0.0.1", "localhost")
    script = f"""
        get() {{ curl -sS --fail --noproxy '' "$@"; }}
        get http://{site}/page; get --proxytunnel http://{site}/page
        get --proxytunnel http://{site}/large | wc -c
        get http://{other}/page; get --proxytunnel http://{other}/page
    """
    result = run_step(task(script, kind, sandbox={"network": [site]}))
    assert result.stdout == "hellohello5000000\n"
    assert result.stderr.count("403") == 2


def test_setup_has_the_network(task, site):
    assert run_setup(task(f"curl -s http://{site}/page", "bubblewrap")).stdout == "hello"


@sealed
def test_a_step_over_its_memory_is_killed(task, kind):
    hog = "python3 -c \"import time; held = b'x' * (300 << 20); time.sleep(100)\""
    result = run_step(task(hog, kind, sandbox={"memory": "100m"}))
    assert result.outcome == "error"
    assert "sandbox.memory" in result.detail


def test_tools_on_the_path_work_and_what_lies_beside_them_stays_hidden(task, tree, tmp_path, monkeypatch):
    home, folder = tmp_path / "home", tree.parents[2]
    tool = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/word"\n'
    private = [".cargo/credentials.toml", ".local/share/keyring", "lib/notes", ".ssh/id"]
    write(home, dict.fromkeys(private, "private") | {"bin/x": "", ".cargo/bin/x": "", ".local/bin/x": ""})
    write(folder, {"loopd.yaml": "private", ".loopd/state": "private"})
    for root, name in ((home / ".local/share/tools/one", "one"), (folder / ".venv", "two")):
        write(root, {f"bin/{name}": tool, "lib/word": name})
        (root / "bin" / name).chmod(0o755)
    (home / ".local/bin/one").symlink_to(home / ".local/share/tools/one/bin/one")
    path = [
        tmp_path,
        home,
        home / "bin",
        home / ".cargo/bin",
        home / ".local/bin",
        folder,
        folder / ".venv/bin",
    ]
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, path), os.environ["PATH"]]))
    result = run_step(task(f"one; two; grep -rl private {tmp_path}; touch {home}/bin/x", "bubblewrap"))
    assert result.stdout == "onetwo"
    assert "Read-only" in result.stderr


@pytest.mark.slow
def test_a_missing_sandbox_is_an_error_and_never_the_host(task, tree, tmp_path, monkeypatch):
    tasks = {kind: task("echo >ran", kind) for kind in ("bubblewrap", "docker")}
    assert "docker build" in run_step(task("echo >ran", "docker", sandbox={"image": "no-such"})).detail
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    assert "apt install bubblewrap" in run_step(tasks["bubblewrap"]).detail
    assert "Docker failed" in run_step(tasks["docker"]).detail
    assert not (tree / "ran").exists()


def test_a_holder_is_dead_only_when_that_is_sure():
    script = "from loopd import holder; print(holder.me(), flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, text=True) as other:
        name = other.stdout.readline().strip()
        assert not holder.is_dead(name)
        other.kill()
        os.waitid(os.P_PID, other.pid, os.WEXITED | os.WNOWAIT)
        assert holder.is_dead(name)
    assert holder.is_dead(name)
    host, pid, _, space = holder.me().rsplit(":", 3)
    assert holder.is_dead(f"{host}:{pid}:1:{space}")
    assert not any(map(holder.is_dead, [holder.me(), f"other-{name}", f"{name}0", "", "a:b:c:d"]))


@pytest.mark.parametrize("kind", ["host", "bubblewrap", "docker"])
def test_a_sweep_clears_up_after_a_killed_loopd_and_not_before(task, tree, tmp_path, monkeypatch, kind):
    temp = tmp_path / "temp"
    temp.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    waiting = task(f"setsid sh -c 'touch up; sleep 300; : {temp}'", kind)
    given = pickle.dumps({name: value for name, value in vars(waiting).items() if name != "stop"})
    script = (
        "import pickle, sys; from loopd.steps.run import *; run_step(Task(**pickle.load(sys.stdin.buffer)))"
    )

    def lives():
        return any(f": {temp}" in " ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))

    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=-1, env=os.environ | {"TMPDIR": str(temp)}
    ) as loopd:
        loopd.stdin.write(given)
        loopd.stdin.close()
        while not (tree / "up").exists():
            assert loopd.poll() is None
            time.sleep(0.02)
        sweep()
        assert lives()
        loopd.kill()
    sweep()
    assert not lives()
    assert not list(temp.iterdir())


def test_a_sweep_removes_the_folders_of_an_earlier_boot(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with new_scratch() as old, new_scratch() as current:
        old.boot.write_text("another")
        sweep()
        assert list(tmp_path.iterdir()) == [current.path]
