import os
import sys
from datetime import UTC, datetime

import pytest

from loopd.change import MAX_FILE_BYTES
from loopd.config import pattern, policy, structure
from loopd.errors import Unavailable
from loopd.git import files
from loopd.git.command import Git
from loopd.steps import scan as scanning
from loopd.steps.task import Result
from tests.catalogue.support import exception, places

NO_PRINT = {"forbid": r"\bprint\(", "paths": "*.py"}


def keys(scan):
    return [each.key for each in scan.violations]


def test_a_change_answers_for_its_own_lines_under_the_keys_of_a_tree_scan(bench):
    bench.rules(quiet=NO_PRINT)
    bench.repo.commit({"a.py": "print(1)\nx = 1\n"})
    change = bench.change({"a.py": "print(1)\nx = 1\nprint(1)\n", "b.md": "print(1)"})
    assert places(change) == [("a.py", 3)]
    assert keys(change) == keys(bench.tree())[1:]
    assert (change.files, change.examined, change.inconclusive) == (1, {"quiet": 1}, {})


def test_keys_survive_moves_and_indentation_and_tell_twins_apart(bench):
    bench.rules(quiet=NO_PRINT)
    before = keys(bench.tree({"a.py": "print(1)\nprint(1)\nprint(2)\n"}))
    after = keys(bench.tree({"a.py": "print(2)\nif x:\n\tprint(1)\n\n    print(1)\n"}))
    assert len(set(before)) == 3
    assert set(before) == set(after)
    assert before[0].startswith("quiet:a.py:")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_gives_the_same_result_however_it_was_saved(bench, encoding, ending):
    bench.rules(quiet={"forbid": r"^print\(.*\)$"})
    text = "\ufeff" * (encoding == "utf-16-be") + f"print('é'){ending}x = 1{ending}print(2){ending}"
    assert places(bench.change({"a.py": text.encode(encoding)})) == [("a.py", 1), ("a.py", 3)]
    assert places(bench.tree()) == [("a.py", 1), ("a.py", 3)]


def test_a_pattern_stays_within_a_line_unless_it_names_a_line_feed(bench):
    bench.rules(trailing={"forbid": r"\s+$"}, swallow={"forbid": r"^\s*except:\n\s*pass"})
    scan = bench.tree({"a.py": "x = 1 \n\n\nexcept:\n  pass\n"})
    assert [(each.rule, each.line) for each in scan.violations] == [("trailing", 1), ("swallow", 4)]


def test_a_violation_that_comes_of_removing_a_line_is_the_changes_own(bench):
    bench.rules(swallow={"forbid": r"except:\n\s*pass"})
    bench.repo.commit({"a.py": "except:\n  log()\n  pass\n"})
    assert places(bench.change({"a.py": "except:\n  pass\n"})) == [("a.py", 1)]


def test_unless_looks_at_the_match_so_a_comment_switches_nothing_off(bench):
    bench.rules(https={"forbid": r"http://\w+", "unless": "localhost"})
    scan = bench.tree({"a.py": "http://localhost\nhttp://shop # localhost noqa loopd:ignore\n"})
    assert places(scan) == [("a.py", 2)]


@pytest.mark.parametrize("name", ["new\nline/a.py", os.fsdecode(b"\xff.py"), "ü $(x).py"])
def test_no_file_name_hides_a_file(bench, name):
    bench.rules([exception("quiet", "tools/")], quiet=NO_PRINT)
    [violation] = bench.change({name: "print(1)"}).violations
    assert violation.key.isprintable()
    assert bench.tree().violations == [violation]


def test_require_blames_a_change_only_for_what_it_made_missing(bench):
    bench.rules(licence={"require": "SPDX", "paths": "*.sh"})
    bench.repo.commit({"old.sh": "a\n", "had.sh": "SPDX\n", "gone.sh": "SPDX\n"})
    scan = bench.change({"old.sh": "b\n", "had.sh": "", "gone.sh": None, "new.sh": "a\n", "ok.sh": "SPDX"})
    assert places(scan) == [("had.sh", 1), ("new.sh", 1)]
    assert places(bench.tree()) == [("had.sh", 1), ("new.sh", 1), ("old.sh", 1)]


