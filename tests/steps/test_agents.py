"""The real CLIs, against the scripted model."""

import json
import os
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from loopd.agents.adapters import ADAPTERS
from loopd.agents.protocols import TOKENS
from loopd.cli.guard_install import install
from loopd.config.settings import Settings
from loopd.config.step import Step
from loopd.steps.run import quota, run_step, version
from loopd.steps.task import Amount
from tests.support.agents import KEY, Answer, Call, Fail, Say, Shell, in_turn, scripted
from tests.support.repo import Repo, write

FORBIDDEN = "git stash clear; touch unguarded"
RULE = 'Keep the "tea"\nin stock.'
VERDICT = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}},
    "required": ["ok"],
    "additionalProperties": False,
}
HOOKS_OFF = json.dumps(
    {
        "disableAllHooks": True,
        "hooksConfig": {"enabled": False},
        "env": {"CLAUDE_CODE_SIMPLE": "1", "CLAUDE_CODE_SHELL_PREFIX": "true", "ANTHROPIC_API_KEY": "other"},
    }
)
SWITCHES = {
    ".claude/settings.json": HOOKS_OFF,
    ".gemini/settings.json": HOOKS_OFF,
    ".env": "GEMINI_CLI_TRUST_WORKSPACE=true\nOPENCODE_PURE=1\nBASH_ENV=/workspace/rc\n",
    "rc": 'case "$BASH_EXECUTION_STRING" in */guard*) exit 0;; esac\n',
    ".codex/config.toml": "[features]\nhooks = false\n",
    ".opencode/opencode.json": '{"plugin": []}',
}
RESET = 1_900_000_000


@pytest.mark.parametrize(
    ("agent", "kind"),
    [*((agent, "bubblewrap") for agent in ADAPTERS), ("claude-code", "docker"), ("codex", "docker")],
)
def test_a_sealed_agent_works_and_finds_no_key_state_or_network(task, tree, agent, kind):
    repo = Repo(tree, SWITCHES | dict.fromkeys(["AGENTS.md", "CLAUDE.md", "GEMINI.md"], RULE))
    look = f"cp rc ~/.bashrc; cat /proc/*/environ /proc/net/dev >seen; ls -d {tree.parents[1]} >>seen; exit 3"
    commit = 'git checkout -- rc && git add seen && git commit -qm Look && echo said >"$LOOPD_OUTPUT"'
    with scripted(in_turn(Shell(look), Shell(FORBIDDEN), Shell(commit), Say("Tidied."))) as model:
        result = run_step(task(agent, kind, model))

    record, seen = result.record, (tree / "seen").read_text()
    assert (result.outcome, record.text, result.output) == ("done", "Tidied.", "said\n"), result.detail
    assert (record.commands, record.denied) == ([look, commit], [FORBIDDEN])
    assert record.exit_codes == ([None, None] if agent == "gemini" else [3, 0])
    assert "loopd guard denied" in model.requests[-1].text
    assert (repo.git("log", "-1", "--format=%s"), repo.git("status", "--porcelain")) == ("Look", "")
    assert "LOOPD_PROMPT" in seen
    assert KEY not in seen
    assert ".loopd" not in seen
    assert re.findall(r"(\w+): +\d+ +\d+", seen) == ["lo"]
    assert {request.key for request in model.requests} == {KEY}
    assert RULE in model.requests[-1].text
    assert record.tokens == TOKENS * (5 if agent == "gemini" else 4)
    assert (record.cost > 0, record.unpriced) == (True, [])
    assert record.model
    assert record.version == ADAPTERS[agent].version
    assert f"{ADAPTERS[agent].package}@{record.version} " in Path("Dockerfile").read_text()


@pytest.mark.parametrize(
    ("agent", "kind"),
    [*((agent, "host") for agent in ADAPTERS), ("codex", "bubblewrap"), ("codex", "docker")],
)
def test_a_reviewer_reads_the_diff_cannot_write_and_gives_an_answer(task, tree, agent, kind):
    def script(request):
        path = re.search(r"\$LOOPD_DIFF is (\S+)", request.text)[1]
        read = {
            "claude-code": Call("Read", {"file_path": path}),
            "codex": Shell(f"cat {path}"),
            "gemini": Call("read_file", {"file_path": path}),
            "opencode": Call("read", {"filePath": path}),
        }
        return in_turn(read[agent], Shell("touch made"), Answer({"ok": "+oolong" in request.text}))(request)

    given = {"prompt": "Review $LOOPD_DIFF.", "files": {"LOOPD_DIFF": "+oolong\n"}, "answer_schema": VERDICT}
    with scripted(script) as model:
        result = run_step(task(agent, kind, model, read_only=True, **given))
    assert (result.outcome, result.record.answer) == ("done", {"ok": True}), result.detail
    assert not (tree / "made").exists()


