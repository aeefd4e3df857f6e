import resource
import subprocess

import pytest
import yaml as pyyaml
from hypothesis import given
from hypothesis import strategies as st

from loopd.config import folder, yaml
from loopd.config.loop import Loop
from loopd.config.policy import Policy
from loopd.config.schema import validate
from loopd.config.settings import Settings
from loopd.errors import ConfigError
from tests.support.cli import LOOPD
from tests.support.properties import examples
from tests.support.repo import write

LOOP = "repo: ../shop\nworker:\n  run: make\n"


def read(text, model=Loop):
    return validate(model, yaml.parse(text if isinstance(text, bytes) else text.encode(), "file.yaml"))


def problem(text, model=Loop):
    with pytest.raises(ConfigError) as raised:
        read(text, model)
    return raised.value.problems[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("shedule: '@daily'", "Did you mean schedule?"),
        ("repo: ../other", "already set on line 1"),
        ("channel: #ops", "comment"),
        ("description: Fix #12", "comment"),
        ("schedule: 17:00", "five crontab fields"),
        ("schedule: */5 * * * *", "in quotes"),
        ("schedule: @daily", "in quotes"),
        ("schedule: 0 0 30 2 *", "crontab"),
        ("schedule: '*/90 * * * *'", "every 90m"),
        ("schedule: every 5", "Give a unit"),
        ("schedule: “@daily”", "curly quotes"),
        ("timezone: tokyo", "Asia/Tokyo"),
        ("timezone: ../../etc/passwd", "Unknown time zone"),
        ("reviewer:", "has no value"),
        ("checks: ! grep TODO", "tag"),
        ("checks: echo a: b", "in quotes"),
        ("description: {{ finding.key }}", "in quotes"),
        ('description: "\\d"', "single quotes"),
        ("\tchecks: make", "tabs"),
        ("```", "Markdown fence"),
        ("checks: make\u00a0test", "no-break"),
        ("checks:\u00a0make\nbranch: main", "no-break"),
        ("<<<<<<< HEAD", "merge conflict"),
        ("limits: {timeout: 20}", "Give a unit"),
        ("limits: {open_runs: 0}", "greater than or equal to 1"),
        ("detect: {unapproved: auth, since: 01/02/2027}", "year-month-day"),
        ("detect: {unapproved: auth, since: 86400}", "year-month-day"),
        ("max_attempts: three", "whole number"),
        ("approval: never", "'sensitive' or 'always'"),
        ("apply: push", "pull-request"),
        ("apply: {run: make, envs: [A]}", "Did you mean env?"),
        ("apply: pull-request", "URL"),
        ("reviewer: {agent: claude}", "claude-code"),
        ("reviewer: {agent: codex, run: make}", "exactly one"),
        ("reviewer: {agent: codex, prompt: '{{ findng.key }}'}", "Did you mean finding?"),
        ("sandbox: {setup_env: [A=1]}", "not a value"),
        ("sandbox: {env: [PATH=bin]}", "PATH cannot be given a value"),
        ("sandbox: none", "bubblewrap"),
        ("branch: --upload-pack=x", "not a branch name"),
    ],
)
def test_a_mistake_is_named_with_its_line(line, cause):
    found = problem(f"{LOOP}{line}\n")
    assert (found.line, cause in found.message) == (4, True), found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "does nothing"),
        ("- a\n", "keys and values"),
        (f"{LOOP}---\n{LOOP}", "second document"),
        ("description: café\n".encode("latin-1"), "UTF-8"),
        ("worker: {run: make}\n", "needs a repo"),
        ("detect: {run: ls}\nchecks: [make]\n", "without a worker"),
        ("repo: https://me:hunter2@example.com/a/b\nworker: {run: make}\n", "password"),
    ],
)
def test_a_file_that_makes_no_sense_says_why(text, cause):
    assert cause in (message := problem(text).message)
    assert "hunter2" not in message


def test_scalars_mean_what_was_typed():
    loop = read("repo: 010\nbranch: 1.10\ndescription: 17:00\nworker: {run: true}\nchecks: [false, no]\n")
    assert (loop.repo, loop.branch, loop.description) == (["010"], "1.10", "17:00")
    assert (loop.worker[0].run, loop.checks) == ("true", ["false", "no"])
    assert read("web: off\n", Settings).web == "off"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_means_the_same_however_it_was_saved(encoding, newline):
    text = f"{LOOP}  prompt: |\n    Café\n    名前\n"
    assert read(f"---\n{text}...\n".replace("\n", newline).encode(encoding)) == read(text)


