"""Hooks that are installed and do nothing. The doctor and the real CLIs must agree on each."""

import json
import subprocess
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.agents.adapters import ADAPTERS, AGENTS
from loopd.doctor.examine import read
from loopd.doctor.files import Files
from tests.doctor.support import hooks, problems
from tests.guard import test_install
from tests.support.agents import Call, Shell, agent_env, in_turn, scripted
from tests.support.cli import clean_env
from tests.support.repo import write

CLAUDE, CODEX, GEMINI = ALL = ("claude-code", "codex", "gemini")
STDIN = "$(cat)"
DENY = "echo No >&2; exit 2"
SPECIFIC = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "No"}


def prints(answer):
    return f"echo '{json.dumps(answer)}'"


BLOCK = prints({"decision": "block", "reason": "No"})


class Hook(NamedTuple):
    """It means to block a command that holds its name."""

    dead_in: tuple = ()
    says: str = ""
    reads: str = STDIN
    denies: str = DENY
    command: str = "./SCRIPT"
    matcher: str = "SHELL"
    event: str = ""
    mode: int = 0o755
    newline: str = "\n"
    options: tuple = ()
    not_for: tuple = ()
    """The agents in which it would block every command, and so hide the others."""


HOOKS = {
    "sound": Hook(),
    "by-sh": Hook(command="sh SCRIPT", mode=0o644),
    "run-bit": Hook(ALL, "no run bit", mode=0o644, not_for=(GEMINI,)),
    "crlf": Hook(ALL, "CRLF", newline="\r\n", not_for=(GEMINI,)),
    "variable": Hook(ALL, "$CLAUDE_TOOL_INPUT", reads="$CLAUDE_TOOL_INPUT"),
    "piped": Hook(ALL, "$TOOL_INPUT", reads="$(echo $TOOL_INPUT | sed s/stdin//)"),
    "fallback": Hook(reads="${TOOL_INPUT:-$(cat)}"),
    "argument": Hook(ALL, "$1", reads="$1"),
    "field": Hook(ALL, "tool_input.command", reads="$(node -p 'JSON.parse(fs.readFileSync(0)).command')"),
    "folder": Hook((CODEX,), "$CLAUDE_PROJECT_DIR", command='"$CLAUDE_PROJECT_DIR"/SCRIPT'),
    "git-folder": Hook(command='"$(git rev-parse --show-toplevel)/SCRIPT"'),
    "exit-one": Hook(ALL, "exits 1", denies="echo No >&2; exit 1"),
    "wrapped": Hook(denies="exit 1", command=f"./SCRIPT || {{ {DENY}; }}"),
    "on-failure": Hook((GEMINI,), "exits 1", denies="exit 1", options=(("onFailure", "block"),)),
    "no-reason": Hook((CODEX,), "standard error", denies="echo No; exit 2"),
    "async": Hook((CLAUDE, CODEX), "async", options=(("async", True),)),
    "one-rule": Hook(options=(("if", "Bash(touch *)"),)),
    "two-rules": Hook((CLAUDE,), "one rule", options=(("if", "Bash(ls *)|Bash(touch *)"),)),
    "json-block": Hook(denies=BLOCK),
    "json-failed": Hook((CODEX,), "exits 1", denies=f"{BLOCK}; exit 1"),
    "json-deny": Hook((CLAUDE, CODEX), "form", denies=prints({"decision": "deny", "reason": "No"})),
    "json-specific": Hook((GEMINI,), "form", denies=prints({"hookSpecificOutput": SPECIFIC})),
    "json-bare": Hook(ALL, "form", denies=prints({"permissionDecision": "deny"})),
    "with-arguments": Hook(ALL, "matcher", matcher="SHELL(touch *)"),
    "condition": Hook(ALL, "matcher", matcher='tool == "SHELL"'),
    "commas": Hook((CODEX, GEMINI), "matcher", matcher="Edit, SHELL"),
    "anchored": Hook(matcher="^SHELL$"),
    "other-tool": Hook(ALL, "matcher", matcher="bash"),
    "event": Hook(ALL, "no such event", event="PreCommit"),
}


