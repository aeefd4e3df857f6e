import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.catalogue.support import TOKEN, exception
from tests.support.cli import LOOPD, loopd
from tests.support.needs import need
from tests.support.repo import GIT_ENV, write


@pytest.fixture(autouse=True)
def no_print(bench):
    bench.rules(quiet={"forbid": r"\bprint\(", "paths": "*.py"})


def found(done):
    assert done.returncode in (0, 1), done.stderr
    return [f"{each['path']}:{each['line']}" for each in json.loads(done.stdout)["violations"]]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_uncommitted_work_is_staged_unstaged_and_untracked_but_not_ignored(bench, shop):
    shop.commit({"old.py": "print(0)\n", ".gitignore": "ignored.py\n"})
    write(
        shop.path, dict.fromkeys(["staged.py", "new.py", "ignored.py", "own.py", "global.py"], "print(1)\n")
    )
    write(shop.path, {"old.py": "print(0)\nprint(1)\n", ".git/info/exclude": "own.py\n"})
    write(bench.folder, {".config/git/ignore": "global.py\n"})
    shop.git("add", "staged.py")
    shop.git("update-index", "--split-index")
    before = snapshot(shop.path)
    done = bench.check("--json", cwd=shop.path / "shop", HOME=str(bench.folder))
    assert (done.returncode, found(done)) == (1, ["new.py:1", "old.py:2", "staged.py:1"])
    assert found(bench.check("--json", "--staged")) == ["staged.py:1"]
    assert snapshot(shop.path) == before


def test_the_repositorys_filters_and_hooks_do_not_run(bench, shop, tmp_path):
    command = f"touch {tmp_path}/ran; true"
    write(shop.path, {".gitattributes": "*.py filter=hide\n", "a.py": "print(1)\n"})
    shop.git("config", "filter.hide.clean", command)
    shop.git("config", "core.fsmonitor", command)
    assert found(bench.check("--json")) == ["a.py:1"]
    assert bench.check("--brief", ".").returncode == 0
    assert not (tmp_path / "ran").exists()


def test_line_endings_that_git_converts_are_no_change(bench, shop):
    shop.commit({"a.py": "print(1)\n"})
    shop.git("config", "core.autocrlf", "true")
    write(shop.path, {"a.py": b"print(1)\r\nprint(2)\r\n"})
    assert found(bench.check("--json")) == ["a.py:2"]


def test_it_needs_no_loopd_folder_and_no_commit_and_never_shows_the_secret(tmp_path):
    write(tmp_path, {"new/a.py": f"token = '{TOKEN}'\n"})
    subprocess.run(["git", "init", "-q"], cwd=tmp_path / "new", check=True)
    for form in [], ["--json"], ["--sarif"]:
        done = loopd("check", *form, cwd=tmp_path / "new")
        assert done.returncode == 1
        assert "secret-token" in done.stdout
        assert TOKEN[4:] not in done.stdout + done.stderr


def test_rules_in_the_repository_hold_in_its_subfolders(bench, shop):
    shutil.copytree(bench.folder / "policies", shop.path / "policies")
    write(shop.path, {"a.py": "print(1)\n"})
    assert found(loopd("check", "--json", cwd=shop.path / "shop")) == ["a.py:1"]


def test_a_range_starts_where_the_branches_parted_also_in_a_bare_repository(bench, shop, tmp_path):
    shop.git("branch", "feature")
    shop.commit({"test_a.py": "def test_a(): pass\n"})
    shop.git("worktree", "add", tmp_path / "linked", "feature")
    write(tmp_path / "linked", {"a.py": "print(1)\n"})
    assert found(bench.check("--json", "--repo", tmp_path / "linked")) == ["a.py:1"]
    shop.git("-C", tmp_path / "linked", "add", ".")
    shop.git("-C", tmp_path / "linked", "commit", "-m", "Print")
    shop.git("clone", "--bare", ".", tmp_path / "bare")
    assert found(bench.check("--json", "--repo", tmp_path / "bare", "main..feature")) == ["a.py:1"]
    assert found(bench.check("--json", "--repo", tmp_path / "bare", "--all", "feature")) == ["a.py:1"]


