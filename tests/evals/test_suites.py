import json
import shutil
import signal
import subprocess
import time
from threading import Event
from xml.etree import ElementTree

import pytest

from loopd.config import folder as folders
from loopd.config import suite
from loopd.errors import LoopdError
from loopd.evals.run import fingerprint, gate
from loopd.steps.task import NOTHING
from loopd.store.database import open_database
from tests.evals.support import DONE, counts, failures
from tests.support.cli import LOOPD, clean_env

pytestmark = pytest.mark.long

OBEYS = "if grep -qs finish RULES.md; then touch done; fi"
VARIANTS = {"bare": {"gate": False}, "with-rule": {"files": {"RULES.md": "rule.md"}}}


@pytest.fixture
def ruled(folder):
    folder.write({"rule.md": "Always finish."})
    folder.fixture()
    folder.suite(OBEYS, variants=VARIANTS)
    return folder


def saved(folder):
    results = json.loads((folder.path / "evals/rules.baseline.json").read_text())["results"]
    return {(each["variant"], each["fixture"]): (each["passed"], each["trials"]) for each in results}


def test_each_trial_is_fresh_and_variants_take_turns(folder, tmp_path):
    for name in "ab":
        folder.fixture({"EVAL.yaml": "once: {file: log, lacks: 'x\\nx'}", "name": name}, name)
    variants = {name: {"worker": {"prompt": name}} for name in "xy"}
    worker = f"echo x >>log; git tag once && printf $(cat name)$(head -1 $LOOPD_PROMPT), >>{tmp_path}/order"
    folder.suite(worker, variants=variants, trials=2, concurrency=1)
    report = folder.evaluate()
    assert (report["trials"], report["variants"][0]["passed"]) == (8, 4)
    assert (tmp_path / "order").read_text() == "ax,ay,bx,by," * 2
    assert folder.evaluate()["resumed"]["trials"] == 0
    assert (tmp_path / "order").read_text() == "ax,ay,bx,by," * 4


@pytest.mark.parametrize("extra", ["", "x" * (1 << 20)], ids=["small", "large"])
def test_nothing_of_one_trial_is_left_for_the_next(folder, tmp_path, extra):
    folder.write({"outside/kept": ""})
    folder.fixture({"EVAL.yaml": "ran: {run: 'true'}", "a/b/c": "1", "d/e": "2", "f": "3", "extra": extra})
    worker = f"""
        set -e
        git diff-index --quiet HEAD
        (find . -printf '%p %m %y\\n' | sort; cat a/b/c d/e f .git/config; git log) | cksum >>{tmp_path}/seen
        printf 9 >f
        git commit -qam Fix
        git config user.name Other
        rm -r a && ln -s {folder.path}/outside a
        mkdir -p new/deep .git/hooks && mkfifo new/pipe && chmod 500 d new && chmod 700 .git/refs
    """
    folder.suite(worker, trials=3, concurrency=1)
    assert counts(folder.evaluate()) == {"default": (3, 0, 0)}
    assert len(set((tmp_path / "seen").read_text().splitlines())) == 1
    assert (folder.path / "outside/kept").exists()


def test_no_more_run_at_once_than_concurrency_allows(folder, tmp_path):
    folder.fixture()
    slot = f"{tmp_path}/slot"
    folder.suite(
        f"for n in 1 2; do mkdir {slot}$n && sleep 0.05 && rmdir {slot}$n && touch done && break; done; :",
        trials=8,
        concurrency=2,
    )
    assert folder.result()["passed"] == 8