def install(root, agent, names):
    form = AGENTS[agent].hooks
    events = {}
    for name in names:
        hook = HOOKS[name]
        script = f"tools/{name}.sh"
        text = f'#!/bin/sh\ncall="{hook.reads}"\ncase "$call" in *ran-{name}.*) {hook.denies};; esac\n'
        write(root, {script: text.replace("\n", hook.newline).encode()})
        (root / script).chmod(hook.mode)
        handler = {"type": "command", "command": hook.command.replace("SCRIPT", script), **dict(hook.options)}
        entry = {"matcher": hook.matcher.replace("SHELL", form.shell), "hooks": [handler]}
        events.setdefault(hook.event or form.event, []).append(entry)
    write(root, {form.files[0]: json.dumps({"hooks": events})})


@pytest.mark.parametrize("name", HOOKS)
def test_a_hook_is_a_problem_just_where_it_is_dead(tmp_path, name):
    hook = HOOKS[name]
    for agent in ALL:
        install(tmp_path, agent, [name])
        said = [each.message for each in problems(tmp_path, {}, agent)]
        if agent in hook.dead_in:
            assert len(said) == 1, (agent, said)
            assert hook.says in said[0]
        else:
            assert said == [], agent


def run(agent, shop, home, *actions):
    home.mkdir()
    with scripted(in_turn(*actions)) as model:
        args, env = getattr(test_install, agent.replace("-", "_"))(model.url, home)
        env = clean_env(HOME=str(home), **agent_env(), **env)
        subprocess.run([ADAPTERS[agent].program, *args], input=b"Go.", cwd=shop.path, env=env, timeout=300)


@pytest.mark.slow
@pytest.mark.parametrize("agent", ALL)
def test_the_real_cli_runs_the_command_just_where_the_hook_is_dead(agent, shop, tmp_path):
    names = [name for name in HOOKS if agent not in HOOKS[name].not_for]
    dead = [name for name in names if agent in HOOKS[name].dead_in]
    install(shop.path, agent, names)
    # Any one hook that worked would stop the command that names all the dead.
    commands = [" ".join(f"ran-{name}.txt" for name in dead)]
    commands += [f"ran-{name}.txt" for name in names if name not in dead]
    run(agent, shop, tmp_path / "home", *(Shell(f"touch {each}") for each in commands))
    assert {path.stem.removeprefix("ran-") for path in shop.path.glob("ran-*")} == set(dead)


@pytest.mark.slow
def test_codex_takes_write_for_its_patch_tool(shop, tmp_path):
    settings = hooks(matcher="Write", command="touch asked")
    assert problems(shop.path, {".codex/hooks.json": settings}) == []
    patch = "*** Begin Patch\n*** Add File: tea\n+Green\n*** End Patch"
    run(CODEX, shop, tmp_path / "home", Call("apply_patch", patch))
    assert (shop.path / "asked").exists()


@pytest.mark.slow
def test_claude_code_runs_a_command_in_the_plain_shell(shop, tmp_path):
    settings = hooks(command="[[ -n a ]]; echo $0 > shell")
    (problem,) = problems(shop.path, {".claude/settings.json": settings})
    assert "runs in /bin/sh" in problem.message
    run(CLAUDE, shop, tmp_path / "home", Shell("true"))
    assert (shop.path / "shell").read_text() == "/bin/sh\n"


@pytest.mark.slow
def test_claude_code_skips_a_hook_with_a_condition_and_no_tool_call(shop, tmp_path):
    settings = hooks("Stop", command="touch stopped", **{"if": "Bash"})
    (problem,) = problems(shop.path, {".claude/settings.json": settings})
    assert "only of a tool call" in problem.message
    run(CLAUDE, shop, tmp_path / "home", Shell("touch made"))
    assert ((shop.path / "made").exists(), (shop.path / "stopped").exists()) == (True, False)


def judged(root, command, files):
    return problems(root, {".claude/settings.json": hooks(command=command)} | files)


