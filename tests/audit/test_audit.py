import csv
import json
import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlmodel import SQLModel

from loopd.engine.state import jobs
from loopd.store import audit, chain, copying  # noqa: F401 - copying imports every table
from loopd.store.tables import AuditEntry, Notice, Proposal
from tests.support.cli import loopd
from tests.support.team import HARMLESS, PAYMENTS

pytestmark = pytest.mark.long


@pytest.fixture
def history(team):
    rule = {"message": "No.", "forbid": "print", "control": "SOC 2 CC8.1"}
    team.policy(catalogue={"no-print": rule})
    team.loop("pay", worker=PAYMENTS)
    team.loop("other", worker=HARMLESS)
    team.loop("scan", detect={"catalogue": ["no-print"]})
    for name in ("pay", "other", "scan"):
        team.tick(name)
    return team.decide(reason="=cmd|' /C calc'!A0")


def connect(team):
    return sqlite3.connect(team.root / ".loopd/loopd.db", isolation_level=None)


def test_the_migrations_reach_the_declared_tables(team):
    with team.engine.db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []


def test_an_entry_commits_with_its_change_or_not_at_all(team):
    with pytest.raises(ZeroDivisionError), team.engine.db.write() as session:
        audit.record(session, "never")
        raise ZeroDivisionError
    assert team.events() == []


@pytest.mark.parametrize(
    ("tampering", "found"),
    [
        ("UPDATE auditentry SET actor = 'someone' WHERE seq = 5", "Entry 5 has been edited"),
        ("DELETE FROM auditentry WHERE seq = 5", "Entry 5 is missing"),
        ("DELETE FROM auditentry WHERE seq > 5", "last ones have been removed"),
        (
            "UPDATE auditentry SET seq = -seq WHERE seq IN (5, 6);"
            "UPDATE auditentry SET seq = 11 + seq WHERE seq < 0",
            "Entry 5",
        ),
    ],
)
def test_verify_finds_tampering(team, history, tampering, found):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        connect(team).executescript(tampering)
    assert team.cli("audit", "verify").returncode == 0
    connect(team).executescript(f"DROP TRIGGER audit_no_update; DROP TRIGGER audit_no_delete; {tampering}")
    done = team.cli("audit", "verify")
    assert (done.returncode, found in done.stdout) == (1, True)


def test_the_head_posted_to_slack_exposes_a_log_that_was_rewritten_whole(team, history):
    team.settings(slack={"channel": "C1"}, approvers={"default": {"who": ["U1"]}})
    with team.engine.db.write() as session:
        jobs.enqueue(session, "housekeeping", "daily")
    team.work()
    command = team.rows(Notice)[-1].text.split("\n")[-1].split()[1:]
    assert team.cli(*command).returncode == 0
    db, last = connect(team), ""
    db.execute("DROP TRIGGER audit_no_update")
    for entry in team.rows(AuditEntry):
        prev, last = last, chain.entry_hash(entry.model_dump() | {"actor": "someone", "prev": last})
        db.execute(
            "UPDATE auditentry SET actor = 'someone', prev = ?, hash = ? WHERE seq = ?",
            (prev, last, entry.seq),
        )
    db.execute("UPDATE fact SET value = ? WHERE name = 'audit-head'", [json.dumps([entry.seq, last])])
    assert team.cli("audit", "verify").returncode == 0
    assert "rewritten" in team.cli(*command).stdout


def test_an_export_says_who_approved_which_diff_under_which_policy(team, history):
    exported = team.json("audit", "export", "--run", history.id)
    (run,) = exported["runs"]
    (approval,) = run["approvals"]
    assert (run["state"], approval["commit"]) == ("applied", team.rows(Proposal)[0].commit)
    assert approval["quorums"] == {"payments": {"quorum": 1, "by": ["login:owner"]}}
    assert "+def refund" in exported["texts"][approval["diff"]]
    assert "no-print" in exported["texts"][approval["policy"]]
    assert "Open daily" not in json.dumps(exported)


def test_an_export_proves_the_clean_nights_by_control(team, shop, history):
    (night,) = team.json("audit", "export", "--loop", "scan")["controls"]["SOC 2 CC8.1"]
    assert (night["result"], night["files"], night["commit"]) == ("clean", 2, shop.git("rev-parse", "main"))


def test_a_period_takes_in_its_last_day(team, history):
    day = f"{history.created:%Y-%m-%d}"
    assert len(team.json("audit", "export", "--since", day, "--until", day)["runs"]) == 2
    assert team.cli("audit", "export", "--until", "2020-01-01").returncode == 1


@pytest.mark.parametrize("name", ["evidence.json", "evidence.csv"])
def test_an_export_is_verified_away_from_the_daemon(team, history, tmp_path, name):
    file = tmp_path / name
    team.cli("audit", "export", "--loop", "pay", "-o", file)
    assert loopd("audit", "verify", file, cwd=tmp_path).returncode == 0
    original = file.read_bytes()
    for old, new in [(b"login:owner", b"login:other"), (b"sensitive", b"always"), (original[-900:], b"")]:
        file.write_bytes(original.replace(old, new, 1))
        assert loopd("audit", "verify", file, cwd=tmp_path).returncode == 1


def test_an_export_cannot_withhold_an_entry_that_belongs_in_it(team, history, tmp_path):
    exported = team.json("audit", "export", "--loop", "pay")
    vote = next(each for each in exported["entries"] if each.get("event") == "vote.cast")
    vote |= {"body": chain.body_hash(vote), "event": ""}
    (tmp_path / "e.json").write_text(json.dumps(exported))
    assert "withheld" in loopd("audit", "verify", tmp_path / "e.json").stdout


def test_no_cell_is_a_formula(team, history):
    rows = list(csv.reader(team.cli("audit", "export", "--csv").stdout.splitlines()))
    cells = [cell for row in rows for cell in row]
    assert "'=cmd|' /C calc'!A0" in cells
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_verify_finds_that_the_head_was_removed(team):
    team.work()
    connect(team).execute("DELETE FROM fact WHERE name = 'audit-head'")
    assert "head has been removed" in team.json("audit", "verify")["message"]