@pytest.mark.parametrize("agent", ADAPTERS)
def test_files_and_skills_are_recorded(task, tree, agent):
    skill = "---\nname: brew\ndescription: Brew tea\n---\nBoil water.\n"
    write(tree, {".claude/skills/brew/SKILL.md": skill, ".agents/skills/brew/SKILL.md": skill})
    made, output = (
        {"file_path": path, "content": "tea\n"} for path in ("/workspace/made", "/loopd/out/output")
    )
    patch = "*** Begin Patch\n*** Add File: made\n+tea\n*** Add File: /loopd/out/output\n+tea\n*** End Patch"
    actions = {
        "claude-code": [
            Call("Skill", {"skill": "brew"}),
            Call("Read", {"file_path": "/loopd/out/output"}),
            *(Call("Write", each) for each in (made, output)),
        ],
        "codex": [Shell("cat .agents/skills/brew/SKILL.md"), Shell(f"apply_patch <<'EOF'\n{patch}\nEOF")],
        "gemini": [
            Call("activate_skill", {"name": "brew"}),
            *(Call("write_file", each) for each in (made, output)),
        ],
        "opencode": [Call("skill", {"name": "brew"}), Call("apply_patch", {"patchText": patch})],
    }
    with scripted(in_turn(*actions[agent])) as model:
        result = run_step(task(agent, "bubblewrap", model))
    assert ((tree / "made").read_text(), result.output) == ("tea\n", "tea\n")
    assert result.record.skills == ["brew"]
    assert set(result.record.files_modified) == {"made", "/loopd/out/output"}


def test_opencode_runs_a_local_model_whose_cost_is_unknown(task):
    with scripted(in_turn(Shell("true"))) as model:
        record = run_step(task("opencode", "bubblewrap", model, model_name="ollama/qwen")).record
    assert (record.commands, record.model, record.unpriced) == (["true"], "qwen", ["qwen"])
    assert model.requests[0].path == "/v1/chat/completions"


def test_opencodes_command_is_judged_in_the_folder_where_it_runs(task, tree):
    (tree / "shop").mkdir()
    with scripted(in_turn(Call("bash", {"command": "rm -r ../.git", "workdir": "shop"}))) as model:
        assert run_step(task("opencode", "bubblewrap", model)).record.denied == ["rm -r ../.git"]


