import json
import os
import pwd
import shlex
import signal
import sqlite3
import subprocess
from contextlib import contextmanager

import jsonschema
import pytest
import yaml

from loopd import shipped
from loopd.cli.demo import ANSWER
from loopd.cli.main import COMMANDS
from loopd.cli.main import loopd as group
from loopd.git.command import Git
from tests.support.cli import LOOPD, clean_env, loopd
from tests.support.team import HARMLESS, PAYMENTS, eventually


@contextmanager
def demo(program, cwd):
    """Gives what the demo has printed by the end of its tour."""
    log = cwd / "demo.log"
    with (
        log.open("w") as stream,
        subprocess.Popen(
            [program, "demo"], cwd=cwd, env=clean_env(), stdout=stream, stderr=stream
        ) as process,
    ):
        try:
            eventually(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None)
            yield log.read_text()
            assert process.poll() is None, "It must serve until Ctrl-C."
            process.send_signal(signal.SIGINT)
            assert process.wait(40) == 0
        finally:
            process.terminate()


def demo_runs(cwd):
    listed = json.loads(loopd("-C", cwd / "loopd-demo", "runs", "--json").stdout)
    return {run["loop"]: (run["state"], run["attempts"], run["domains"]) for run in listed}


@pytest.mark.slow
def test_the_demo_lands_three_changes_and_says_how_to_decide_the_other_two(tmp_path):
    with demo(LOOPD, tmp_path) as said:
        assert "small scripts" in said
        assert demo_runs(tmp_path) == {
            "fix-spelling": ("applied", 1, []),
            "add-search": ("applied", 2, []),
            "round-refunds": ("waiting", 1, ["payments"]),
            "stock-shelf": ("waiting", 1, ["checks"]),
            "fill-in-hours": ("applied", 1, []),
        }
        assert "fails with this file as the base had it" in said
        assert "fill-in-hours asks: When is the shop open?" in said
        assert "has a question: loopd revise" in said
        shop = Git(tmp_path / "loopd-demo/shop")
        assert f"+Opening hours: {ANSWER}" in shop("log", "-p", "--branches=loopd/fill-in-hours")
        for verb in "approve", "reject":
            (advice,) = [line for line in said.splitlines() if " -C " in line and f" {verb} " in line]
            subprocess.run(shlex.split(advice), check=True, env=clean_env())
        assert demo_runs(tmp_path)["stock-shelf"][0] == "rejected"
        eventually(lambda: demo_runs(tmp_path)["round-refunds"][0] == "applied")


@pytest.mark.parametrize("command", [name for section in COMMANDS.values() for name, _, _ in section])
def test_every_command_is_there(command):
    assert group.get_command(None, command).help


def test_a_change_is_run_read_and_approved_with_no_daemon(team, shop):
    team.loop(detect="echo refunds", worker=PAYMENTS, checks=["true"])
    (run,) = team.json("run", "job")
    assert (
        run.items()
        >= {
            "loop": "job",
            "finding": "refunds",
            "state": "waiting",
            "attempts": 1,
            "domains": ["payments"],
        }.items()
    )
    (approval,) = team.json("approvals")
    assert (approval["run"], approval["reason"], approval["domains"]) == (
        run["id"],
        "sensitive",
        ["payments"],
    )
    assert team.json("findings")[0].items() >= {"loop": "job", "key": "refunds", "state": "open"}.items()
    assert team.json("status")["approvals"] == 1
    shown = team.cli("show", approval["id"]).stdout
    assert all(
        each in shown
        for each in ("+def refund", "true: passed", "payments/refund.py", f"approve {approval['id']}")
    )
    assert team.json("approve", approval["id"])["run"]["state"] == "applied"
    assert list(shop.branches().values()) == [team.json("show", run["id"])["commit"]]
    assert team.cli("approve", approval["id"]).returncode == 1


def test_show_prints_a_failed_check_whole_only_for_the_last_attempt(team):
    team.loop(worker=HARMLESS, checks=["seq -f 'failure %g' 50; false"])
    run = team.tick()
    shown = team.cli("show", run.id).stdout
    assert (shown.count("failure 50\n"), shown.count("failure 25\n")) == (3, 1)
    assert team.cli("logs", run.id).stdout.count("failure 25\n") == 3


def test_the_command_line_knows_people_by_account_and_not_by_variables(team):
    team.settings(people={"a": {"login": "someone-else"}}, approvers={"default": {"who": ["a"]}})
    team.loop(worker=PAYMENTS)
    team.tick()
    claims = dict.fromkeys(["USER", "LOGNAME", "SUDO_USER"], "someone-else")
    assert "not an approver" in team.cli("approve", team.pending()[0].id, env=claims).stderr
    team.settings(
        people={"a": {"login": pwd.getpwuid(os.getuid()).pw_name}}, approvers={"default": {"who": ["a"]}}
    )
    assert team.json("reject", team.pending()[0].id)["run"]["detail"] == "Rejected by a."


def test_exit_codes(team):
    team.loop(worker="false", max_attempts=1)
    team.loop("unsure", detect="""echo '{"key": "a", "state": "unknown"}'""")
    team.write({"loops/broken.yaml": "wrker: x"})
    commands = [
        "run job",
        "run unsure",
        "run broken",
        "run jbo",
        "runs jbo",
        "show nothing",
        "validate",
        "stauts",
    ]
    assert [team.cli(*each.split()).returncode for each in commands] == [1, 3, 2, 2, 2, 2, 2, 2]