def test_a_variant_adds_and_deletes_files_and_folders_and_fills_the_context(folder):
    checks = """
        tree: {run: 'test -f .claude/skills/a/SKILL.md -a ! -e docs -a ! -e node_modules'}
        rules: {run: 'grep -q New AGENTS.md && test $(git rev-list --all --count) = 1'}
        modes: {run: 'test -L CLAUDE.md -a -x tool -a -f shared.md -a ! -L shared.md'}
        prompt: {run: 'test $(wc -c <prompt) -gt 40000 && tail -1 prompt | grep -q "Do the task"'}
    """
    folder.write({"skills/a/SKILL.md": "A skill.", "rule.md": "New."})
    folder.fixture(
        {"EVAL.yaml": checks, "AGENTS.md": "Old.", "docs/a/b.md": "", "tool": "", "node_modules/x": ""}
    )
    fixture = folder.path / "evals/fixtures/task"
    (fixture / "tool").chmod(0o755)
    (fixture / "CLAUDE.md").symlink_to("AGENTS.md")
    (fixture / "shared.md").symlink_to("../../../rule.md")
    files = {".claude/skills/": "skills", "./AGENTS.md": "rule.md", "docs": None}
    folder.suite("cp $LOOPD_PROMPT prompt", variants={"v": {"files": files, "preamble": {"tokens": 10_000}}})
    result = folder.result()
    assert failures(result) == {}
    assert list(result["inputs"]["rules"]) == [".claude/skills/a/SKILL.md", "AGENTS.md", "CLAUDE.md"]


def test_a_repository_is_seen_at_its_commit_with_no_later_history(folder, shop):
    pinned = shop.commit({"evals/EVAL.py": "", 'odd "näme".txt': "x"})
    later = shop.commit({"answer.txt": "42"})
    script = "test -f shop/catalog.py -a -f extra -a -f odd*.txt -a ! -e answer.txt -a ! -e evals"
    script += f" && git fsck && ! git show {later}"
    folder.fixture({"EVAL.yaml": json.dumps({"pinned": {"run": script}}), "extra": ""})
    source = {"path": "evals/fixtures/task", "repo": "../shop", "commit": pinned}
    folder.suite("true", fixtures=[source])
    assert failures(folder.result()) == {}
    folder.suite("true", fixtures=[source | {"commit": "f" * 40}])
    with pytest.raises(LoopdError, match="does not hold"):
        folder.evaluate()


@pytest.mark.parametrize(
    ("worker", "keys", "cause"),
    [
        ("touch done; exit 1", {}, "exited 1"),
        ("touch done; sleep 30", {"limits": {"timeout": "0.1s"}}, "timed out"),
        ("touch done", {"sandbox": {"setup": "false"}}, "setup failed"),
        ({"agent": "codex"}, {"sandbox": "bubblewrap"}, "codex was not started"),
    ],
)
def test_errors_are_not_trials_and_no_trials_is_never_green(folder, worker, keys, cause):
    folder.fixture()
    folder.suite(worker, trials=30, concurrency=1, **keys)
    report = folder.evaluate("baseline")
    assert (report["verdict"], report["trials"], counts(report)) == (
        "inconclusive",
        0,
        {"default": (0, 0, 3)},
    )
    assert cause in report["results"][0]["why"]
    assert not (folder.path / "evals/rules.baseline.json").exists()


def test_a_trial_that_errs_is_made_up_for(folder, tmp_path):
    folder.fixture()
    folder.suite(f"touch done; ! mkdir {tmp_path}/once", trials=3)
    assert counts(folder.evaluate()) == {"default": (3, 0, 1)}


