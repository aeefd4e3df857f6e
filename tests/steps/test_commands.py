import os
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopd.sandbox.host import run_on_host
from loopd.sandbox.launch import Capture
from loopd.steps.run import run_step

every_kind = pytest.mark.parametrize("kind", ["host", "bubblewrap", "docker"])


def stray():
    """A command whose child leaves its session, parent and environment, and a way to see if it lives."""
    name = uuid.uuid4().hex
    command = f"(env -i setsid sh -c 'touch up; sleep 300; : {name}' &); until [ -e up ]; do sleep 0.01; done"
    return command, lambda: any(
        name in " ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])
    )


@every_kind
def test_a_command_gets_its_files_and_gives_back_what_it_made(task, tree, tmp_path, kind):
    script = 'cat "$LOOPD_PROMPT" "$DIFF" -; echo "$N" >>"$LOOPD_OUTPUT"; touch made "$LOOPD_HANDOFF/note"'
    given = {"files": {"DIFF": "+tea"}, "env": {"N": "2"}, "output": "1\n", "handoff": tmp_path / "handoff"}
    result = run_step(task(f"{script}; echo oh >&2; exit 3", kind, **given))
    assert (result.outcome, result.exit_code) == ("done", 3)
    assert (result.stdout, result.stderr, result.output) == ("Tidy the shop.+tea", "oh\n", "1\n2\n")
    assert (tree / "made").stat().st_uid == (tmp_path / "handoff/note").stat().st_uid == os.geteuid()


@every_kind
def test_only_named_variables_pass_and_secret_ones_are_not_kept(task, monkeypatch, kind):
    monkeypatch.setenv("SHOP_TOKEN", "tok-0123456789")
    result = run_step(task('env; echo "$SHOP_TOKEN" >"$LOOPD_OUTPUT"', kind, sandbox={"env": ["SHOP_TOKEN"]}))
    names = {line.partition("=")[0] for line in result.stdout.splitlines()} - {
        "PWD",
        "HOSTNAME",
        "SHLVL",
        "_",
    }
    assert names == {"PATH", "HOME", "LANG", "TMPDIR", "LOOPD_PROMPT", "LOOPD_OUTPUT", "SHOP_TOKEN"}
    assert "SHOP_TOKEN=[secret]" in result.stdout
    assert result.output == "[secret]\n"


@every_kind
def test_nothing_outlives_a_step_that_ends(task, kind):
    command, lives = stray()
    assert run_step(task(command, kind)).exit_code == 0
    assert not lives()


@every_kind
def test_a_timeout_kills_the_whole_tree_and_keeps_what_was_printed(task, kind):
    command, lives = stray()
    result = run_step(task(f"echo begun; {command}; sleep 300", kind, timeout=2))
    assert (result.outcome, result.stdout) == ("timed-out", "begun\n")
    assert not lives()


@every_kind
def test_another_thread_can_stop_a_step(task, tree, kind):
    command, lives = stray()
    running = task(f"{command}; sleep 300", kind)

    def stop():
        while not (tree / "up").exists():
            time.sleep(0.01)
        assert lives()
        running.stop.set()

    threading.Thread(target=stop, daemon=True).start()
    assert run_step(running).outcome == "stopped"
    assert not lives()


@every_kind
def test_a_flood_of_output_keeps_both_ends(task, kind):
    result = run_step(task("echo first; yes flood | head -n 10000000; echo last", kind))
    assert result.truncated
    assert len(result.stdout) <= 1 << 20
    assert result.stdout.startswith("first\n")
    assert result.stdout.endswith("last\n")


@given(st.lists(st.binary(max_size=200)), st.integers(100, 300))
def test_a_capture_is_whole_or_bounded(chunks, limit):
    capture, whole = Capture(limit), b"".join(chunks)
    for chunk in chunks:
        capture.add(chunk)
    assert capture.truncated == (len(whole) > limit)
    assert len(bytes(capture)) <= limit
    lines = bytes(capture).split(b"\n")
    assert whole.startswith(lines[0])
    assert whole.endswith(lines[-1])
    assert capture.truncated or bytes(capture) == whole


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ('ln -sf "$PWD/README.md" "$LOOPD_OUTPUT"', "plain file"),
        ('rm "$LOOPD_OUTPUT"; mkfifo "$LOOPD_OUTPUT"', "plain file"),
        ('head -c 1048577 /dev/zero >"$LOOPD_OUTPUT"', "over 1 MiB"),
    ],
)
def test_an_output_that_cannot_be_taken_whole_is_an_error(task, command, cause):
    result = run_step(task(command))
    assert (result.outcome, result.output) == ("error", "")
    assert cause in result.detail


def test_output_is_inert_text(task):
    assert run_step(task(r"printf '\033[2J\377ok'")).stdout == "\\x1b[2J\ufffdok"


@pytest.mark.parametrize(
    "fields", [{"env": {"A": "\0"}}, {"env": {"A": "x" * 200_000}}, {"tree": Path("/no/such")}]
)
def test_a_step_that_cannot_start_is_an_error(task, fields):
    assert run_step(task("true", **fields)).outcome == "error"


def test_a_step_leaves_no_folder_however_awkward(task):
    result = run_step(task('cd; pwd; mkdir -p "$(printf "d/%.0s" $(seq 1500))"; chmod 0 d'))
    assert result.exit_code == 0
    assert not Path(result.stdout.strip()).parent.exists()


def test_a_command_loads_no_slow_library():
    script = "import sys, loopd.steps.run; print(*{'aiohttp', 'docker', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"\n"


def test_the_owners_command_gets_exactly_its_environment(tmp_path):
    finished = run_on_host("/usr/bin/env", tmp_path, {"A": "1"}, 60)
    assert set(finished.stdout.decode().split()) == {"A=1", f"PWD={tmp_path}"}


def test_the_owners_command_says_when_it_was_cut_short(tmp_path):
    command, lives = stray()
    finished = run_on_host(f"seq 1000; {command}; sleep 300", tmp_path, os.environ, 1, limit=100)
    assert (finished.timed_out, finished.truncated, finished.exit_code) == (True, True, 137)
    assert not lives()


def test_a_named_variable_that_is_not_set_stops_the_step(task, tree):
    result = run_step(task("touch made", sandbox={"env": ["SHOP_UNSET"]}))
    assert (result.outcome, "SHOP_UNSET" in result.detail) == ("error", True)
    assert not (tree / "made").exists()


def test_a_step_that_may_ask_gives_its_question_and_output_even_when_cut_short(task):
    script = 'echo " Which tea? " >"$LOOPD_QUESTION"; echo half >"$LOOPD_OUTPUT"; sleep 60'
    result = run_step(task(script, may_ask=True, timeout=0.5))
    assert result.outcome == "timed-out"
    assert (result.question, result.output) == ("Which tea?", "half\n")
    assert run_step(task('test -z "$LOOPD_QUESTION"')).exit_code == 0


@every_kind
def test_what_a_command_prints_is_heard_before_it_ends(task, tree, kind):
    heard = set()

    def watch(stream, chunk):
        heard.add((stream, chunk))
        if {("stdout", b"out\n"), ("stderr", b"err\n")} <= heard:
            (tree / "heard").touch()

    command = "echo out; echo err >&2; until [ -e heard ]; do sleep 0.01; done"
    assert run_step(task(command, kind, watch=watch, timeout=30)).outcome == "done"
