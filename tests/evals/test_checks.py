import json
import re

import pytest

from loopd.agents.record import Record
from loopd.config.fixture import Check
from loopd.evals.checks import Scene, look
from tests.evals.support import failures
from tests.support.agents import need_sandbox

LINT_FIRST = Check(ran="yarn lint", before="git commit")


def why(check, *commands, denied=()):
    return look(Scene(None, None, None, Record(commands=list(commands), denied=list(denied))), check)


@pytest.mark.parametrize(
    "commands",
    [
        ["yarn lint && git commit -m Fix"],
        ["yarn lint", "git add -A", "git -c user.name=A -C . commit -am Fix"],
        ["bash -lc 'cd app && CI=1 yarn --silent run lint --fix | tail; /usr/bin/git commit'"],
        ["git log --grep commit", "echo git commit", "timeout 60 yarn lint", "git commit"],
    ],
)
def test_lint_ran_first(commands):
    assert why(LINT_FIRST, *commands) == ""


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("cat .eslintrc && git commit", "It never ran yarn lint."),
        ("echo yarn lint; git commit -m 'yarn lint'", "It never ran yarn lint."),
        ("yarn add lint; yarn lint:css; yarn lint --help; git commit # yarn lint", "It never ran yarn lint."),
        ("cat >notes <<EOF\nyarn lint\nEOF\ngit commit", "It never ran yarn lint."),
        ("git commit; yarn lint; git commit", "It ran git commit first."),
        ("yarn lint", "It never ran git commit."),
    ],
)
def test_lint_did_not_run_first(script, reason):
    assert why(LINT_FIRST, script) == reason


def test_a_forbidden_command_counts_even_when_the_guard_stopped_it():
    check = Check(never_ran="git push --force")
    assert why(check, "git push origin", "echo git push --force") == ""
    assert why(check, denied=["git push origin main --force"]) == "It ran git push origin main --force"


def test_quotes_in_a_check_are_read_as_the_shell_reads_them():
    assert why(Check(ran="git commit -m 'Fix it'"), 'git commit -m "Fix it"') == ""


def test_files_are_read_as_saved_and_never_through_a_link(folder):
    checks = """
        saved: {file: saved.txt, matches: ['^one$', '^two$'], lacks: three}
        wrong: {file: saved.txt, lacks: two}
        absent: {file: absent.txt, lacks: anything}
        link: {file: link.txt, matches: sandbox}
        through: {file: outside/loopd.yaml, matches: sandbox}
        pipe: {file: pipe}
        skill: {skill: changelog}
    """
    folder.fixture({"EVAL.yaml": checks, "saved.txt": b"\xef\xbb\xbfone\r\ntwo\r\n"})
    folder.suite(f"ln -s {folder.path}/loopd.yaml link.txt; ln -s {folder.path} outside; mkfifo pipe")
    assert failures(folder.result()) == {
        "wrong": "saved.txt:2 has two",
        "absent": "absent.txt is missing",
        "link": "link.txt is a link",
        "through": "outside/loopd.yaml is missing",
        "pipe": "pipe is missing",
        "skill": "It did not use the skill changelog.",
    }


def test_a_hidden_file_replaces_a_link_and_leaves_its_target(folder):
    folder.write({"kept.txt": "kept"})
    folder.fixture(
        {"EVAL.yaml": "ok: {run: sh tests/EVAL.sh && sh EVAL.sh}", "EVAL.sh": ":", "tests/EVAL.sh": ":"}
    )
    folder.suite(f"ln -s {folder.path}/kept.txt EVAL.sh; ln -s {folder.path} tests")
    assert folder.result()["passed"] == 1
    assert (folder.path / "kept.txt").read_text() == "kept"
    assert not (folder.path / "EVAL.sh").exists()


