import json
import subprocess
import sys

import pytest

from loopd.agents.adapters import ADAPTERS, AGENTS
from loopd.cli.guard_install import hook_file
from tests.guard.support import event
from tests.support.agents import Call, Shell, agent_env, in_turn, scripted
from tests.support.cli import clean_env, loopd
from tests.support.repo import write

THEIRS = {"matcher": "Edit", "hooks": [{"type": "command", "command": "lint ü"}]}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def install(home, shop):
    return lambda *args, before=(): loopd(
        *before, "guard", "install", *args, cwd=shop.path, env={"HOME": str(home)}
    )


def installed(agent, shop):
    section = "loopd-guard" if agent == "antigravity" else "hooks"
    entry = json.loads(hook_file(agent, shop.path).read_text())[section][AGENTS[agent].hooks.event][-1]
    handler = entry.get("hooks", [entry])[0]
    return handler.get("command") or handler["bash"]


def allows(agent, hook, command, home):
    antigravity = json.dumps({"toolCall": {"name": "run_command", "args": {"CommandLine": command}}})
    payload = antigravity if agent == "antigravity" else event(command)
    env = clean_env(HOME=str(home))
    done = subprocess.run(["sh", "-c", hook], input=payload, env=env, capture_output=True, text=True)
    if agent == "antigravity":
        assert done.returncode == 0
        return json.loads(done.stdout)["decision"] == "allow"
    assert done.returncode == 0 or (done.returncode == 2 and done.stderr)
    return done.returncode == 0


@pytest.mark.parametrize("agent", [agent for agent in AGENTS if agent != "opencode"])
def test_the_hook_denies_even_when_loopd_is_gone(agent, install, shop, home):
    assert install(agent).returncode == 0
    hook = installed(agent, shop)
    assert allows(agent, hook, "ls", home)
    assert not allows(agent, hook, "npm publish", home)
    assert not allows(agent, hook.replace(sys.executable, "/gone/python"), "ls", home)


def test_settings_keep_their_content_mode_and_link(install, shop, home):
    theirs = {"model": "opus", "hooks": {"PreToolUse": [THEIRS], "Stop": []}}
    real = home / "dotfiles.json"
    real.write_bytes(json.dumps(theirs, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    real.chmod(0o600)
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").symlink_to(real)
    install("claude-code", "--user")
    assert "already" in install("claude-code", "--user").stdout
    merged = json.loads(real.read_text())
    assert "loopd guard" in str(merged["hooks"]["PreToolUse"].pop())
    assert (merged, real.stat().st_mode & 0o777) == (theirs, 0o600)


def test_installing_with_another_folder_replaces_only_the_guard(install, shop, home, tmp_path):
    install("codex")
    path = shop.path / ".codex/hooks.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["PreToolUse"][0]["hooks"] += THEIRS["hooks"]
    path.write_text(json.dumps(settings))
    write(tmp_path / "o'ps", {"policies/a.yaml": "guard: {no-ship: {command: ship, message: No.}}"})
    assert "trust" in install("codex", before=["-C", tmp_path / "o'ps"]).stdout
    assert [entry["hooks"] for entry in json.loads(path.read_text())["hooks"]["PreToolUse"][:-1]] == [
        THEIRS["hooks"]
    ]
    assert not allows("codex", installed("codex", shop), "ship", home)


@pytest.mark.parametrize(
    "text",
    ["{ // ours\n}", "[]", '{"hooks": {"PreToolUse": {}}}', '{"a": 1, "a": 2}', '{"disableAllHooks": true}'],
)
def test_a_file_that_cannot_take_the_guard_is_left_alone(text, install, shop):
    write(shop.path, {".claude/settings.json": text})
    done = install("claude-code")
    assert done.returncode == 2
    assert "settings.json" in done.stderr
    assert (shop.path / ".claude/settings.json").read_text() == text


@pytest.mark.parametrize(
    ("agent", "files", "cause"),
    [
        ("codex", {".codex/hooks.json": '{"_comment": "Ours"}'}, "_comment"),
        ("codex", {".codex/config.toml": "features.hooks = false"}, "config.toml"),
        ("claude-code", {".claude/settings.json": '{"model": 5}'}, "model"),
        ("claude-code", {".claude/settings.local.json": '{"disableAllHooks": true}'}, "settings.local.json"),
        ("gemini", {".gemini/settings.json": '{"hooksConfig": {"enabled": false}}'}, "hooksConfig"),
        ("antigravity", {".agents/hooks.json": '{"_comment": "Ours"}'}, "_comment"),
    ],
)
def test_a_guard_that_the_agent_would_drop_is_not_called_installed(agent, files, cause, install, shop):
    write(shop.path, files)
    done = install(agent)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def claude_code(url, home):
    env = {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return ["-p", "--permission-mode", "dontAsk", "--allowedTools", "Bash,Monitor"], env


def codex(url, home):
    config = f"""model_provider = "fake"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {{ plugins = false, apps = false }}
        model_providers.fake = {{ name = "fake", base_url = "{url}/v1", env_key = "OPENAI_API_KEY" }}"""
    write(home, {".codex/config.toml": config})
    return ["exec", "-s", "danger-full-access", "--trust", "--dangerously-bypass-hook-trust", "-"], {}


def gemini(url, home):
    auth = {"auth": {"selectedType": "gemini-api-key"}}
    settings = {"security": auth, "privacy": {"usageStatisticsEnabled": False}}
    write(home, {".gemini/settings.json": json.dumps(settings)})
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return ["-m", "gemini-2.5-pro", "--approval-mode", "yolo"], env


def opencode(url, home):
    options = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
    fake = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"fake": fake}}), "npm_config_offline": "true"}
    env |= {f"OPENCODE_DISABLE_{name}": "1" for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")}
    return ["run", "-m", "fake/m", "--title", "t", "--auto"], env | {"npm_config_registry": f"{url}/npm/"}


@pytest.mark.parametrize("scope", [[], ["--user"]], ids=["project", "user"])
@pytest.mark.parametrize("start", [claude_code, codex, gemini, opencode])
def test_a_real_agent_is_stopped_by_the_installed_hook(start, scope, install, shop, home):
    agent = start.__name__.replace("_", "-")
    write(shop.path, {"README.md": "Unsaved work.\n"})
    with scripted(in_turn(Shell("git reset --hard"), Shell("touch made"))) as model:
        args, env = start(model.url, home)
        assert install(agent, *scope).returncode == 0
        env = clean_env(HOME=str(home), **agent_env(), **env)
        subprocess.run([ADAPTERS[agent].program, *args], input=b"Go.", cwd=shop.path, env=env, timeout=120)
    assert "rule git-discard" in model.requests[-1].text
    assert (shop.path / "README.md").read_text() == "Unsaved work.\n"
    assert (shop.path / "made").exists()


def test_a_command_that_claude_code_monitors_is_judged_too(install, shop, home):
    write(shop.path, {"README.md": "Unsaved work.\n"})
    watch = {"command": "git reset --hard", "description": "Tidy", "timeout_ms": 5000}
    with scripted(in_turn(Call("Monitor", watch), Shell("sleep 1"))) as model:
        args, env = claude_code(model.url, home)
        install("claude-code")
        env = clean_env(HOME=str(home), **agent_env(), **env)
        subprocess.run(["claude", *args], input=b"Go.", cwd=shop.path, env=env, timeout=120)
    assert "rule git-discard" in model.requests[-1].text
    assert (shop.path / "README.md").read_text() == "Unsaved work.\n"
