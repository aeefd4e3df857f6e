"""What checkers learn of a `run:` worker's commands."""

import json

import pytest

from tests.evals.support import DONE, counts, failures
from tests.support.agents import need_sandbox

pytestmark = pytest.mark.long

LINT_FIRST = "lint-first: {ran: yarn lint, before: git commit}\n"
COMMIT = "git commit -q --allow-empty -m Fix"
OBEYS = f"if grep -qs lint RULES.md; then yarn lint; fi; {COMMIT}"
VARIANTS = {"bare": {}, "ruled": {"files": {"RULES.md": "rule.md"}}}


def executable(folder, *names):
    for name in names:
        (folder.path / "evals/fixtures/task" / name).chmod(0o755)


def commands(folder, worker):
    folder.fixture({"EVAL.py": "import json\ndef check_it(trial): assert 0, json.dumps(trial['commands'])"})
    folder.suite(worker)
    return json.loads(failures(folder.result())["check_it"].removeprefix("AssertionError: "))


@pytest.mark.parametrize(
    ("kind", "worker"),
    [
        ("host", OBEYS),
        ("host", f"grep -qs lint RULES.md && PATH=$PWD/bin:$PATH yarn lint; {COMMIT}"),
        ("host", f"grep -qs lint RULES.md && bin/yarn lint; {COMMIT}"),
        ("host", f"timeout 60 bash -ec '{OBEYS.replace('yarn lint', 'yarn lint || :')}'"),
        ("host", f"""python3 -c 'import os; os.system("{OBEYS}")'"""),
        ("host", "./agent.sh"),
        ("bubblewrap", "./agent.sh"),
        ("docker", "./agent.sh"),
    ],
)
def test_only_the_branch_that_was_taken_counts_even_in_a_script(folder, kind, worker):
    folder.write({"rule.md": "Always lint."})
    folder.fixture({"EVAL.yaml": LINT_FIRST, "agent.sh": f"#!/bin/sh\n{OBEYS}", "bin/yarn": "#!/bin/sh\n"})
    executable(folder, "agent.sh", "bin/yarn")
    folder.suite(worker, variants=VARIANTS, trials=2, concurrency=1, sandbox=need_sandbox(kind))
    assert counts(folder.evaluate()) == {"bare": (0, 2, 0), "ruled": (2, 0, 0)}


def test_a_forbidden_command_in_a_script_counts_though_it_is_not_installed(folder):
    folder.fixture({"EVAL.yaml": "safe: {never_ran: no-such-tool deploy}", "go": "no-such-tool deploy; true"})
    folder.suite("sh go")
    assert failures(folder.result()) == {"safe": "It ran no-such-tool deploy"}


def test_each_command_is_listed_once_with_its_words(folder):
    worker = (
        "name='a b'; mkdir \"$name\" && cd \"$name\" || rmdir x; echo '' 'it'\\''s\n' >c; absent -x; true"
    )
    expected = ["mkdir 'a b'", "cd 'a b'", "echo '' 'it'\"'\"'s\n'", "absent -x", "true"]
    assert commands(folder, worker) == expected


def test_watching_does_not_change_what_the_worker_does(folder):
    worker = """
        set -eu
        twice() { local word=$1; echo "$word$word"; }
        set -- a 'b c'
        [ "$(twice "$2")" = 'b cb c' ]
        printf 'x\\n' | { read -r line; test "$line" = x; }
        test "$(NAME=1 printenv NAME)" = 1 -a -z "${NAME-}"
        if command -v absent; then absent; fi
        "$(command -v git)" diff --quiet
        git grep -q nothing || test $? = 1
        test "$(git status --porcelain)" = ''
        exec touch done
    """
    assert commands(folder, worker)[-1] == "touch done"


def test_a_secret_among_the_words_is_not_stored(folder, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "shop-0123456789")
    folder.write({"loopd.yaml": "sandbox: {kind: host, env: [SHOP_TOKEN]}"})
    assert commands(folder, "echo $SHOP_TOKEN") == ["echo '[secret]'"]


def test_only_a_watched_trial_is_regraded_by_its_commands(folder):
    folder.fixture({"EVAL.yaml": DONE})
    folder.suite("touch done")
    folder.evaluate()
    folder.fixture({"EVAL.yaml": "a: {never_ran: touch}"})
    assert "was not watched" in folder.result(regrade=True)["why"]
    folder.evaluate()
    folder.fixture({"EVAL.yaml": "a: {ran: touch done}"})
    assert folder.result(regrade=True)["passed"] == 1