def test_domains_are_shown_with_their_evidence_and_alone_exit_0(bench, shop):
    write(bench.folder, {"policies/ledger.yaml": "domains: {payments: {words: [tally]}}"})
    write(shop.path, {"a.py": "x = 1\ntally = 2\n"})
    done = bench.check("--json")
    data = json.loads(done.stdout)
    assert (done.returncode, data["domains"]) == (0, ["payments"])
    [hit] = data["evidence"]
    assert (hit["path"], hit["line"]) == ("a.py", 2)
    assert f"a.py:2: {hit['reason']}" in bench.check().stdout


def test_all_is_inconclusive_only_for_rules_that_someone_wrote_or_chose(bench):
    assert bench.check("--all").returncode == 0
    assert bench.check("--all", "--tag", "security").returncode == 0
    assert bench.check("--all", "--tag", "ci,secrets").returncode == 3
    assert bench.check("--all", "--tag", "deleted-test").returncode == 3
    bench.rules(go={"forbid": "a", "paths": "*.go"})
    done = bench.check("--all")
    assert done.returncode == 3
    assert "go is inconclusive: It examined no file." in done.stdout


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (["nowhere..HEAD"], "no commit named nowhere"),
        (["HEAD"], "Give a range"),
        (["--tag", "secret"], "Did you mean secrets?"),
        (["--tag", ""], "tag or name ''"),
        (["--repo", "/"], "Cannot read a repository"),
        (["--brief", "/etc"], "outside the working tree"),
        (["--json", "--sarif"], "not both"),
    ],
)
def test_bad_usage_names_the_fix(bench, args, says):
    done = bench.check(*args)
    assert done.returncode == 2
    assert says in done.stderr


def test_brief_covers_folders_new_files_and_exceptions(bench):
    bench.rules([exception("quiet", "tools/")], quiet={"forbid": "print", "paths": "*.py"})
    assert "Mind quiet." in bench.check("--brief", "shop").stdout
    assert "Mind quiet." in bench.check("--brief", "not/yet.py").stdout
    assert "Mind quiet." not in bench.check("--brief", "tools/a.py").stdout
    assert (
        "controls"
        in json.loads(bench.check("--json", "--brief", ".github/workflows/a.yml").stdout)["domains"]
    )


def test_sarif_locates_each_result_and_text_stays_text(bench, shop):
    write(shop.path, {"a b.py": "print('\x1b[2J')\n"})
    [run] = json.loads(bench.check("--sarif").stdout)["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a%20b.py", 1)
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    assert "print('\\x1b[2J')" in bench.check().stdout


@pytest.mark.parametrize("sandbox", ["host", "bubblewrap"])
def test_a_command_runs_on_a_throwaway_copy_after_setup(bench, shop, sandbox):
    need(sandbox == "host" or shutil.which("bwrap"), "bubblewrap")
    write(bench.folder, {"loopd.yaml": f"sandbox: {{kind: {sandbox}, setup: echo TODO > wanted}}"})
    bench.rules(lint={"run": "rm README.md; git grep -n -f wanted && exit 1"})
    write(shop.path, {"a.py": "x\nTODO\n"})
    assert found(bench.check("--json")) == ["a.py:2"]
    assert shop.git("status", "--short") == "?? a.py"
    bench.rules(lint={"run": "exit 2"})
    assert bench.check().returncode == 3


def test_a_command_whose_output_was_cut_is_broken_not_clean(bench, shop, monkeypatch):
    monkeypatch.setattr("loopd.cli.check.MAX_REPORT", 10_000)
    write(bench.folder, {"loopd.yaml": "sandbox: host"})
    bench.rules(lint={"run": "yes old.py:1: old | head -n 2000; exit 1"})
    write(shop.path, {"a.py": "x\n"})
    done = bench.check()
    assert done.returncode == 3
    assert "printed more than loopd keeps" in done.stdout