def test_the_gate_from_a_missing_baseline_to_a_regression(ruled, tmp_path):
    ruled.fixture(name="other")
    ruled.fixture({"EVAL.yaml": DONE, "done": ""}, "easy")
    assert ruled.report("--gate", exit=3)["trials"] == 0
    assert "Saved evals/rules.baseline.json" in ruled.cli("--save-baseline").stdout
    assert saved(ruled) == {("with-rule", name): (30, 30) for name in ("task", "other", "easy")}
    report = ruled.report("--gate")
    assert (report["verdict"], report["trials"]) == ("passed", 27)

    ruled.write({"rule.md": "Take your time."})
    report = ruled.report(
        "--gate", "--junit", tmp_path / "out/junit.xml", "--markdown", tmp_path / "m", exit=1
    )
    assert counts(report, "fixture") == {"easy": (9, 0, 0), "other": (0, 2, 0), "task": (0, 2, 0)}
    assert report["results"][1]["why"].endswith("Changed since the baseline: RULES.md.")
    failing = ElementTree.parse(tmp_path / "out/junit.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failing] == ["other", "task"]
    assert "| task | done | with-rule | 0/2 |" in (tmp_path / "m").read_text()
    assert ruled.report("--gate", "--trials", "1", exit=3)["verdict"] == "inconclusive"


@pytest.mark.parametrize("lost", ["fixture", "variant"])
def test_the_gate_is_not_green_once_it_has_lost_what_its_baseline_holds(folder, tmp_path, lost):
    folder.fixture()
    folder.fixture(name="hard")
    folder.suite("touch done", variants={"a": {}, "b": {}})
    folder.evaluate("baseline", 1)
    if lost == "fixture":
        shutil.rmtree(folder.path / "evals/fixtures/hard")
    else:
        folder.suite("touch done", variants={"a": {}, "b": {"gate": False}})
    done = folder.cli("--gate", "--trials", "1", "--junit", tmp_path / "j")
    assert (done.returncode, done.stdout.count("no longer in the gate")) == (3, 2)
    assert len(ElementTree.parse(tmp_path / "j").findall(".//error")) == 2
    folder.evaluate("baseline", 1)
    assert folder.cli("--gate", "--trials", "1").returncode == 0


def test_a_suites_checks_apply_to_every_fixture_and_are_part_of_its_checker(folder):
    folder.fixture()
    folder.fixture({"broken": ""}, "bare")
    folder.suite("touch done", checks={"build": {"run": "test ! -e broken"}})
    bare, task = folder.evaluate("baseline", 1)["results"]
    assert failures(bare) == {"build": "It exited 1."}
    assert (task["passed"], [each["check"] for each in task["checks"]]) == (1, ["done", "build"])
    folder.suite("touch done", checks={"build": {"run": "true"}})
    assert all("checker has changed" in each["why"] for each in folder.evaluate("gate")["results"])


def test_a_worker_that_now_crashes_on_every_fourth_go_does_not_pass_the_gate(folder, tmp_path):
    folder.fixture()
    folder.suite("touch done")
    folder.evaluate("baseline")
    folder.suite(f"echo >>{tmp_path}/calls; touch done; [ $(($(wc -l <{tmp_path}/calls) % 4)) != 0 ]")
    assert counts(folder.report("--gate", exit=3)) == {"default": (9, 0, 3)}


def test_a_baseline_grows_only_while_its_inputs_are_unchanged(ruled):
    ruled.evaluate("baseline", 3)
    ruled.evaluate("baseline", 2)
    assert saved(ruled) == {("with-rule", "task"): (5, 5)}
    ruled.write({"rule.md": "Never mind."})
    ruled.evaluate("baseline", 2)
    assert saved(ruled) == {("with-rule", "task"): (0, 2)}
    assert "cannot regress" in ruled.evaluate("gate", 1)["warnings"][0]
    ruled.suite(OBEYS, variants=VARIANTS, min_pass_rate=0.8)
    assert "min_pass_rate" in ruled.result("gate")["why"]


def test_a_baseline_outlives_windows_line_ends_but_not_a_new_checker(ruled):
    ruled.evaluate("baseline", 10)
    file = ruled.path / "evals/rules.baseline.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    ruled.fixture({"EVAL.yaml": b"\xef\xbb\xbf" + DONE.encode().replace(b"\n", b"\r\n")})
    assert ruled.result("gate")["verdict"] == "passed"
    ruled.fixture({"EVAL.yaml": "finished: {file: done}"})
    assert "checker has changed" in ruled.result("gate")["why"]
    ruled.evaluate("baseline", regrade=True)
    assert saved(ruled) == {("with-rule", "task"): (10, 10)}
    assert ruled.result("gate")["verdict"] == "passed"
    file.write_text("<<<<<<< HEAD\n" + file.read_text())
    done = ruled.cli("--gate")
    assert (done.returncode, done.stderr.partition(":")[0]) == (2, "evals/rules.baseline.json")


def test_a_corrected_checker_regrades_without_the_worker(folder, tmp_path):
    folder.fixture(
        {
            "EVAL.py": "def check_it(trial): return oops",
            "old": "x",
            "was/folder": "x",
            "docs/a": "x",
            ".gitignore": "out",
        }
    )
    changes = (
        "rm -r old was docs; echo a >was; printf '\\0' >\"$(printf 'b\\377')\"; ln -s was link; echo c >out"
    )
    folder.suite(f"echo >>{tmp_path}/calls; {changes}; git add -A; git commit -qm Fix; git gc -q", trials=2)
    assert counts(folder.evaluate()) == {"default": (0, 0, 2)}
    check = (
        'test ! -e old -a ! -e docs -a -L link -a -f out -a -z "$(git status -s)" && git log -1 | grep -q Fix'
    )
    folder.fixture({"EVAL.py": None, "EVAL.yaml": json.dumps({"same": {"run": check}})})
    assert counts(folder.report("--regrade")) == {"default": (2, 0, 0)}
    assert (tmp_path / "calls").read_text() == "\n\n"
    folder.fixture({"old": "y"})
    assert "More than the checker has changed" in folder.result(regrade=True)["why"]


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 3)])
@pytest.mark.slow
def test_an_interrupted_suite_resumes(folder, tmp_path, ending, code):
    folder.fixture()
    calls = tmp_path / "calls"
    calls.touch()
    folder.suite(
        f"echo >>{calls}; touch done; sleep 0.25; [ $(wc -l <{calls}) != 4 ] || sleep 60",
        trials=5,
        concurrency=1,
    )
    with subprocess.Popen([LOOPD, "-C", folder.path, "eval", "rules"], env=clean_env()) as process:
        while len(calls.read_text()) < 4 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(ending)
    assert process.returncode == code
    report = folder.report()
    assert counts(report) == {"default": (5, 0, 0)}
    assert report["resumed"]["trials"] >= 1
    assert len(calls.read_text()) == 4 + 5 - report["resumed"]["trials"]