def test_anchors_and_merges_work():
    loop = read("repo: a\nworker: &w {agent: codex, prompt: Do.}\nreviewer: {<<: *w, prompt: Look.}\n")
    assert (loop.reviewer[0].agent, loop.reviewer[0].prompt) == ("codex", "Look.")


def test_a_snapshot_reads_back_as_the_same_loop():
    loop = read(f"{LOOP}apply: {{run: make}}\nsandbox: host\nlimits: {{timeout: 1h 30m, overdue: 400d}}\n")
    assert Loop.model_validate_json(loop.model_dump_json(exclude_unset=True)) == loop


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("slack: {channel: C1}", "Nobody is listed"),
        ("approvers: {payments: {who: [U1]}}", "default"),
        ("approvers: {default: {who: [nobody]}}", "not a known person"),
        ("people: {a: {slack: U1}}\napprovers: {default: {who: [a, U1], quorum: 2}}", "more than the people"),
        ("people: {a: {slack: U1}, b: {slack: U1}}", "each person once"),
        ("web: 8470", "HOST:PORT"),
    ],
)
def test_settings_that_would_weaken_the_gate_are_errors(text, cause):
    assert cause in problem(text, Settings).message


BOMBS = {
    "aliases": "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
    "merges": "a0: &a0 {x: y}\n"
    + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(12)),
    "text": f"a: &a {'x' * 500_000}\nb: [{'*a,' * 10_000}]\n",
    "cycle": "a: &a [*a]\n",
    "depth": "[" * 500_000,
    "width": f"[{'a,' * 500_000}]",
    "size": "a: b\n" * 1_000_000,
}


@pytest.mark.parametrize("bomb", BOMBS)
@pytest.mark.slow
def test_a_file_past_the_limits_is_refused_under_a_memory_cap(tmp_path, bomb):
    write(tmp_path, {"loops/bomb.yaml": BOMBS[bomb].encode()})

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20,) * 2)

    done = subprocess.run([LOOPD, "-C", tmp_path, "validate"], capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 2
    assert done.stderr.startswith("loops/bomb.yaml:") and any(word in done.stderr for word in ("MiB", "deep"))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"loops/a.yaml": LOOP, "loops/a.yml": LOOP}, "Another loop has this name"),
        ({"loops/a.yaml.txt": LOOP}, "not read"),
        ({"policies/team/a.yaml": ""}, "not read"),
        ({"loops/my loop.yaml": LOOP}, "branch names"),
        ({"loopd.yml": ""}, "Rename"),
        ({"loops/a.yaml": f"{LOOP}catalogue: [secret]"}, "Did you mean secrets?"),
        ({"loops/a.yaml": f"{LOOP}depends_on: rules"}, "no suite"),
        ({"policies/a.yaml": "exceptions: [{rule: pi, reason: a, owner: b, expires: 2027-01-01}]"}, "pii"),
        ({"policies/a.yaml": "catalogue: {private-key: {message: a, forbid: b}}"}, "taken by the built-in"),
    ],
)
def test_nothing_in_a_folder_is_silently_ignored(tmp_path, files, cause):
    write(tmp_path, files)
    assert cause in folder.load(tmp_path).problems[0].message


def test_further_loop_folders_are_read_and_editors_leftovers_are_not(tmp_path):
    files = ["loops/team.yaml", "mine/own.yml", "loops/.#team.yaml", "loops/team.yaml~"]
    write(tmp_path, {"loopd.yaml": "loop_folders: [mine]", **dict.fromkeys(files, LOOP)})
    config = folder.load(tmp_path)
    assert (sorted(config.loops), config.problems) == (["own", "team"], [])


KEYS = st.sampled_from(
    sorted(
        {
            *Loop.model_fields,
            *Settings.model_fields,
            *Policy.model_fields,
            "run",
            "agent",
            "who",
            "prompt",
            "forbid",
            "message",
            "paths",
            "default",
        }
    )
)
WORDS = st.sampled_from(["1", "host", "codex", "every 1s", "{{", "a", "U1", "20m", "(", "!", None]) | st.text(
    max_size=8
)
VALUES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4), max_leaves=8
)
NOISE = st.text(alphabet=list(" \n\t:-[]{},#&*!|>'\"%@`?<aé\r\x85\u2028\ufeff\\0"), max_size=40)


@examples(600)
@given(
    VALUES.map(pyyaml.safe_dump) | NOISE | st.binary(max_size=20), st.sampled_from([Loop, Settings, Policy])
)
def test_any_file_gives_a_value_or_a_message_with_a_line(text, model):
    try:
        assert isinstance(read(text, model), model)
    except ConfigError as error:
        assert all(each.line >= 1 and each.message for each in error.problems)
