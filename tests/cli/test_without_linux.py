"""macOS is imitated: the platform's name, and the calls that it lacks."""

import os
import resource
from types import SimpleNamespace

import pytest

from loopd import holder
from loopd.sandbox import machine
from tests.support.cli import loopd
from tests.support.repo import write
from tests.support.team import PAYMENTS


@pytest.fixture
def on_macos(team, monkeypatch):
    """With an approval that was asked for on Linux."""
    team.loop(worker=PAYMENTS)
    team.tick()
    for module in (machine, holder):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="darwin"))
    for module, name in ((os, "pipe2"), (os, "waitid"), (resource, "prlimit"), (holder, "_started")):
        monkeypatch.delattr(module, name)


def test_what_needs_linux_says_so(team, on_macos):
    for command in (["serve"], ["demo"], ["run", "job"]):
        done = team.cli(*command)
        assert (done.returncode, "Linux only" in done.stderr) == (2, True), command
    assert "Linux only" in team.cli("doctor").stdout
    assert "Linux only" in team.cli("approve", team.pending()[0].id).stderr
    assert not team.pending()


def test_the_rest_works(team, shop, tmp_path, on_macos):
    for command in ("validate", "status", "runs", "findings", "approvals", "pause", "resume"):
        assert team.cli(command).returncode == 0, command
    assert loopd("-C", tmp_path / "new", "init").returncode == 0
    assert "sandbox: host" not in (tmp_path / "new/loopd.yaml").read_text()
    assert loopd("check", cwd=shop.path).returncode == 0
    hook = '{"tool_name": "Bash", "tool_input": {"command": "git push --force origin main"}}'
    assert "force" in team.cli("guard", stdin=hook).stderr


def test_doctor_still_reads_the_rules_of_an_agent_that_it_cannot_run(shop, tmp_path, on_macos):
    write(shop.path, {"CLAUDE.md": "@missing.md\n"})
    write(tmp_path, {"bin/claude": "#!/bin/sh\n"})
    (tmp_path / "bin/claude").chmod(0o755)
    done = loopd("doctor", cwd=shop.path, env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"})
    assert "missing.md" in done.stdout
    assert "Linux only" in done.stdout