def test_when_this_changes_that_must_too(bench):
    bench.rules(migrate={"paths": "models.py", "require_change": "migrations/"})
    assert places(bench.change({"models.py": "a"})) == [("models.py", 1)]
    assert places(bench.change({"models.py": "b", "migrations/1.py": "b"})) == []
    assert places(bench.change({"views.py": "b"})) == []
    assert places(bench.change({"models.py": "c", "migrations/1.py": None})) == [("models.py", 1)]


def test_entries_that_need_a_change_or_a_reviewer_are_not_counted_clean_in_a_tree(bench):
    bench.rules(a={"ask": "Is it?"}, b={"require_change": "x"}, c={"forbid_removing": "x"})
    assert bench.tree().examined == {}


def test_structure_reads_code_not_comments(bench):
    bench.rules(no_eval={"structure": {"language": "TypeScript", "pattern": "eval($X)"}})
    scan = bench.change({"a.ts": "// eval(é)\neval(\n x)\n", "b.tsx": "<a b={eval(c)} />", "c.py": "eval(x)"})
    assert places(scan) == places(bench.tree()) == [("a.ts", 2), ("b.tsx", 1)]


def test_structure_without_ast_grep_is_broken_and_the_other_rules_go_on(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "ast_grep_py", None)
    structure._parse.cache_clear()
    bench.rules(no_eval={"structure": "eval($X)", "paths": "**/*.py"}, quiet=NO_PRINT)
    for scan in bench.change({"a.py": "print(1)"}), bench.tree():
        assert "[structure]" in scan.broken["no_eval"]
        assert scan.inconclusive == scan.broken
        assert places(scan) == [("a.py", 1)]


def test_a_rule_that_examined_no_file_is_inconclusive_but_not_broken(bench):
    bench.rules(go={"forbid": "a", "paths": "*.go"}, lint={"run": "true", "paths": "*.go"})
    scan = bench.tree()
    assert (set(scan.inconclusive), scan.broken, bench.commands) == ({"go", "lint"}, {}, [])


def test_files_that_cannot_be_read_are_reported(bench):
    bench.rules(quiet=NO_PRINT)
    written = {"big.py": b"x" * (MAX_FILE_BYTES + 1), "nul.py": b"print(1)\0", "logo.png": b"\0"}
    for scan in bench.change(written), bench.tree():
        assert scan.skipped == {"big.py": "oversized", "nul.py": "binary"}


def test_a_tree_larger_than_one_batch_is_read_whole(bench, monkeypatch):
    monkeypatch.setattr(files, "_BATCH_BYTES", 20)
    bench.rules(quiet=NO_PRINT)
    assert len(bench.tree({f"{number}.py": "print(1)\n" for number in range(10)}).violations) == 10


@pytest.mark.parametrize("prefix", ["", "./", "$PWD/"])
def test_a_commands_complaints_count_on_changed_lines(bench, prefix):
    bench.rules(lint={"run": f'grep -Hn TODO *.py | sed "s|^|{prefix}|"; exit 1', "paths": "*.py"})
    bench.repo.commit({"a.py": "TODO\n", "b.py": "TODO\n"})
    assert places(bench.change({"a.py": "TODO\nTODO too\n"})) == [("a.py", 2)]
    assert places(bench.tree()) == [("a.py", 1), ("a.py", 2), ("b.py", 1)]


@pytest.mark.parametrize("says", ["", "Failed at 12:30:01", "/usr/lib/lint.py:3: x", "lint.rb:3: crash >&2"])
def test_a_command_that_fails_without_naming_a_file_is_a_violation(bench, says):
    bench.rules(lint={"run": f"echo {says}; exit 1"})
    assert places(bench.change({"a.py": "x"})) == places(bench.tree()) == [(".", 1)]