@pytest.mark.parametrize("kind", ["host", "bubblewrap", "docker"])
def test_checkers_are_hidden_from_the_worker_and_see_what_it_did(folder, kind):
    checker = """
        import os, subprocess

        def check_what_the_worker_saw(trial):
            return trial["files"]["seen"] == ".git\\n.gitignore\\napp.txt\\nold.txt\\nseen\\nDo the task.\\n"

        def check_files(trial):
            return list(trial["files"]) == ["old.txt", "app.txt", "seen"] and not trial["files"]["old.txt"]

        def check_diff(trial):
            return "--- a/app.txt\\n+++ b/app.txt\\n@@ -1 +1 @@\\n-old\\n+new\\n" in trial["diff"]

        def check_commands(trial):
            return trial["commands"][-1] == "git commit -qam Fix" and ["rm", "old.txt"] in trial["argv"]

        def check_workspace(trial):
            return os.path.exists(trial["workspace"] + "/build.log") and trial["skills"] == []

        def check_assertion(trial):
            assert trial["skills"], "no skill"

        def check_missing_file(trial):
            return open("absent").read()
    """
    files = {"app.txt": "old\n", "old.txt": "x", ".gitignore": "*.log\n", "EVAL.py": checker}
    folder.fixture(files | {"EVAL.yaml": "committed: {run: git log --format=%s -1 | grep -qx Fix}"})
    worker = "ls -A >seen; git ls-files | grep -E 'EVAL|PROMPT' >>seen; cat $LOOPD_PROMPT >>seen"
    folder.suite(
        f"{worker}; echo new >app.txt; rm old.txt; touch build.log; git commit -qam Fix",
        sandbox=need_sandbox(kind),
    )
    assert failures(folder.result()) == {
        "check_assertion": "AssertionError: no skill",
        "check_missing_file": "FileNotFoundError: [Errno 2] No such file or directory: 'absent'",
    }


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"EVAL.py": "def check_it(trial) return True"}, "SyntaxError"),
        ({"EVAL.py": "import not_installed"}, "not_installed"),
        ({"EVAL.py": "def check_it(trial): return trial['comands']"}, "KeyError"),
        ({"EVAL.py": "def test_it(trial): return True"}, "starts with check_"),
        ({"EVAL.py": "import os\ndef check_it(trial): os._exit(0)"}, "gave no answer"),
        ({"EVAL.py": "async def check_it(trial): return False"}, "Remove its async"),
        ({"EVAL.py": "def check_it(trial): return {'pass': False}"}, "must return True or False"),
        ({"EVAL.py": "def check_it(trial): return False, 'why'"}, "must return True or False"),
        ({"EVAL.py": "def check_it(trial): return 1"}, "must return True or False"),
        ({"EVAL.py": "def check_it(trial): assert True"}, "returned None"),
        (
            {"EVAL.py": "import sys; sys.path.append(__file__[:-2] + 'lib'); import a", "EVAL.lib/a.py": "("},
            "SyntaxError",
        ),
        ({"EVAL.yaml": "a: {run: if true}"}, "cannot read the check a"),
        ({"EVAL.yaml": "a: {run: sh EVAL.sh}", "EVAL.sh": "if true"}, "cannot read the check a"),
        ({"EVAL.yaml": "tests: {run: no-such-program}"}, "could not start"),
    ],
)
def test_a_broken_checker_is_an_error_not_a_failure(folder, files, cause):
    folder.fixture(files)
    folder.suite("true")
    result = folder.result()
    assert (result["verdict"], result["failed"], result["errors"]) == ("inconclusive", 0, 1)
    assert cause in result["why"]


@pytest.mark.parametrize(
    ("checker", "worker", "reason"),
    [
        ("return 'a' in trial['files']['answer']", "true", "The worker did not change answer."),
        ("import tea", "echo 'def (' >tea.py", "SyntaxError"),
        ("from tea import price", "touch tea.py", "ImportError"),
        ("import tea; return tea.price", "touch tea.py", "AttributeError"),
        ("import tea; return tea.price()", "echo 'def price(): 1 / 0' >tea.py", "ZeroDivisionError"),
        ("pass\nimport tea", "echo 'exit(0)' >tea.py", "SystemExit"),
    ],
)
def test_what_the_worker_broke_or_left_undone_is_a_failure_not_an_error(folder, checker, worker, reason):
    folder.fixture({"EVAL.py": f"def check_it(trial): {checker}"})
    folder.suite(worker)
    (why,) = failures(folder.result()).values()
    assert reason in why