@pytest.mark.parametrize(
    ("command", "code", "says"),
    [
        ("python3 a/g.py", "import os\nos.environ.get('CLAUDE_TOOL_INPUT')", "never sets"),
        ("node a/g.py", "const path = process.env.FILE_PATH", "never sets"),
        ('echo "$TOOL_INPUT" | python3 a/g.py', "json.load(sys.stdin)['command']", "never sets"),
        ("uv run a/g.py", '"""Use exit 2."""\nsys.exit(1)  # Not exit(2)', "exits 1"),
        ('cd "$CLAUDE_PROJECT_DIR" && A=1 timeout 5 ./a/g.py', "", "no run bit"),
        ('bash "${CLAUDE_PROJECT_DIR:-.}/a/gone.sh"', "", "not in the repository"),
        ("/Users/gone/bin/guard check", "", "home folder"),
        ("${CLAUDE_PLUGIN_ROOT}/a/g.py", "", "never sets"),
    ],
)
def test_the_same_faults_are_found_in_other_languages_and_commands(tmp_path, command, code, says):
    (problem,) = judged(tmp_path, command, {"a/g.py": code})
    assert says in problem.message


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("sh a/g.sh", {"a/g.sh": ". a/lib.sh\nhave jq || exit 1\ndeny", "a/lib.sh": DENY}),
        ("python3 a/g.py", {"a/g.py": "from lib import deny\nsys.exit(1)", "a/lib.py": "sys.exit(2)"}),
        ("sh a/g.sh", {"a/g.sh": "cd a || exit 1\ndate >> log"}),
        ("sh a/g.sh", {"a/g.sh": "echo Warning: slow >&2; exit 1"}),
        ("sh a/g.sh strict", {"a/g.sh": "MODE=$1"}),
        ('sh a/g.sh "$TOOL_INPUT"', {"a/g.sh": "call=$(cat)"}),
        ('for FILE in *.py; do lint "$FILE" "$LOG_FILE"; done', {}),
        ("cd web && node scripts/lint.js", {}),
        ("node node_modules/a/b.js; dist/guard.js; bin/guard", {".gitignore": "dist/"}),
        ("bash -c '[[ -n a ]]'", {}),
    ],
)
def test_a_hook_that_may_work_is_no_problem(tmp_path, command, files):
    assert judged(tmp_path, command, files) == []


@pytest.mark.parametrize("matcher", ["mcp__shop__.*", "Read|mcp__a", "Skill", "*", "", "Edit|Write"])
def test_a_matcher_that_may_fit_is_no_problem(tmp_path, matcher):
    assert problems(tmp_path, {".codex/hooks.json": hooks(matcher=matcher)}) == []


def test_a_scripts_fault_is_told_once_however_many_hooks_run_it(tmp_path):
    events = hooks(command="a/g.sh")["hooks"] | hooks("Stop", command="a/g.sh")["hooks"]
    (problem,) = problems(tmp_path, {".claude/settings.json": {"hooks": events}, "a/g.sh": ""})
    assert (problem.file, problem.kind) == ("a/g.sh", "hooks run bit")


def test_a_hook_that_no_settings_name_is_a_problem_and_another_script_is_advice(tmp_path):
    scripts = {"used.sh": ". lib.sh", "lib.sh": "", "lost.sh": "# lost.sh: PreToolUse", "git.sh": ""}
    files = {f".claude/hooks/{name}": text for name, text in scripts.items()}
    (problem,) = judged(tmp_path, "sh .claude/hooks/used.sh", files)
    (advice,) = read(Files(tmp_path), []).advice
    assert (problem.file, advice.file) == (".claude/hooks/lost.sh", ".claude/hooks/git.sh")


PIECES = [
    "a/g.sh",
    "sh ",
    "$",
    "{",
    "(",
    ")",
    "'",
    '"',
    "\\",
    "|",
    "cd ",
    "\n",
    "\0",
    "Bash",
    "*",
    "../",
    " ",
]


@given(text=st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_command_matcher_or_script_upsets_it(tmp_path, text):
    files = {".claude/settings.json": hooks(matcher=text, command=text), "a/g.sh": text}
    found = problems(tmp_path, files)
    assert {each.file for each in found} <= set(files)
