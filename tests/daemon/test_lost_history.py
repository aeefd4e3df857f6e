"""A daemon stops once its history is not the one that `loopd pause` would write to."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from loopd.engine import control
from loopd.store import copying
from loopd.store.pin import HistoryLost
from tests.support.team import HARMLESS, Team, eventually


def restore_in_place(state):
    with (
        closing(sqlite3.connect(state / "backup")) as old,
        closing(sqlite3.connect(state / "loopd.db")) as db,
    ):
        old.backup(db)


LOSSES = {
    "folder deleted": shutil.rmtree,
    "folder swapped": lambda state: shutil.copytree(state.rename(state.with_name("old")), state),
    "database deleted": lambda state: (state / "loopd.db").unlink(),
    "database swapped": lambda state: (state / "backup").rename(state / "loopd.db"),
    "journal deleted": lambda state: (state / "loopd.db-wal").unlink(),
    "restored in place": restore_in_place,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_no_transaction_follows_a_loss(team, loss):
    team.work()
    engine = team.engine
    heard = []
    copying.backup(engine.db, engine.state / "backup")
    engine.db.pin(engine.state, lambda: heard.append(loss))
    control.set_paused(engine, None, True, "test")
    LOSSES[loss](engine.state)
    for transaction in (engine.db.write, engine.db.read):
        with pytest.raises(HistoryLost), transaction():
            pytest.fail("It began.")
    assert heard == [loss]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_daemon_whose_folder_is_deleted_pushes_nothing_more(tmp_path, shop, request, kind):
    team = Team(tmp_path / "team", shop)
    env = {}
    if kind == "postgres":
        env["LOOPD_DATABASE"] = request.getfixturevalue("postgres").new_database()
    worker = f"touch {tmp_path}/up; until test -e {tmp_path}/go; do sleep 0.05; done; {HARMLESS}"
    team.loop(schedule="every 1s", detect="echo a", worker=worker)
    with team.daemon(env) as daemon:
        eventually((tmp_path / "up").exists)
        (team.root / ".loopd").rename(tmp_path / "bin")
        (tmp_path / "go").touch()
        assert daemon.wait(30) == 2
    assert "deleted or replaced" in daemon.log.read_text().splitlines()[-1]
    assert not list((shop.path / ".git/refs/heads").glob("loopd*"))


def test_a_daemon_whose_tables_are_dropped_stops(tmp_path, shop, postgres):
    team = Team(tmp_path / "team", shop, postgres.new_database())
    team.loop(schedule="every 1s", detect="true")
    with team.daemon() as daemon:
        with team.engine.db.write() as session:
            session.connection().exec_driver_sql("DROP TABLE fact")
        assert daemon.wait(30) == 2
    team.engine.db.engine.dispose()
