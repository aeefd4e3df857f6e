"""What a `run` entry makes of a scanner's output."""

import json
import sys
from pathlib import Path

import pytest

from loopd.steps.task import Result
from tests.catalogue.support import places

pytestmark = pytest.mark.long

TOOLS = Path(sys.executable).parent
SHELL = "import subprocess\n\n\ndef run(name):\n    subprocess.call('ls ' + name, shell=True)\n"
WORKFLOW = """\
on: issues
permissions: {}
jobs:
  greet:
    runs-on: ubuntu-latest
    steps:
      - run: echo "${{ github.event.issue.title }}"
"""
# As docs/reference/policy-files.md gives them.
REAL = {
    "ruff check --select S --output-format sarif .": ("app/tool.py", SHELL, 5, "S602"),
    "bandit -q -r -f sarif .": ("app/tool.py", SHELL, 5, "B602"),
    "zizmor --offline --format sarif .": (".github/workflows/a.yml", WORKFLOW, 7, "template-injection"),
}


def result(path="a.py", line=1, **fields):
    place = {"artifactLocation": {"uri": path}, "region": {"startLine": line}}
    return {"ruleId": "X1", "message": {"text": "Bad."}, "locations": [{"physicalLocation": place}]} | fields


def sarif(*results, **run):
    return json.dumps({"version": "2.1.0", "runs": [{"results": results, **run}]}, indent=1)


def printing(bench, stdout, exit_code=0, **entry):
    bench.rules(lint={"run": "lint", **entry})
    bench.run = lambda command: Result("done", exit_code=exit_code, stdout=stdout)
    return bench


@pytest.mark.parametrize("command", REAL)
def test_a_real_scanner_is_read(bench, command):
    path, text, line, rule = REAL[command]
    bench.rules(scanner={"run": f"{TOOLS}/{command}"})
    scan = bench.tree({path: text})
    assert not scan.broken
    found = [(each.path, each.line, each.severity) for each in scan.violations if rule in each.scanner_rule]
    assert found == [(path, line, "high")]
    change = bench.change({"notes.txt": "Nothing for a scanner."})
    assert (change.violations, change.broken) == ([], {})


def test_a_real_scanners_own_words_for_a_pass_are_one(bench):
    bench.rules(scanner={"run": f"{TOOLS}/ruff check --no-cache ."})
    scan = bench.tree({"a.py": "x = 1\n"})
    assert (scan.violations, scan.broken) == ([], {})


def test_a_real_scanner_shows_no_password_and_names_what_it_could_not_read(bench):
    bench.rules(scanner={"run": f"{TOOLS}/bandit -q -r -f sarif ."})
    scan = bench.tree({"a.py": "password = 'sesame'\n", "b.py": "def (\n"})
    assert (places(scan), scan.skipped) == ([("a.py", 1)], {"b.py": "unreadable to scanner"})
    assert "sesame" not in repr(scan)


@pytest.mark.parametrize("exit_code", [0, 1, 14])
def test_sarif_counts_whatever_the_exit_status_and_whatever_is_around_it(bench, exit_code):
    stdout = f"Working... 100%\n{sarif(result())}{sarif(result('file:///work/b%20c.py'))}\nDone.\n"
    scan = printing(bench, stdout, exit_code).tree({"a.py": "", "b c.py": ""})
    assert (places(scan), scan.broken) == ([("a.py", 1), ("b c.py", 1)], {})


def test_located_lines_count_on_exit_0(bench):
    assert places(printing(bench, "a.py:3:1: Bad.").tree({"a.py": ""})) == [("a.py", 3)]


@pytest.mark.parametrize(
    ("stdout", "exit_code"),
    [
        (sarif(result())[:-20], 0),
        (sarif(result())[:-20], 1),
        (sarif(), 2),
        (sarif(invocations=[{"executionSuccessful": False}]), 0),
        (sarif(invocations=[{"toolExecutionNotifications": [{"level": "error"}]}]), 0),
        ('{"runs": []}', 0),
        ('{"runs": [{"tool": {}}]}', 0),
        ('{"results": [{"file": "a.py"}]}', 0),
        ('[{"file": "a.py", "line": 0}]', 1),
        ('<checkstyle errors="0"/>', 0),
        ('{"a":' * 100_000, 0),
        ("a.py has no header", 0),
        ("Found 69 problems", 0),
        ("warning: injection\n  in the workflow\n0 fixed", 0),
    ],
    ids=range(14),
)
def test_output_that_cannot_be_read_makes_the_entry_broken(bench, stdout, exit_code):
    assert list(printing(bench, stdout, exit_code).tree({"a.py": ""}).broken) == ["lint"]


def test_a_result_counts_unless_the_scanner_says_that_it_is_no_fault(bench):
    results = [
        result(kind="pass"),
        result(line=2, suppressions=[{"kind": "inSource"}]),
        result(locations=[]),
        result("elsewhere/b.txt"),
    ]
    scan = printing(bench, sarif(*results), paths="*.py").tree({"a.py": ""})
    assert places(scan) == [(".", 1), (".", 1), ("a.py", 2)]


def test_severity_is_the_entrys_or_else_the_finest_that_the_scanner_gives(bench):
    rules = [
        {"id": "scored", "properties": {"security-severity": "9.8"}},
        {"id": "usual", "defaultConfiguration": {"level": "note"}},
    ]
    results = [result(ruleId="scored", level="note"), result(line=2, ruleId="usual"), result(line=3)]
    stdout = sarif(*results, tool={"driver": {"rules": rules}})
    rated = printing(bench, stdout).tree({"a.py": ""}).violations
    assert [each.severity for each in rated] == ["critical", "low", "medium"]
    assert {each.severity for each in printing(bench, stdout, severity="high").tree().violations} == {"high"}


def test_a_change_answers_for_a_result_that_spans_one_of_its_lines(bench):
    spanning = result()
    spanning["locations"][0]["physicalLocation"]["region"]["endLine"] = 2
    bench.repo.commit({"a.py": "1\n2\n3\n", "sub/a.py": "1\n2\n"})
    printing(bench, sarif(spanning, result(line=3), result("/work/sub/a.py", 2)))
    assert places(bench.change({"a.py": "1\ntwo\n3\n"})) == [("a.py", 1)]
