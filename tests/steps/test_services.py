"""Servers that start inside a step's sandbox."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from loopd.steps.run import run_setup, run_step
from tests.support.agents import Shell, in_turn, scripted
from tests.support.needs import need

WEB = {"run": "python3 -m http.server -b 127.0.0.1 8000", "ready": "curl -s 127.0.0.1:8000"}


@pytest.mark.slow
def test_each_step_has_a_postgresql_of_its_own(task):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    need(programs, "PostgreSQL")
    start = 'initdb -N -A trust "$TMPDIR/db" && exec postgres -D "$TMPDIR/db" -k "$TMPDIR" -F'
    db = {"run": f"PATH={programs}:$PATH; {start}", "ready": f"{programs}/pg_isready -h 127.0.0.1"}
    query = f"{programs}/psql -qAt -h 127.0.0.1 postgres -c 'create table tea (a int)' -c 'select 6 * 7'"
    step = task(query, "bubblewrap", sandbox={"services": {"db": db}})
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run_step, [step, step]))
    assert [(each.detail, each.stderr, each.stdout) for each in results] == [("", "", "42\n")] * 2


@pytest.mark.parametrize("kind", ["bubblewrap", "docker"])
def test_an_agent_reaches_a_service(task, tree, kind):
    with scripted(in_turn(Shell("curl -so got 127.0.0.1:8000/README.md"))) as model:
        result = run_step(task("claude-code", kind, model, sandbox={"services": {"web": WEB}}))
    assert result.outcome == "done", result.detail
    assert (tree / "got").read_text() == "A shop.\n"


@pytest.mark.parametrize("kind", ["host", "bubblewrap", "docker"])
@pytest.mark.parametrize(
    ("service", "words"),
    [
        ({"run": "echo no room >&2; exit 3"}, "db exited 3 before it was ready.\nIt printed: no room"),
        ({"run": "echo busy; sleep 99", "timeout": "0.5s"}, "not ready after 0.5 s"),
        ({"run": "true", "ready": "echo wait; sleep 99", "timeout": "0.2s"}, "sleep 99` printed: wait"),
    ],
)
def test_a_service_that_never_gets_ready_is_an_error_with_its_output(task, tree, kind, service, words):
    step = task("touch ran", kind, sandbox={"services": {"db": {"ready": "false"} | service}})
    result = run_step(step)
    assert (result.outcome, (tree / "ran").exists()) == ("error", False)
    assert words in result.detail
    assert run_setup(step).exit_code == 0


def test_steps_on_the_machines_network_take_turns(task, tmp_path):
    port = tmp_path / "port"
    db = {"run": f"mkdir {port}", "ready": f"test -d {port}"}
    step = task(f"sleep 0.2; rmdir {port}", sandbox={"services": {"db": db}})
    with ThreadPoolExecutor() as pool:
        assert [each.exit_code for each in pool.map(run_step, [step, step])] == [0, 0]
    port.mkdir()
    assert "something else on this machine answers" in run_step(step).detail


def test_a_worker_that_breaks_a_service_is_sent_back_to_mend_it(team, shop):
    shop.commit({"app": 'touch "$TMPDIR/up"\n'})
    services = {"app": {"run": 'eval "$(cat app)"', "ready": 'test -e "$TMPDIR/up"'}}
    mend = "git checkout base app; touch mended"
    worker = f"if grep -q 'no services.*app exited 4' $LOOPD_PROMPT; then {mend}; else echo exit 4 >app; fi"
    team.loop(worker=worker, checks=['test -e "$TMPDIR/up"'], sandbox={"services": services})
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 2)

    shop.commit({"app": "echo no settings; exit 5\n"})
    run = team.tick()
    assert run.state == "failed"
    assert "It printed: no settings" in run.detail