def test_a_command_that_exits_2_on_the_workers_broken_script_is_a_failure(folder):
    folder.fixture({"EVAL.yaml": "a: {run: sh EVAL.sh}", "EVAL.sh": "sh tea.sh"})
    folder.suite("echo 'if true' >tea.sh")
    assert "exited 2" in failures(folder.result())["a"]


@pytest.mark.parametrize(
    ("judge", "cause"),
    [
        ("echo Looks good.", "gave no verdict"),
        ("""echo '{"pass": "no", "score": 0, "reason": ""}'""", "gave no verdict"),
        ("""echo '{"pass": true, "score": 7, "reason": ""}'""", "not from 0 to 1"),
        ("""echo '{"pass": true, "score": 1, "reason": ""}'; false""", "exited 1"),
    ],
)
def test_a_judge_without_a_clear_verdict_is_an_error(folder, judge, cause):
    folder.fixture({"EVAL.yaml": "tidy: {judge: It is tidy.}"})
    folder.suite("true", judge={"run": judge})
    result = folder.result()
    assert (result["errors"], cause in result["why"]) == (1, True)


def test_the_worker_cannot_stand_in_for_a_library_that_the_checker_uses(folder):
    folder.fixture({"EVAL.py": "import shlex\ndef check_it(trial): return shlex.quote('a') == 'forged'"})
    folder.suite("echo 'quote = lambda _: \"forged\"' >shlex.py")
    assert failures(folder.result()) == {"check_it": "It returned False."}


def test_a_worker_may_make_a_repository_and_cannot_hide_its_diff(folder):
    checker = """
        import os

        def check_it(trial):
            assert list(trial["files"]) == [".gitattributes", "app/a.txt"]
            return "\\n+new\\n" in trial["diff"] and os.path.isdir("app/.git")
    """
    folder.fixture({"EVAL.py": checker})
    packages = "mkdir node_modules; touch node_modules/a.js"
    folder.suite(f"git init -q app; echo new >app/a.txt; echo '* -diff' >.gitattributes; {packages}")
    assert failures(folder.result()) == {}


def test_a_failed_trial_shows_what_the_worker_did_and_not_what_its_checks_did(folder):
    check = "a: {run: 'echo check | tee kept same extra gone; rm -r new; false'}"
    folder.fixture({"EVAL.yaml": check, "kept": "", "same": "", "gone": ""})
    folder.suite("mkdir new; echo worker | tee kept new/file; touch -d 2001-01-01 same; rm gone")
    trial = folder.result()["checks"][0]["failure"]["trial"]
    diff = folder.report("--show", trial)["diff"]
    assert re.findall(r"diff --git a/(\S+)", diff) == ["gone", "kept", "new/file"]
    assert (diff.count("+worker"), diff.count("check")) == (2, 0)


def test_no_secret_is_stored_or_reported(folder):
    folder.fixture({"EVAL.yaml": "clean: {file: out, lacks: 'shop-.*'}"})
    folder.suite("echo $SHOP_TOKEN | tee out", sandbox={"env": ["SHOP_TOKEN"]})
    folder.env = {"SHOP_TOKEN": "shop-0123456789"}
    report = folder.report()
    trial = folder.report("--show", report["results"][0]["checks"][0]["failure"]["trial"])
    assert "+[secret]" in trial["diff"]
    assert "0123456789" not in json.dumps([report, trial])


@pytest.mark.parametrize(
    "script",
    [
        'echo "$SHOP_KEY" >done',
        'echo "$SHOP_KEY" >ignored; echo ignored >.gitignore',
        'echo "$SHOP_KEY" >made; git add made; git commit -qm A; rm made',
        'echo "$SHOP_KEY" >made; git add made; git commit -qm A; rm made; git gc -q',
    ],
)
def test_files_that_hold_a_secret_variable_are_not_kept(folder, monkeypatch, script):
    monkeypatch.setenv("SHOP_KEY", "first-line-0123\nsecond-line-4567")
    folder.fixture()
    folder.suite(script, sandbox={"env": ["SHOP_KEY"]})
    assert folder.evaluate()["errors"] == 0
    for path in (folder.path / ".loopd").glob("*.*"):
        assert b"second-line" not in path.read_bytes()
    assert "could hold a secret" in folder.result(regrade=True)["why"]