def test_a_command_may_report_from_a_subfolder(bench):
    bench.rules(lint={"run": "cd web; grep -Hn TODO a.js; exit 1"})
    assert places(bench.change({"web/a.js": "TODO\n"})) == [("web/a.js", 1)]


def test_a_command_that_crashes_or_cannot_start_is_broken(bench):
    def no_sandbox(command):
        raise Unavailable("No Docker.")

    bench.rules(lint={"run": "no-such-linter"})
    assert "exited 127" in bench.tree().broken["lint"]
    bench.run = lambda command: Result("timed-out")
    assert "timed-out" in bench.change({"a.py": "x"}).broken["lint"]
    bench.run = no_sandbox
    assert bench.tree().broken == {"lint": "No Docker."}


def test_a_pattern_that_would_hang_a_backtracking_engine_does_not(bench):
    bench.rules(slow={"forbid": "^(a+)+$"})
    scan = bench.tree({"a.txt": "a" * 100_000 + "!"})
    assert (scan.violations, scan.broken) == ([], {})


def test_a_rule_that_hits_a_limit_is_broken(bench, monkeypatch):
    bench.rules(quiet=NO_PRINT)
    monkeypatch.setattr(scanning, "MAX_VIOLATIONS", 3)
    scan = bench.tree({"a.py": "print(1)\n" * 2, "b.py": "print(1)\n" * 2})
    assert (len(scan.violations), list(scan.broken)) == (3, ["quiet"])
    monkeypatch.setattr(pattern, "MAX_SECONDS", -1)
    assert "took over" in bench.tree().broken["quiet"]


def test_an_unchanged_tree_comes_from_the_cache_but_commands_run_again(bench, tmp_path, monkeypatch):
    bench.rules(quiet=NO_PRINT, lint={"run": "true"})
    first = bench.tree({"a.py": "print(1)"}, cache=tmp_path / "cache")
    monkeypatch.delattr(files, "read")
    assert bench.tree(cache=tmp_path / "cache") == first
    assert bench.commands == ["true", "true"]


def test_the_cache_follows_files_and_rules_and_survives_damage(bench, tmp_path):
    cache = tmp_path / "cache"
    bench.rules(quiet=NO_PRINT)
    assert places(bench.tree(cache=cache)) == []
    assert places(bench.tree({"a.py": "print(1)\nexit()"}, cache=cache)) == [("a.py", 1)]
    bench.rules(quiet={"forbid": "exit"})
    assert places(bench.tree(cache=cache)) == [("a.py", 2)]
    for file in cache.iterdir():
        file.write_text("[")
    assert places(bench.tree(cache=cache)) == [("a.py", 2)]


def test_an_exception_stops_holding_when_it_expires_even_for_a_cached_tree(bench, tmp_path, clock):
    bench.rules([exception("quiet", "tools/")], quiet=NO_PRINT)
    assert places(bench.tree({"tools/a.py": "print(1)"}, cache=tmp_path / "cache")) == []
    clock.move_to(datetime(2999, 1, 2, tzinfo=UTC))
    assert places(bench.tree(cache=tmp_path / "cache")) == [("tools/a.py", 1)]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("client.py", "if settings.ALLOW_INSECURE:\n    get(url, verify=False)\n"),
        ("test_a.py", "class A(B):\n    @skip('Not lockable')\n    def test_lock(self):\n        pass\n"),
    ],
)
def test_what_a_scan_tolerates_is_still_caught_in_a_change(bench, path, text):
    built_in, git = policy.built_in(), Git(bench.repo.path)
    changes = bench.changes({path: text})
    assert len(scanning.scan_change(changes, built_in.catalogue, built_in, None).violations) == 1
    assert not scanning.scan_tree(git, "HEAD", built_in.catalogue, built_in, None, None).violations
