import pytest

from tests.evals.support import DONE, counts


def test_a_solution_of_files_and_a_script_proves_a_fixture_without_its_worker(folder):
    checks = """
        done: {file: lib/done}
        gone: {run: test ! -e old}
        committed: {ran: git commit}
        skill: {skill: changelog}
    """
    checker = "def check_it(trial): return list(trial['files']) == ['old', 'lib/done']"
    solution = {"EVAL.solution/lib/done": "", "EVAL.solution.sh": "rm old\ngit commit -qam Fix"}
    folder.fixture({"EVAL.yaml": checks, "EVAL.py": checker, "old": "old", **solution})
    folder.suite("false", variants={"a": {}, "b": {}})
    report = folder.report("--prove")
    assert (report["verdict"], report["warnings"]) == ("proved", [])
    assert counts(report) == {"untouched": (0, 1, 0), "solution": (1, 0, 0)}


@pytest.mark.parametrize(
    ("files", "code", "said"),
    [
        ({"done": "", "EVAL.solution/other": ""}, 1, "passes with nothing done"),
        ({"EVAL.solution/dome": ""}, 1, "Its solution fails"),
        ({"EVAL.solution.sh": "false\ntouch done"}, 3, "exited 1"),
        ({}, 3, "has no solution"),
    ],
)
def test_a_fixture_that_is_not_proved_says_why(folder, files, code, said):
    folder.fixture({"EVAL.yaml": DONE, **files})
    folder.suite("touch done")
    done = folder.cli("--prove")
    assert (done.returncode, said in done.stdout) == (code, True)


def test_no_trial_sees_the_solution_and_adding_one_keeps_the_baseline(folder):
    unseen = """a: {run: 'test -z "$(cat seen)$(find . | grep solution)"'}"""
    folder.fixture({"EVAL.yaml": unseen})
    folder.suite("find . | grep solution >seen; true")
    folder.evaluate("baseline", 1)
    folder.fixture({"EVAL.solution/done": "", "EVAL.solution.sh": "true"})
    assert counts(folder.evaluate("gate", 1)) == {"default": (1, 0, 0)}