def test_a_failed_tick_does_not_read_as_a_clean_one(team):
    team.loop(detect="exit 7")
    said = team.cli("run", "job").stdout
    assert "The tick failed" in said and "0 findings" not in said


def test_a_dry_run_prints_the_prompts_and_stores_nothing(team):
    team.loop(detect="echo tea", worker={"agent": "codex", "prompt": "Brew {{ finding.key }}."})
    assert "Brew tea." in team.cli("run", "job", "--dry-run").stdout
    assert (team.findings(), team.runs()) == ({}, [])


def test_outside_text_cannot_drive_the_terminal(team):
    hostile = r"\033]0;title\007[bold]\033[2J\342\200\256\377"
    team.loop(
        detect=f"printf '{hostile}'", worker=f"printf '{hostile}' | tee -a README.md", approval="always"
    )
    said = [team.cli("run", "job")]
    said += [
        team.cli(*each)
        for each in (["runs"], ["findings"], ["approvals"], ["show", team.runs()[0].id, "--transcript"])
    ]
    for done in said:
        assert "[bold]" in done.stdout
        assert not {"\x1b", "\x07", "\u202e"} & set(done.stdout + done.stderr)


def test_validate_explains_schedules_and_reports_a_path_that_guards_nothing(team):
    team.settings(timezone="Asia/Tokyo")
    team.loop(schedule="0 9 * * 1-5", worker=HARMLESS)
    team.policy(domains={"payments": {"paths": ["shop/**", "src/ledger/**"]}})
    found = team.json("validate", "--from", "2027-01-02T00:00Z")
    assert found["loops"] == [
        {"name": "job", "next": [f"2027-01-0{day}T09:00:00+09:00" for day in range(4, 9)]}
    ]
    assert (found["errors"], [each["message"].split()[0] for each in found["warnings"]]) == (
        [],
        ["src/ledger/**"],
    )


def test_init_and_new_write_files_that_loopd_and_an_editor_accept(tmp_path):
    env = {"DOCKER_HOST": f"unix://{tmp_path}/none"}
    assert loopd("-C", tmp_path / "new", "init", env=env).returncode == 0
    starters = list(shipped.STARTERS.glob("*.yaml"))
    for starter in starters:
        loopd("-C", tmp_path / "new", "new", starter.stem)
        assert starter.read_text() in (tmp_path / "new/loops" / starter.name).read_text()
    loopd("-C", tmp_path / "new", "new", "blank")
    found = json.loads(loopd("-C", tmp_path / "new", "validate", "--json").stdout)
    assert (len(found["loops"]), found["errors"]) == (len(starters) + 1, [])
    for file in (tmp_path / "new").rglob("*.yaml"):
        schema = file.parent / file.read_text().split("\n")[0].partition("$schema=")[2]
        jsonschema.validate(yaml.safe_load(file.read_text()) or {}, json.loads(schema.read_text()))


def test_init_says_what_is_missing_and_leaves_host_to_a_person(tmp_path, monkeypatch):
    monkeypatch.setattr("loopd.sandbox.bubblewrap._bwrap", lambda: "")
    said = loopd("-C", tmp_path / "a", "init", env={"DOCKER_HOST": f"unix://{tmp_path}/none"}).stdout
    assert all(words in said for words in ("- docker:", "bubblewrap is not installed", "AppArmor"))
    assert "\nsandbox: bubblewrap\n" in (tmp_path / "a/loopd.yaml").read_text()
    assert "isolates nothing" in loopd("-C", tmp_path / "b", "init", "--sandbox", "host").stdout
    assert "\nsandbox: host\n" in (tmp_path / "b/loopd.yaml").read_text()


def test_a_backup_made_while_the_daemon_runs_restores(team, tmp_path):
    team.loop(worker=PAYMENTS)
    team.tick()
    with team.daemon():
        assert team.cli("db", "backup", tmp_path / "copy.db").returncode == 0
    for file in team.root.glob(".loopd/loopd.db*"):
        file.unlink()
    (tmp_path / "copy.db").rename(team.root / ".loopd/loopd.db")
    assert team.json("approve", team.json("approvals")[0]["id"])["run"]["state"] == "applied"


def test_a_database_from_a_newer_release_is_refused_untouched(team):
    team.cli("status")
    file = team.root / ".loopd/loopd.db"
    db = sqlite3.connect(file, isolation_level=None)
    db.execute("UPDATE alembic_version SET version_num = '9999'")
    db.close()
    before = file.read_bytes()
    done = team.cli("serve")
    assert (done.returncode, "newer loopd" in done.stderr, file.read_bytes() == before) == (2, True, True)


def test_the_shell_can_complete_commands():
    env = {"_LOOPD_COMPLETE": "bash_complete", "COMP_WORDS": "loopd appr", "COMP_CWORD": "1"}
    assert loopd(env=env).stdout.split() == ["plain,approvals", "plain,approve"]


def test_a_run_that_cannot_reach_its_repository_is_inconclusive(team):
    team.loop(repo="../shpo", worker=HARMLESS)
    done = team.cli("run", "job")
    assert (done.returncode, "shpo" in done.stderr) == (3, True)


def test_an_empty_name_does_not_resume_every_loop(team):
    team.cli("pause")
    assert (team.cli("resume", "").returncode, team.json("status")["paused"]) == (2, True)


def test_an_export_of_a_run_that_never_was_says_so(team):
    assert "There is no run" in team.cli("audit", "export", "--run", "\udcff").stderr
