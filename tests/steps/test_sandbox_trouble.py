"""Trouble that passes is Unavailable. What waiting cannot cure is a plain LoopdError."""

import errno
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

from loopd.config.step import Sandbox
from loopd.errors import LoopdError, Unavailable
from loopd.sandbox import docker, docker_engine, kinds
from loopd.sandbox.host import run_on_host
from loopd.steps.folders import step_folders
from loopd.steps.program import run_program
from loopd.steps.run import run_step
from tests.support.agents import Say, Shell, in_turn, scripted
from tests.support.needs import DOCKER_HOST
from tests.support.team import eventually


def run(task):
    kinds.require(task.sandbox)
    with step_folders(task) as folders:
        return run_program(task, folders, ["/bin/sh", "-c", task.step.label], {})


def refusal(**sandbox):
    with pytest.raises(LoopdError) as raised:
        kinds.require(Sandbox(**sandbox))
    return raised.value


def failing(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


@contextmanager
def relay(path):
    """A way to the tests' engine that can be cut, which leaves containers running as live-restore does."""
    engine = DOCKER_HOST.removeprefix("unix://")
    command = ["socat", f"UNIX-LISTEN:{path},fork,unlink-early", f"UNIX:{engine}"]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            eventually(path.exists)
            yield
        finally:
            os.killpg(process.pid, 9)
            path.unlink()


def containers_on(tree):
    with docker_engine.connected() as client:
        found = client.api.containers(all=True, filters={"label": docker.LABEL})
    return [each["Id"] for each in found if str(tree) in str(each["Mounts"])]


def test_an_engine_that_is_gone_closed_or_silent_is_waited_for(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    monkeypatch.setattr(docker_engine, "TIMEOUT", 0.05)
    assert type(refusal(kind="docker")) is Unavailable
    with socket.socket(socket.AF_UNIX) as engine:
        engine.bind(f"{tmp_path}/s")
        assert type(refusal(kind="docker")) is Unavailable
        engine.listen()
        assert type(refusal(kind="docker")) is Unavailable


def test_what_needs_a_person_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    errors = [refusal(kind="bubblewrap"), refusal(kind="host", env=["NOT_SET"])]
    monkeypatch.setenv("DOCKER_HOST", "nonsense://")
    errors.append(refusal(kind="docker"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    # Root may open any socket.
    monkeypatch.setattr(socket.socket, "connect", failing(errno.EACCES))
    errors.append(refusal(kind="docker"))
    assert [type(each) for each in errors] == [LoopdError] * 4
    assert "docker group" in str(errors[-1])


def test_a_full_disk_is_waited_for(task, tree, monkeypatch):
    monkeypatch.setattr(Path, "write_text", failing(errno.ENOSPC))
    with pytest.raises(Unavailable, match="No space left"):
        run(task("true"))
    with pytest.raises(Unavailable, match="No space left"):
        run_on_host("true", tree, {}, 10)


def test_a_step_needs_no_pidfd(task, monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    finished = run(task("setsid sleep 300 & echo done; exit 3"))
    assert (finished.stdout, finished.exit_code) == (b"done\n", 3)


@pytest.mark.slow
def test_a_missing_image_is_not_waited_for_and_a_steps_own_death_is_its_own(task):
    assert run(task("kill -TERM $$", "docker")).exit_code == 143
    assert type(refusal(kind="docker", image="no-such")) is LoopdError


@pytest.mark.slow
def test_a_step_that_the_engine_stops_has_no_result_though_it_exits_0(task, tree):
    step = task("trap 'exit 0' TERM; touch up; sleep 300 & wait", "docker")
    with ThreadPoolExecutor() as pool, docker_engine.connected() as client:
        running = pool.submit(run, step)
        eventually((tree / "up").exists)
        client.api.stop(*containers_on(tree))
        assert type(running.exception()) is Unavailable


@pytest.mark.slow
def test_after_an_outage_in_a_step_the_next_runs_and_the_old_container_is_gone(
    task, tree, tmp_path, monkeypatch
):
    first = task("touch up; sleep 300", "docker")
    second = task("echo back", "docker")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    with ThreadPoolExecutor() as pool:
        with relay(tmp_path / "s"):
            running = pool.submit(run, first)
            eventually((tree / "up").exists)
        assert type(running.exception()) is Unavailable
    with relay(tmp_path / "s"):
        assert run(second).stdout == b"back\n"
        assert not containers_on(tree)


def test_claude_code_works_as_the_root_that_a_rootless_engine_makes_it(task, tree, monkeypatch):
    monkeypatch.setattr(docker, "_user", lambda *_: nullcontext((0, 0)))
    with scripted(in_turn(Shell("id -u > made"), Say("Done."))) as model:
        result = run_step(task("claude-code", "docker", model))
    assert result.outcome == "done", result.detail
    assert (tree / "made").read_text() == "0\n"