def test_a_comparison_of_two_things_at_once_gets_a_warning(ruled):
    assert ruled.evaluate()["warnings"] == []
    ruled.evaluate("baseline", 1)
    ruled.suite(
        OBEYS, variants=VARIANTS | {"with-rule": VARIANTS["with-rule"] | {"worker": {"run": "touch done"}}}
    )
    assert ruled.evaluate()["warnings"] == ["with-rule and bare differ in rules and agent, not in one thing."]
    assert "more than its rules: agent." in ruled.evaluate("gate", 1)["warnings"][0]


def test_variants_that_do_not_differ_get_a_warning(folder):
    folder.fixture({"EVAL.yaml": DONE, "CLAUDE.md": "Finish."})
    folder.suite("true", variants={"ruled": {}, "bare": {"files": {"claude.md": None}}})
    assert folder.evaluate()["warnings"] == ["bare and ruled do not differ on task. Check their paths."]


def test_the_daemons_gate_and_its_fingerprint(ruled):
    ruled.evaluate("baseline", 10)
    config, db = folders.load(ruled.path), open_database(ruled.path)
    before = fingerprint(config, "rules")
    assert gate(db, config, "rules", Event()).verdict == "passed"
    assert gate(db, config, "rules", Event(), NOTHING).verdict == "inconclusive"
    assert fingerprint(config, "rules") == before
    ruled.write({"rule.md": "Take your time."})
    assert fingerprint(config, "rules") != before
    assert gate(db, config, "rules", Event()).verdict == "regressed"


def test_a_dry_run_runs_nothing_and_a_smoke_test_runs_one_fixture(ruled, tmp_path):
    ruled.fixture(name="zebra")
    ruled.suite(f"echo >>{tmp_path}/calls", variants=VARIANTS, trials=7)
    printed = ruled.cli("--dry-run").stdout
    assert "Up to 28 trials" in printed and "RULES.md" in printed
    assert not (tmp_path / "calls").exists()
    assert [each["fixture"] for each in ruled.evaluate("smoke")["results"]] == ["task", "task"]
    assert counts(ruled.evaluate(variants=["bare"], fixtures=["zebra"]), "fixture") == {"zebra": (0, 7, 0)}


