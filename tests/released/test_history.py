"""A history that the release at commit 968b087 stored opens whole, after every later migration."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from loopd.store.database import open_database
from loopd.store.schema import MIGRATIONS
from tests.released.folder import DUMP, git, lay_out
from tests.support.cli import loopd
from tests.support.report import text_of

AN_HOUR_LATER = datetime(2027, 1, 4, 18, tzinfo=UTC)
HEAD = "53:ee0ac74ac6215756989b15b878c1d08bcc0c76b846183ab2fc9c13fbd45fd78a"
APPROVAL = "c21ce75224"
RUN = "a36c7329b4"
COMMIT = "60b37ef39cc4e17893578ef06819a0896f0cab83"
TRIAL = "a4530e1987"


@pytest.fixture(params=["sqlite", "postgres"])
def ask(request, tmp_path, clock):
    """Runs a command in the release's folder, and gives its JSON."""
    clock.move_to(AN_HOUR_LATER)
    lay_out(tmp_path)
    file = tmp_path / ".loopd/loopd.db"
    file.parent.mkdir(0o700)
    with closing(sqlite3.connect(file)) as database:
        database.executescript(DUMP.read_text("utf-8"))
    env = {}
    if request.param == "postgres":
        env["LOOPD_DATABASE"] = request.getfixturevalue("postgres").new_database()
        copy_as_released(file, env["LOOPD_DATABASE"])
        file.unlink()

    def run(*args):
        done = loopd("-C", tmp_path, *args, "--json", env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


def copy_as_released(file, url):
    """Into PostgreSQL tables of format 0001, so that later migrations meet the rows there."""
    source = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool)
    target = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with source.connect() as old, target.begin() as new:
        new.exec_driver_sql("SET timezone = 'UTC'")
        config = Config(attributes={"connection": new})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "0001")
        released = sa.MetaData()
        released.reflect(old, only=lambda name, _: name != "alembic_version")
        for table in released.sorted_tables:
            if rows := old.execute(table.select()).mappings().all():
                if table.name == "fact":  # The migration gave it the head of an empty log.
                    new.execute(table.delete())
                new.execute(table.insert(), rows)
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                new.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))


def test_its_log_verifies_and_all_that_it_holds_is_read_back(ask):
    assert ask("audit", "verify", "--head", HEAD)["ok"]

    (approval,) = ask("approvals")
    assert (approval["id"], approval["run"], approval["domains"]) == (APPROVAL, RUN, ["payments"])
    runs = sorted((run["loop"], run["state"], run["attempts"]) for run in ask("runs"))
    assert runs == [("greet", "applied", 2), ("greet", "applied", 2), ("refunds", "waiting", 1)]
    waiting = ask("show", RUN)
    assert waiting["commit"] == COMMIT
    assert "+def refund(order): return order.total" in waiting["diff"]
    assert [step["role"] for step in waiting["steps"]] == ["worker", "check", "reviewer"]

    (finding,) = ask("findings", "certificates")
    assert (finding["key"], finding["state"]) == ("shop.example.com", "open")
    lessons = {lesson["text"]: lesson["before"] for lesson in ask("lessons")}
    assert lessons == {"Use the logger, not print.": 2, "Name the currency of every amount.": 2}

    trial = ask("eval", "rules", "--show", TRIAL)
    assert (trial["fixture"], trial["outcome"]) == ("menu", "passed")
    assert "+tea" in trial["diff"]
    (regraded,) = ask("eval", "rules", "--regrade")["results"]
    assert (regraded["passed"], regraded["failed"], regraded["errors"]) == (2, 0, 0)


def test_its_report_says_what_is_not_known(ask, tmp_path):
    assert "Not known: the settings" in text_of(ask("audit", "report", "-o", tmp_path / "r.html")["file"])
    ask("approve", APPROVAL)
    said = text_of(ask("audit", "report", "-o", tmp_path / "r.html")["file"])
    assert "not known who was entitled" in said
    assert "Approved by the account" in said
    assert "shop.example.com" in said
    assert ask("audit", "verify", tmp_path / "r.html")["ok"]


def test_its_waiting_approval_lands_the_commit_that_was_proposed(ask, tmp_path):
    ask("approve", APPROVAL)
    assert ask("show", RUN)["state"] == "applied"
    assert git(tmp_path, "rev-parse", f"loopd/refunds/{RUN}") == COMMIT
    assert ask("approvals") == []
    assert ask("audit", "verify", "--head", HEAD)["ok"]

    export = tmp_path / "export.json"
    export.write_text(json.dumps(ask("audit", "export")))
    assert ask("audit", "verify", export)["ok"]


def test_an_evaluation_of_only_some_fixtures_is_marked_partial(tmp_path):
    file = tmp_path / ".loopd/loopd.db"
    file.parent.mkdir(0o700)
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(DUMP.read_text("utf-8"))
        for day, fixtures in enumerate(["ab", "a", "abc"], 1):
            report = json.dumps({"results": [{"fixture": each} for each in fixtures]})
            database.execute(
                "INSERT INTO evaluation (id, suite, started, verdict, report, mode, resumes, holder) "
                "VALUES (?, 'more', ?, 'measured', ?, 'measure', '', '')",
                (fixtures, f"2026-01-0{day} 00:00:00", report),
            )
    open_database(tmp_path).engine.dispose()
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("SELECT id FROM evaluation WHERE partial").fetchall() == [("a",)]
