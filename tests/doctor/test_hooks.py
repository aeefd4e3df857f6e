"""Hook files, with no CLI."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.agents.adapters import AGENTS
from loopd.cli.guard_install import hook_file, install
from loopd.doctor.examine import read
from loopd.doctor.files import Files
from tests.doctor.support import hooks, problems
from tests.support.needs import need

GEMINI = {"event": "BeforeTool", "matcher": "run_shell_command"}
ANTIGRAVITY = {"section": "guard", "matcher": "run_command"}
FILES = {agent: str(hook_file(agent, Path())) for agent in AGENTS}
JSON_AGENTS = [agent for agent in FILES if agent != "opencode"]


def with_bom(settings):
    return json.dumps(settings).encode("utf-8-sig")


@pytest.mark.parametrize(
    ("agent", "content", "says"),
    [
        *((agent, '{"hooks": {},}', "not valid JSON") for agent in JSON_AGENTS),
        ("claude-code", "// Ours\n{}", "line 1"),
        ("claude-code", "[" * 100_000, "nested too deeply"),
        ("claude-code", hooks(timeout="30"), "without quotes"),
        ("claude-code", hooks() | {"model": 5}, "model has a value of the wrong type"),
        ("claude-code", hooks() | {"disableAllHooks": True}, "disableAllHooks is true"),
        ("claude-code", hooks()["hooks"], 'under "hooks"'),
        ("claude-code", {"hooks": {"PreToolUse": [{"command": "guard"}]}}, "no list of handlers"),
        ("claude-code", hooks(event="preToolUse"), "calls it PreToolUse"),
        ("claude-code", hooks(command='"$CLAUDE_PROJECT_DIR"/.claude/gone.sh'), "runs .claude/gone.sh"),
        ("codex", hooks() | {"_comment": "Ours"}, "_comment is not a key"),
        ("codex", hooks(timeout=1.5), "whole number"),
        ("codex", with_bom(hooks()), "byte order mark"),
        ("gemini", hooks(**GEMINI, timeout=30), "milliseconds"),
        ("gemini", hooks(), "calls it BeforeTool"),
        ("gemini", hooks("BeforeTool"), "Match run_shell_command"),
        ("gemini", hooks(**GEMINI) | {"hooksConfig": {"enabled": False}}, "hooksConfig.enabled"),
        ("antigravity", hooks(**ANTIGRAVITY) | {"_comment": "Ours"}, "_comment is taken for a set of hooks"),
        ("antigravity", with_bom(hooks(**ANTIGRAVITY)), "byte order mark"),
        ("antigravity", hooks(**ANTIGRAVITY, timeout=2.5), "whole number"),
        ("cursor", {"hooks": {"beforeShellExecution": [{"command": "guard"}]}}, '"version": 1'),
        ("copilot", {"version": 1, "hooks": {"preToolUse": [{"type": "command"}]}}, "has no command"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_hook_that_will_not_run_is_named_with_its_fix(tmp_path, agent, content, says):
    (problem,) = problems(tmp_path, {FILES[agent]: content}, agent)
    assert (problem.agent, problem.file) == (agent, FILES[agent])
    assert says in problem.message


@pytest.mark.parametrize(
    ("agent", "content"),
    [
        ("claude-code", with_bom(hooks() | {"_comment": "Ours"})),
        ("claude-code", hooks(command="python3 tools/guard.py --strict", _comment="Ours")),
        ("codex", {"description": "Ours", "hooks": hooks()["hooks"] | {"_comment": "Ours"}}),
        ("gemini", "// Ours\n" + json.dumps(hooks(**GEMINI, command="curl http://localhost/*"))),
        ("antigravity", {"guard": {"enabled": True, "Stop": [{"type": "command", "command": "lint"}]}}),
    ],
)
def test_what_an_agent_tolerates_is_no_problem(tmp_path, agent, content):
    assert problems(tmp_path, {FILES[agent]: content, "tools/guard.py": ""}, agent) == []


@pytest.mark.parametrize("agent", FILES)
def test_what_the_installer_writes_is_examined_and_passes(tmp_path, agent):
    install(agent, tmp_path, tmp_path)
    report = read(Files(tmp_path), [])
    assert (report.examined, report.problems) == ({agent: [FILES[agent]]}, [])


def test_hooks_in_the_wrong_file_are_named(tmp_path):
    (problem,) = problems(tmp_path, {".claude/hooks.json": hooks()})
    assert "Move them to .claude/settings.json" in problem.message


def test_a_plugin_is_parsed_and_never_run(tmp_path):
    need(shutil.which("node"), "Node")
    sound = f'import fs from "node:fs"\nfs.writeFileSync("{tmp_path}/ran", "")\n'
    (problem,) = problems(tmp_path, {".opencode/plugins/a.js": sound, ".opencode/plugins/b.js": sound + "({"})
    assert (problem.file, "SyntaxError" in problem.message) == (".opencode/plugins/b.js", True)
    assert not (tmp_path / "ran").exists()


KEYS = st.sampled_from(["hooks", "PreToolUse", "matcher", "command", "timeout", "cwd", "context", "fileName"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["", "\0", "\ud800", "a/b.sh", "/"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(value=VALUES, key=KEYS)
def test_no_json_upsets_it(tmp_path, value, key):
    paths = [FILES[agent] for agent in JSON_AGENTS]
    for settings in (value, {"hooks": {"PreToolUse": [{"hooks": [{"command": "a/b.sh", key: value}]}]}}):
        found = problems(tmp_path, dict.fromkeys(paths, json.dumps(settings)))
        assert {each.file for each in found} <= set(paths)


def test_codex_hooks_that_its_settings_switch_off_are_a_problem(tmp_path):
    files = {".codex/hooks.json": hooks(), ".codex/config.toml": "[features]\nhooks = false\n"}
    (problem,) = problems(tmp_path, files, "codex")
    assert "features.hooks" in problem.message
