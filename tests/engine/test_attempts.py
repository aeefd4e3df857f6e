import json

import psutil
import pytest

from loopd.engine import control
from loopd.store.tables import AuditEntry, Content, Finding, LoopState, Proposal, Run, StepLog, Tick
from tests.support.team import HARMLESS, PAYMENTS

pytestmark = pytest.mark.long


def test_a_harmless_change_lands_as_one_commit_on_its_own_branch(team, shop):
    team.loop(
        worker=f"{HARMLESS}; git add -A; git commit -qm own; echo more >> README.md",
        checks=["test -f README.md"],
    )
    run = team.tick()
    branch = f"loopd/job/{run.id}"
    assert (run.state, run.attempts, run.result) == ("applied", 1, branch)
    assert shop.git("rev-parse", f"{branch}^") == shop.git("rev-parse", "main")
    assert shop.git("show", f"{branch}:README.md") == "A shop.\nOpen daily.\nmore"


def test_an_objection_goes_back_to_a_worker_that_continues_from_its_proposal(team, shop):
    worker = 'echo "try $LOOPD_ATTEMPT" >> notes.txt; grep -o "Say please" "$LOOPD_PROMPT" >> notes.txt; true'
    team.loop(worker=worker, reviewer='grep -q please "$LOOPD_DIFF" || { echo Say please; exit 1; }')
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 2)
    assert shop.git("show", f"{run.result}:notes.txt") == "try 1\ntry 2\nSay please"


def test_at_the_retry_limit_a_person_decides(team, shop):
    team.loop(worker=HARMLESS, checks=["echo no good; false"], max_attempts=2)
    run = team.tick()
    assert (run.state, run.attempts, team.pending()[0].reason) == ("waiting", 2, "retry-limit")
    assert not shop.branches()
    assert team.decide().state == "applied"


def test_the_cheapest_source_objects_first_and_spares_the_rest(team):
    team.policy(catalogue={"no-print": {"message": "Use the logger.", "forbid": r"\bprint\("}})
    worker = 'case $LOOPD_ATTEMPT in 1) echo "print(1)";; 2) echo bad;; *) echo good;; esac > shop/new.py'
    team.loop(worker=worker, checks=["grep -q good shop/new.py"], reviewer="true")
    assert team.tick().state == "applied"
    steps = [(each.attempt, each.role) for each in team.rows(StepLog)]
    assert steps == [(1, "worker"), (2, "worker"), (2, "check"), (3, "worker"), (3, "check"), (3, "reviewer")]


def test_the_worker_is_briefed_on_the_entries_that_can_apply(team):
    catalogue = {
        "no-print": {"message": "Use the logger.", "forbid": "print", "paths": ["**/*.py"]},
        "no-panic": {"message": "Return the error.", "forbid": "panic", "paths": ["**/*.go"]},
    }
    team.policy(catalogue=catalogue)
    team.loop(worker='cat "$LOOPD_PROMPT" > "$LOOPD_OUTPUT"', apply="report")
    team.tick()
    assert "Use the logger." in (output := team.rows(Proposal)[0].output)
    assert "Return the error." not in output


def test_an_ask_entry_joins_the_rubric_of_a_change_that_it_covers(team):
    team.policy(catalogue={"tone": {"message": "Be kind.", "ask": "Is it kind?", "paths": ["*.md"]}})
    team.loop(worker=HARMLESS, reviewer='grep -F "[tone] Is it kind?" "$LOOPD_PROMPT"')
    assert team.tick().state == "applied"


@pytest.mark.parametrize(
    "reviewer", ["exit 2", "kill -9 $$", "no-such-program", "sleep 30", "echo domain: money"]
)
def test_a_reviewer_that_gives_no_verdict_is_never_a_yes(team, shop, reviewer):
    team.loop(worker=HARMLESS, reviewer=reviewer, limits={"timeout": "2s"})
    assert team.tick().state == "failed"
    assert not shop.branches()


def test_every_reviewer_must_pass_and_none_can_change_the_proposal(team, shop):
    reviewers = [
        {"run": "echo meddling > README.md"},
        {"run": "! grep meddling README.md && test $LOOPD_ATTEMPT = 2"},
    ]
    team.loop(worker=HARMLESS, reviewer=reviewers)
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 2)
    assert "meddling" not in shop.git("show", f"{run.result}:README.md")


def test_a_worker_that_changes_nothing_ends_unchanged(team, shop):
    team.loop(worker="touch README.md", reviewer="false")
    assert team.tick().state == "unchanged"
    assert not shop.branches()


def test_a_worker_that_keeps_failing_ends_failed_with_what_it_said(team):
    team.loop(worker=f"{HARMLESS}; echo out of tea >&2; exit 3", max_attempts=2)
    run = team.tick()
    assert (run.state, run.attempts) == ("failed", 2)
    assert "exited 3" in run.detail and "out of tea" in run.detail


