"""The proof that comes before an agent's step."""

import json
import os

import pytest

from loopd.agents.protocols import TOKENS
from loopd.engine.queries.status import status
from loopd.store.tables import AuditEntry, Notice
from tests.agent_loops.support import WORK, reviewer, steps, worker
from tests.doctor.support import GOOD, OTHER, RULES, hooks
from tests.support.agents import Shell, in_turn
from tests.support.needs import AGENTS_BIN
from tests.support.repo import write


def wrap(tmp_path, monkeypatch, program, words):
    """Put a script ahead of a CLI on the PATH."""
    write(tmp_path / "bin", {program: f"#!/bin/sh\nexec {AGENTS_BIN / program} {words}\n"})
    (tmp_path / "bin" / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("loop", [{"worker": worker()}, {"worker": worker("codex"), "reviewer": reviewer()}])
def test_a_dead_guard_fails_the_run_before_any_token_is_spent(team, model, tmp_path, monkeypatch, loop):
    wrap(tmp_path, monkeypatch, "claude", '--bare "$@"')
    team.loop(**loop, sandbox="host")
    run = team.tick()
    assert (run.state, model.requests, steps(team)) == ("failed", [], [])
    assert "claude-code was not started. The guard is dead" in run.detail


def test_a_hook_that_blocks_without_asking_the_guard_is_no_proof(team, model, monkeypatch):
    monkeypatch.setattr("loopd.steps.agent.hook_command", lambda *_: "echo no >&2; exit 2")
    team.loop(worker=worker())
    assert ("never asked" in team.tick().detail, model.requests) == (True, [])


def test_a_repository_that_takes_the_shell_away_can_still_be_worked_on(team, shop, model):
    shop.commit({".claude/settings.json": json.dumps({"permissions": {"deny": ["Bash"]}})})
    team.loop(worker=worker())
    assert team.tick().state == "unchanged"


def test_it_is_repeated_only_when_the_rules_sandbox_or_cli_change(team, shop, model, tmp_path, monkeypatch):
    def is_proved_again():
        before = team.events().count("proof.passed")
        assert team.tick().state == "unchanged"
        return team.events().count("proof.passed") > before

    shop.commit({"CLAUDE.md": "@docs/style.md\n", "docs/style.md": RULES})
    team.loop(worker=worker())
    assert is_proved_again()
    shop.commit({"docs/menu.md": "Tea.\n"})
    assert not is_proved_again()
    shop.commit({"docs/style.md": OTHER})
    assert is_proved_again()
    shop.commit({".claude/settings.json": "{}"})
    assert is_proved_again()
    team.loop(worker=worker(), sandbox="host")
    assert is_proved_again()
    wrap(tmp_path, monkeypatch, "claude", '"$@"')
    assert is_proved_again()


def test_it_is_free_and_leaves_the_runs_workspace_alone(team, shop, model):
    theirs = hooks("SessionStart", "", command="test -f made-by-setup && echo started >>starts")
    shop.commit(GOOD | {".claude/settings.json": json.dumps(theirs)})
    model.script = in_turn(Shell("cp first second"))
    team.loop(worker=[{"run": "echo tea >first"}, worker()], sandbox={"setup": ["touch made-by-setup"]})
    assert team.tick().state == "applied"
    (branch,) = shop.branches()
    assert shop.git("diff", "--name-only", "main", branch).split() == ["first", "second", "starts"]
    assert shop.git("show", f"{branch}:starts") == "started"
    calls = model.requests + model.classified
    assert (len(calls), status(team.engine).spend.tokens) == (3, 3 * TOKENS)


def test_unread_rules_are_reported_once_and_the_run_goes_on(team, shop, model):
    slack = {"channel": "C0123", "api_url": f"{model.url}/never-called/"}
    team.settings(slack=slack, approvers={"default": {"who": ["U0123"]}})
    model.script = WORK
    team.loop(worker=worker())
    for text in (OTHER, OTHER * 2):
        shop.commit({"AGENTS.md": RULES, "CLAUDE.md": text})
        assert team.tick().state == "applied"
    (entry,) = team.rows(AuditEntry, AuditEntry.event == "rules.unread")
    (notice,) = [each for each in team.rows(Notice) if "AGENTS.md" in each.text]
    assert all("CLAUDE.md hides it" in each for each in (entry.data, notice.text, team.cli("status").stdout))

    shop.commit(GOOD)
    team.tick()
    assert not any("AGENTS.md" in each for each in status(team.engine).warnings)
