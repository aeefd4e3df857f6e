import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from loopd.config.folder import load_policy
from loopd.config.policy import built_in
from loopd.errors import ConfigError
from loopd.policy.guard import answer
from tests.guard.support import ask, cases, event
from tests.support.repo import write


def team(folder, text):
    write(folder, {"policies/team.yaml": text})
    return load_policy(folder)


@pytest.mark.parametrize("command", cases("deny"))
def test_an_irreversible_command_is_denied_by_a_rule(command):
    denial = ask(command)
    assert "(rule " in denial
    assert "unreadable" not in denial


@pytest.mark.parametrize("command", cases("allow"))
def test_ordinary_work_passes(command):
    assert ask(command) is None


@pytest.mark.parametrize(
    ("command", "passes"),
    [
        ("git checkout -- package-lock.json", True),
        ("git reset --hard && git clean -fd", True),
        ("cd web && rtk git -C ../api restore .", True),
        ("cd /srv/shop && git reset --hard", False),
        ("git -C web -C ../.. checkout .", False),
        ('git -C "$OTHER" clean -fd', False),
        ("git --work-tree=/srv/shop checkout -f", False),
        ("GIT_WORK_TREE=/srv/shop git reset --hard", False),
        ("ssh host git reset --hard", False),
        ("docker exec web git clean -fdx", False),
        ("rtk kubectl exec web -- sh -c 'git reset --hard'", False),
        ("git reset --hard; git push --force", False),
    ],
)
def test_in_a_run_an_agent_may_discard_edits_in_its_own_checkout(command, passes):
    assert (answer(event(command).encode(), built_in(), "/workspace", is_throwaway=True) is None) == passes
    assert ask(command)


def test_threads_get_the_same_answers():
    commands = cases("deny") + cases("allow")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, commands)) == [ask(command) for command in commands]


def test_a_denial_names_the_rule_the_fragment_and_another_way_in_ascii():
    denial = ask("ls && git checkout -- 'ré\x1b[2Jsumé'")
    assert r"(rule git-discard): git checkout -- r\xe9\x1b[2Jsum\xe9" in denial
    assert "git stash" in denial


@pytest.mark.parametrize(
    "shape",
    [
        lambda command: {"tool_name": "run_shell_command", "tool_input": {"command": command}},
        lambda command: {"tool_name": "bash", "tool_input": {"command": command}, "cwd": "/workspace"},
        lambda command: {"tool_name": "shell", "tool_input": {"command": ["bash", "-lc", command]}},
        lambda command: {"toolCall": {"name": "run_command", "args": {"CommandLine": command}}},
        lambda command: {"command": command, "cwd": "", "workspace_roots": ["/workspace"]},
        lambda command: {"toolName": "bash", "toolArgs": json.dumps({"command": command})},
    ],
    ids=["gemini", "opencode", "argv", "antigravity", "cursor", "copilot"],
)
def test_every_agents_payload_is_read(shape):
    assert answer(json.dumps(shape("rm -r dist")).encode("utf-8-sig"), built_in(), "/workspace") is None
    assert "delete-outside" in answer(json.dumps(shape("rm -r ../x")).encode(), built_in(), "/workspace")


@pytest.mark.parametrize("tool", ["apply_patch", "Write"])
def test_other_tools_pass(tool):
    payload = {"tool_name": tool, "tool_input": {"command": "git reset --hard"}}
    assert answer(json.dumps(payload).encode(), built_in()) is None


@pytest.mark.parametrize(
    "payload",
    [b"", b"[]", b"{}", b"\xff{", b"[" * 100_000, b'{"tool_name": "Bash", "tool_input": {"command": 5}}'],
    ids=range(6),
)
def test_input_that_cannot_be_read_denies(payload):
    assert "could not judge" in answer(payload, built_in())


def test_a_script_that_cannot_be_followed_denies():
    assert 'a closing " is missing' in ask('echo "a')
    assert "over 1 MiB" in ask("echo " + "a" * 2**20)


def test_a_tools_own_directory_counts():
    payload = {"tool_name": "bash", "tool_input": {"command": "rm -r a", "workdir": "/etc"}}
    assert "delete-outside" in answer(json.dumps(payload).encode(), built_in(), "/workspace")


def test_the_neighbours_of_a_workspace_under_tmp_are_not_scratch():
    assert ask("rm -r ../other", workspace="/tmp/shop")
    assert ask("rm -r /tmp/jobs/other", workspace="/tmp/jobs/shop")
    assert not ask("rm -r /tmp/scratch", workspace="/tmp/jobs/shop")


@pytest.mark.parametrize("spelling", ["[deploy, --prod]", "deploy --prod", "[./bin/deploy, --prod]"])
def test_a_team_rule_holds_however_the_command_is_spelled(tmp_path, spelling):
    policy = team(tmp_path, f"guard:\n  no-prod:\n    command: {spelling}\n    message: Use apply.")
    for command in ["deploy --prod", "sudo ./deploy web --prod=true", "npm run deploy -- --prod"]:
        assert ask(command, policy).endswith("Use apply.")
    for command in ["deploy --staging", "echo deploy --prod", "deploy --production-like"]:
        assert ask(command, policy) is None


def test_a_team_rule_finds_an_options_value_in_both_forms(tmp_path):
    policy = team(tmp_path, "guard: {no-prod: {command: [ship, --env, prod], message: No.}}")
    assert ask("ship web --env prod", policy)
    assert ask("ship --env=prod web", policy)
    assert not ask("ship --env dev", policy)


@pytest.mark.parametrize(
    "rule",
    [
        "comand: [deploy]",
        "command: []",
        "command: [--prod]",
        "command: 'deploy, --prod'",
        "command: a && b",
        "command: a, deletes: outside",
        "command: psql, statements: '('",
    ],
)
def test_a_rule_that_could_never_match_is_an_error(tmp_path, rule):
    with pytest.raises(ConfigError, match=r"team\.yaml:1"):
        team(tmp_path, f"guard: {{mine: {{{rule}, message: No.}}}}")


def excepting(folder, rule, paths="'**'", expires="2999-01-01"):
    entry = f"rule: {rule}, paths: [{paths}], reason: Ours, owner: aiko, expires: {expires}"
    return team(folder, f"exceptions: [{{{entry}}}]")


def test_an_exception_lifts_one_rule_until_it_expires(tmp_path):
    assert ask("npm publish", excepting(tmp_path, "publish")) is None
    assert ask("npm publish; git push -f", excepting(tmp_path, "publish"))
    assert ask("npm publish", excepting(tmp_path, "publish", expires="2020-01-01"))


def test_an_exception_keeps_to_its_paths(tmp_path):
    policy = excepting(tmp_path, "delete-outside", "'/var/cache/shop/**', '~/.cache/**'")
    assert ask("rm -r /var/cache/shop/a ~/.cache/pip", policy) is None
    assert ask("rm -r /var/cache/shop/a /var/lib", policy)
    assert ask("rm -r /var/cache/shop/../apt", policy)
    policy = excepting(tmp_path, "publish", "'sdk/**'")
    assert ask("cd sdk && npm publish", policy) is None
    assert ask("npm publish", policy)