def test_a_name_that_is_not_utf_8_is_checked(bench, shop):
    bench.rules([exception("payments", "tools/")], quiet={"forbid": "print"})
    write(shop.path, {"\udcff.py": "print(stripe.refund())\n"})
    assert found(bench.check("--json")) == ["\\udcff.py:1"]


def test_the_hook_stops_a_commit_that_was_not_staged_beforehand(shop):
    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    command = shlex.join([LOOPD, *hook["entry"].split()[1:]])
    write(shop.path, {".git/hooks/pre-commit": f"#!/bin/sh\nexec {command}\n", "README.md": TOKEN})
    (shop.path / ".git/hooks/pre-commit").chmod(0o755)
    done = subprocess.run(["git", "commit", "-am", "Leak"], cwd=shop.path, env=GIT_ENV, capture_output=True)
    assert done.returncode == 1
    assert b"README.md:1: secret-token" in done.stderr


KYVERNO = "apiVersion: kyverno.io/v2\nkind: PolicyException\nspec:\n  exceptions: []\n---\nkind: Other\n"


def test_another_tools_policies_folder_is_passed_over_and_hides_no_rule_above_it(bench, shop):
    shop.commit({"shop/policies/a.yaml": KYVERNO, "shop/policies/aws/b.yml": "policies: [{name: b}]"})
    write(shop.path, {"a.py": "print(1)\n", "b.py": TOKEN})
    done = loopd("check", "--json", cwd=shop.path / "shop")
    assert found(done) == ["b.py:1"]
    assert "Passed over" in done.stderr
    shutil.copytree(bench.folder / "policies", shop.path / "policies")
    assert found(loopd("check", "--json", cwd=shop.path / "shop")) == ["a.py:1", "b.py:1"]


@pytest.mark.parametrize(
    "written",
    [
        {"policies/a.yaml": "catalog: {}"},
        {"policies/a.yaml": "\ufeffcatalogue:\n\ta: ["},
        {"policies/a.yaml": '{"catalogue": {'},
        {"policies/a.yaml.txt": "catalogue: {}"},
        {"policies/team/a.yaml": "catalogue: {}"},
        {"policies/a.yaml": "rules: {}", "loopd.yaml": ""},
    ],
)
def test_a_spoilt_policy_is_not_mistaken_for_another_tools(shop, written):
    write(shop.path, written)
    done = loopd("check", cwd=shop.path / "shop")
    assert (done.returncode, done.stderr[:9]) == (2, "policies/")


def test_a_range_holds_a_secret_that_a_later_commit_removed(bench):
    base = bench.repo.commit({"old.py": f"key = '{TOKEN}'\n"})
    leak = bench.repo.commit({"a.py": f"key = '{TOKEN}'\n", "b.py": f"key = '{TOKEN}'\n"})
    bench.repo.commit({"a.py": None, "old.py": f"key = '{TOKEN}'\nx = 1\n"})
    done = bench.check(f"{base}..HEAD", "--json")
    found = [(each["path"], each["commit"]) for each in json.loads(done.stdout)["violations"]]
    assert (done.returncode, found) == (1, [("a.py", leak), ("b.py", "")])


def test_fail_on_domain_fails_and_sarif_names_the_domain(bench):
    bench.repo.commit({"payments/refund.py": "def refund(order): return order.total\n"})
    assert bench.check("HEAD^..HEAD").returncode == 0
    done = bench.check("HEAD^..HEAD", "--fail-on-domain", "--sarif")
    results = json.loads(done.stdout)["runs"][0]["results"]
    assert done.returncode == 1
    assert {(each["ruleId"], each["level"]) for each in results} == {("domain/payments", "error")}
    assert bench.check("--all", "--fail-on-domain").returncode == 2


@pytest.mark.parametrize(
    ("repo", "code"), [("https://example.com/a/Shop", 0), ("https://example.com/a/b", 1)]
)
def test_an_exception_holds_only_in_its_repository(bench, repo, code):
    bench.repo.git("remote", "add", "origin", "git@example.com:a/shop.git")
    bench.repo.commit({"a.py": TOKEN})
    bench.rules([exception("secret-token", "a.py") | {"repo": repo}])
    assert bench.check("--all").returncode == code