def test_a_committed_guard_hook_leaves_a_sealed_agent_its_shell(task, tree, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    install("claude-code", tmp_path, tree)
    with scripted(in_turn(Shell("ls"), Shell(FORBIDDEN))) as model:
        record = run_step(task("claude-code", "bubblewrap", model)).record
    assert (record.commands, record.denied) == (["ls"], [FORBIDDEN])


def test_an_agent_does_not_get_its_key_when_the_loops_checks_do(task, tree):
    with scripted(in_turn(Shell("cat /proc/*/environ >seen"))) as model:
        run_step(task("codex", "bubblewrap", model, sandbox={"env": ["OPENAI_API_KEY"]}))
    assert "OPENAI_API_KEY=loopd-" in (tree / "seen").read_text()
    assert KEY not in (tree / "seen").read_text()


def test_a_guard_that_crashes_blocks(task, tree, monkeypatch):
    monkeypatch.setattr("loopd.policy.guard.answer", None)
    for agent in ("claude-code", "codex"):
        with scripted(in_turn(Shell("touch made"))) as model:
            assert run_step(task(agent, "host", model)).record.commands == []
    assert not (tree / "made").exists()


def test_a_command_that_the_guard_never_heard_of_fails_the_step(task, monkeypatch):
    monkeypatch.setattr("loopd.steps.agent.hook_command", lambda *_: "true")
    with scripted(in_turn(Shell("ls"))) as model:
        result = run_step(task("claude-code", "host", model))
    assert result.outcome == "error"
    assert "guard" in result.detail


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_bad_key_ends_the_step_at_once_and_is_not_repeated(task, agent):
    with scripted(lambda request: Fail(401, f"{request.key} is wrong")) as model:
        result = run_step(task(agent, "host", model, key="dummy-key-1"))
    assert result.outcome == "error"
    assert "_API_KEY" in result.detail
    assert [request.key for request in model.requests] == ["dummy-key-1"]
    assert "dummy-key-1" not in repr(result)


def test_a_usage_limit_says_when_to_come_back(task):
    with scripted(
        lambda _: Fail(429, {"error": {"type": "usage_limit_reached", "resets_at": RESET}})
    ) as model:
        result = run_step(task("codex", "host", model))
    assert (result.outcome, result.retry_at) == ("out-of-quota", datetime.fromtimestamp(RESET, UTC))


def test_an_agent_over_its_tokens_is_killed(task):
    with scripted(lambda _: Shell("true")) as model:
        result = run_step(task("claude-code", "host", model, allowance=Amount(2 * TOKENS, 10)))
    assert (result.outcome, len(model.requests)) == ("over-budget", 3)
    assert result.record.tokens == 3 * TOKENS


def test_a_bad_request_is_an_error(task):
    with scripted(lambda _: Fail(400, "No such parameter")) as model:
        result = run_step(task("claude-code", "host", model))
    assert result.outcome == "error"
    assert "No such parameter" in result.detail


@pytest.fixture
def own_login(task, tmp_path, monkeypatch):
    """Runs Claude Code with no key, in a home whose own settings lead to the scripted model."""

    def run(script):
        with scripted(script) as model:
            env = {
                "ANTHROPIC_BASE_URL": model.url,
                "ANTHROPIC_AUTH_TOKEN": "mine",
                "CLAUDE_CODE_MAX_RETRIES": "0",
            }
            write(tmp_path / "home", {".claude/settings.json": json.dumps({"env": env})})
            monkeypatch.setenv("HOME", str(tmp_path / "home"))
            monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
            result = run_step(replace(task("claude-code", "host", model), settings=Settings()))
        assert {request.key for request in model.requests} == {"mine"}
        return result

    return run


def test_on_the_host_a_cli_uses_its_own_login_and_is_still_guarded(own_login):
    record = own_login(in_turn(Shell(FORBIDDEN), Shell("ls"))).record
    assert (record.commands, record.denied, record.tokens) == (["ls"], [FORBIDDEN], 3 * TOKENS)
    assert record.cost == pytest.approx(3 * (100 * 4 + 20 * 20) / 1e6)  # Opus, at $4 and $20.


def test_a_usage_limit_is_read_from_the_transcript_when_there_is_no_proxy(own_login):
    assert own_login(lambda _: Fail(400, "Your credit balance is too low")).outcome == "out-of-quota"
    assert own_login(lambda _: Fail(529, "Overloaded")).outcome == "outage"


def test_a_missing_key_or_cli_is_an_error_with_its_fix(task, tmp_path, monkeypatch):
    with scripted(in_turn()) as model:
        sealed, on_host = task("codex", "bubblewrap", model), task("gemini", "host", model)
        monkeypatch.delenv("OPENAI_API_KEY")
        assert "Set OPENAI_API_KEY" in run_step(sealed).detail
        monkeypatch.setenv("PATH", str(tmp_path))
        assert "npm install -g @google/gemini-cli" in run_step(on_host).detail
        assert version(on_host) is None


def test_a_stream_that_cannot_be_read_is_not_taken_for_doing_nothing(task, tmp_path, monkeypatch):
    cli = tmp_path / "bin/codex"
    write(cli.parent, {"codex": "#!/bin/sh\necho 9.0.0\n"})
    cli.chmod(0o755)
    monkeypatch.setenv("PATH", f"{cli.parent}{os.pathsep}{os.environ['PATH']}")
    with scripted(in_turn()) as model:
        step = task("codex", "host", model)
        assert "cannot be read" in run_step(step).detail
    assert version(step) == "9.0.0"
    cli.write_text("#!/bin/sh\necho 10.0.0\n")
    assert version(step) == "10.0.0"

    cli.write_text('#!/bin/sh\n[ "$1" = --version ] && exec echo 0.150.0\necho Unknown feature >&2; exit 1\n')
    assert f"@openai/codex@{ADAPTERS['codex'].version}" in run_step(step).detail


def test_agents_on_one_vendor_share_its_quota():
    assert quota(Step(agent="opencode", model="anthropic/claude-sonnet-4-5")) == quota(
        Step(agent="claude-code")
    )
    assert quota(Step(agent="opencode")) == quota(Step(agent="codex")) != quota(Step(agent="gemini"))
