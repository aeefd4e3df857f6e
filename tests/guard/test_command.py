import json

import pytest

from loopd import shipped
from tests.guard.support import event
from tests.support.cli import loopd
from tests.support.repo import write

RULE = "guard:\n  no-prod: {command: [deploy, --prod], message: Use apply.}\n"


@pytest.fixture
def guard(tmp_path, shop):
    def run(command, cwd=shop.path, process=False, **env):
        env["HOME"] = str(tmp_path / "home")
        return loopd("guard", cwd=cwd, stdin=event(command, cwd), env=env, process=process)

    (tmp_path / "home").mkdir()
    return run


def test_it_allows_in_silence_and_denies_with_exit_2(guard):
    allowed, denied = guard("rm -r dist"), guard("rm -r ~/notes")
    assert (allowed.returncode, allowed.stdout, allowed.stderr) == (0, "", "")
    assert (denied.returncode, denied.stdout) == (2, "")
    assert "delete-outside" in denied.stderr


def test_the_workspace_is_the_repository_but_never_all_of_home(guard, shop, tmp_path):
    assert guard("rm -r ../dist", cwd=shop.path / "shop").returncode == 0
    assert guard("rm -r ~/notes", cwd=tmp_path / "home").returncode == 2


def test_it_works_in_the_folder_that_holds_the_built_in_policy(guard):
    assert guard("ls", cwd=shipped.POLICIES.parent).returncode == 0


def test_each_edit_of_a_team_rule_counts_at_once(guard, shop):
    assert guard("deploy --prod").returncode == 0
    write(shop.path, {"policies/team.yaml": "\ufeff" + RULE.replace("\n", "\r\n")})
    assert "Use apply." in guard("deploy --prod").stderr
    write(shop.path, {"policies/team.yaml": RULE.replace("command", "comand")})
    broken = guard("ls")
    assert broken.returncode == 2
    assert "policies/team.yaml:2" in broken.stderr
    (shop.path / "policies/team.yaml").unlink()
    assert guard("deploy --prod").returncode == 0


def test_slow_libraries_load_only_when_a_team_file_has_changed(guard, shop):
    assert "pydantic" not in guard("ls", process=True, PYTHONPROFILEIMPORTTIME="1").stderr
    write(shop.path, {"policies/team.yaml": RULE})
    assert "pydantic" in guard("ls", process=True, PYTHONPROFILEIMPORTTIME="1").stderr
    imports = guard("ls", process=True, PYTHONPROFILEIMPORTTIME="1").stderr
    assert not [name for name in ("pydantic", "rich", "sqlmodel", "yaml") if name in imports]


def test_a_damaged_or_unwritable_cache_changes_no_answer(guard, tmp_path):
    guard("ls")
    (cache,) = (tmp_path / "home/.cache/loopd").iterdir()
    cache.write_bytes(cache.read_bytes()[:-500])
    for env in ({}, {"XDG_CACHE_HOME": "/dev/null"}):
        assert [guard(command, **env).returncode for command in ("ls", "npm publish")] == [0, 2]


def test_antigravity_always_gets_a_decision(tmp_path):
    for command, decision in [("ls", "allow"), ("npm publish", "deny")]:
        payload = json.dumps({"toolCall": {"name": "run_command", "args": {"CommandLine": command}}})
        done = loopd("guard", cwd=tmp_path, stdin=payload, env={"HOME": str(tmp_path)})
        assert json.loads(done.stdout)["decision"] == decision


THEIRS = {
    "policies/labels.yaml": "kind: Policy\nspec:\n  rules:\n    - message: No.\n---\nkind: {{ x }}\n",
    "policies/aws/s3.yml": "policies:\n  - name: s3\n",
    "policies/access.rego": "package access\n",
}


def test_another_tools_policies_are_passed_over_outside_a_loopd_folder(guard, shop):
    write(shop.path, THEIRS)
    assert [guard(command).returncode for command in ("ls", "npm publish")] == [0, 2]
    write(shop.path, {"loopd.yaml": ""})
    assert "policies/labels.yaml" in guard("ls").stderr


@pytest.mark.parametrize(
    "files",
    [
        {"policies/team.yaml": RULE.replace("guard", "gaurd")},
        {"policies/team.yaml": RULE.replace("guard:\n  ", "")},
        {"policies/team.yaml": RULE.encode("utf-16")},
        {"policies/team.yaml.txt": RULE},
        {"policies/ours/team.yaml": RULE},
        {"policies/team.yaml": RULE, **THEIRS},
    ],
)
def test_a_mistyped_policy_is_not_taken_for_another_tools(guard, shop, files):
    write(shop.path, files)
    assert guard("deploy --prod").returncode == 2