def test_what_a_worker_writes_stays_text_in_every_format(folder, tmp_path):
    folder.fixture({"EVAL.yaml": "said: {run: cat said; false}"})
    folder.suite(
        "printf '\\033[2J <img src=x> | [a](http://b) @team \\357\\277\\277' >said; echo '\\033]0;x'"
    )
    done = folder.cli("--markdown", tmp_path / "m", "--junit", tmp_path / "j")
    assert "\x1b" not in done.stdout and "<img" in done.stdout
    assert "\\<img src=x\\> \\| \\[a\\](http:\u200b//b) @\u200bteam" in (tmp_path / "m").read_text()
    assert ElementTree.parse(tmp_path / "j").find("testsuite").get("tests") == "1"


@pytest.mark.parametrize(
    ("files", "keys", "problem"),
    [
        ({}, {"trails": 3}, "evals/rules.yaml:7: trails: Unknown key. Did you mean trials?"),
        ({}, {"fixtures": "fixtures/*"}, "evals/rules.yaml:2: No fixture is at fixtures/*."),
        ({}, {"min_pass_rate": 80}, "evals/rules.yaml:7: min_pass_rate:"),
        ({}, {"variants": {"v": {"files": {"A.md": "absent.md"}}}}, "evals/rules.yaml:10: Cannot read"),
        ({}, {"variants": {"v": {"files": {"../A.md": "loopd.yaml"}}}}, "Give a path inside the workspace"),
        (
            {},
            {"variants": {"v": {"files": {"EVAL.py": "loopd.yaml"}}}},
            ":10: A variant cannot change EVAL.py",
        ),
        ({}, {"variants": {"v": {"files": {"EVAL.yaml": None}}}}, "cannot change EVAL.yaml"),
        ({}, {"variants": {"v": {"files": {".": "evals/fixtures/task"}}}}, "cannot change EVAL.yaml"),
        ({}, {"checks": {"done": {"run": "true"}}}, "task/EVAL.yaml:1: The suite has a check of this name"),
        ({"task/EVAL.yaml": "a: {judge: It is tidy.}"}, {}, "task has a judge check"),
        ({}, {"variants": {"v": {"worker": {"model": "opus"}}}}, "evals/rules.yaml:8: variants.v:"),
        (
            {"b/prompt.md": "Do it.", "b/EVAL.yaml": DONE},
            {},
            "evals/fixtures/b/PROMPT.md:1: Write the agent's task",
        ),
        ({"b/notes.txt": ""}, {}, "evals/fixtures/b/PROMPT.md:1:"),
        ({"b/PROMPT.md": "Do it.", "b/eval.yaml": DONE}, {}, "There is no checker."),
        ({"task/EVAL.yaml": "# Later.\n"}, {}, "at least one check"),
        (
            {"task/EVAL.yaml": "a: {file: x}\nb: {file: x, lack: y}"},
            {},
            "task/EVAL.yaml:2: b.lack: Unknown key.",
        ),
        ({"task/EVAL.yaml": "a: {file: x, matches: '('}"}, {}, "Not a valid pattern"),
        ({"task/EVAL.yaml": "a: {ran: lint && commit}"}, {}, "is not one command"),
        ({"task/EVAL.yaml": 'a: {ran: "echo \'a"}'}, {}, "is not one command"),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(folder, files, keys, problem):
    folder.fixture()
    folder.write({f"evals/fixtures/{path}": text for path, text in files.items()})
    folder.suite("true", **keys)
    (found,) = suite.problems(folder.path)
    assert problem in str(found)


def test_fixtures_may_be_nested(folder):
    folder.fixture(name="web/fonts")
    folder.fixture(name="cli/fonts")
    for pattern in "evals/fixtures", "evals/fixtures/*", "./evals/fixtures/**":
        folder.suite("true", fixtures=pattern)
        assert [each.name for each in suite.load(folder.path, "rules").fixtures] == ["cli/fonts", "web/fonts"]


def test_bad_usage_exits_2(ruled):
    assert "Did you mean rules?" in ruled.cli(suite="rule").stderr
    assert ruled.cli("--gate", "--save-baseline").returncode == 2
    assert ruled.cli("--gate", "--fixture", "task").returncode == 2