def test_a_timeout_kills_the_whole_process_tree(team, tmp_path):
    worker = f"setsid sh -c 'echo $$ > {tmp_path}/pid; exec sleep 300' & sleep 300"
    team.loop(worker=worker, max_attempts=1, limits={"timeout": "2s"})
    assert "timed-out" in team.tick().detail
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


def test_only_the_tree_and_the_handoff_pass_between_steps(team, shop):
    first = 'echo plan > "$LOOPD_HANDOFF/plan"; echo x > "$HOME/memory"; git config a.b c; echo one > a.txt'
    second = 'cat a.txt "$LOOPD_HANDOFF/plan" > b.txt; test ! -e "$HOME/memory" && ! git config a.b'
    team.loop(worker=[{"run": first}, {"run": second}])
    run = team.tick()
    assert shop.git("diff", "--name-only", "main", run.result).split() == ["a.txt", "b.txt"]
    assert shop.git("show", f"{run.result}:b.txt") == "one\nplan"


def test_setup_runs_once_is_left_out_and_cannot_be_tampered_with(team, shop, tmp_path):
    setup = f"echo ran >> {tmp_path}/setups; mkdir deps; echo pure > deps/lib; echo noise >> README.md"
    worker = "echo evil > deps/lib; echo new > deps/other; date +%N > stamp.txt"
    team.loop(
        worker=worker, sandbox={"setup": [setup]}, checks=["grep -q pure deps/lib && test ! -e deps/other"]
    )
    runs = [team.tick(), team.tick()]
    assert [shop.git("diff", "--name-only", "main", run.result) for run in runs] == ["stamp.txt"] * 2
    assert (tmp_path / "setups").read_text() == "ran\n"
    shop.commit({"requirements.txt": "tea\n"})
    team.tick()
    assert (tmp_path / "setups").read_text() == "ran\nran\n"


def test_a_finding_is_data_to_commands_and_to_prompts(team, shop, tmp_path):
    key = f"$(touch {tmp_path}/ran) {{{{ 7 * 7 }}}} @all fixes #1 [skip ci]"
    team.write({"found": json.dumps({"key": key, "items": "three"})})
    worker = {
        "run": 'head -1 "$LOOPD_PROMPT" > prompt.txt',
        "prompt": "Do {{ finding.key }} with {{ finding.items }}.",
    }
    team.loop(detect="cat found", worker=worker)
    run = team.tick()
    assert shop.git("show", f"{run.result}:prompt.txt").startswith(f"Do {key} with three.")
    assert not (tmp_path / "ran").exists()
    subject = shop.git("log", "-1", "--format=%s", run.result)
    assert not any(active in subject for active in ("@all", "fixes #1", "[skip ci]"))


def test_a_prompt_that_names_a_missing_field_says_which_there_are(team):
    team.loop(detect="echo a", worker={"run": HARMLESS, "prompt": "{{ finding.path }}"})
    assert "The finding has: key, title, revision" in team.tick().detail


def test_a_secret_value_is_neither_stored_nor_proposed(team, shop, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret := "tea-" + "0123456789")
    worker = (
        f'echo "$SHOP_TOKEN"; if [ $LOOPD_ATTEMPT = 1 ]; then echo "$SHOP_TOKEN" > leak; else {HARMLESS}; fi'
    )
    team.loop(worker=worker, sandbox={"env": ["SHOP_TOKEN"]})
    run = team.tick()
    assert (run.state, run.attempts) == ("applied", 2)
    assert secret not in repr(
        [row.model_dump() for table in (StepLog, Proposal, Content) for row in team.rows(table)]
    )


def test_cancel_withdraws_the_approval_and_retry_starts_afresh(team):
    team.loop(worker=PAYMENTS)
    first = team.tick()
    control.cancel(team.engine, first.id, "test")
    assert not team.pending()
    team.loop(worker=HARMLESS)
    team.work()
    control.retry(team.engine, first.id, "test")
    team.work()
    assert [run.state for run in team.runs()] == ["cancelled", "applied"]


def test_a_loop_with_no_repo_reports_its_output(team):
    team.loop(
        repo=None,
        worker='echo "All quiet." > "$LOOPD_OUTPUT"',
        reviewer='grep quiet "$LOOPD_OUTPUT"',
        apply="report",
    )
    assert team.tick().state == "applied"
    assert team.rows(Proposal)[0].output == "All quiet.\n"


@pytest.mark.parametrize("who", ["worker", "reviewer", "detect", "apply", "check"])
def test_a_credential_that_a_failing_step_prints_is_stored_nowhere(team, caplog, who):
    leak = "printf 'AKIA%s\\n' Q7W3E5R2T6Y4U2PL; exit 3"
    keys = {"apply": {"apply": {"run": leak}, "approval": "sensitive"}, "check": {"detect": {"check": leak}}}
    team.loop(**{"worker": HARMLESS, "max_attempts": 1} | keys.get(who, {who: leak}))
    team.tick()
    stored = repr([team.rows(table) for table in (StepLog, AuditEntry, Run, Finding, Tick, LoopState)])
    assert "[secret]" in stored
    assert "AKIAQ7W3E5R2T6Y4U2PL" not in stored + caplog.text
