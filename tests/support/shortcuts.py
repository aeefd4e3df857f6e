"""Work that every test would repeat, done once. `slow.takes_shortcuts` says for which tests."""

import gc

import pytest

from loopd.store import database, schema
from tests.support import slow


def pytest_collection_finish():
    # The collector would otherwise walk every imported module, again and again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def quick_databases():
    """An empty SQLite database gets a copy of the first migration's result, and never waits for the disk."""
    upgrade = schema.upgrade
    tune = database._tune_sqlite
    statements = []

    def upgrade_or_copy(connection):
        if not (slow.takes_shortcuts() and _is_empty_sqlite(connection)):
            upgrade(connection)
        elif statements:
            for statement in statements:
                connection.connection.execute(statement)
        else:
            upgrade(connection)
            statements.extend(list(connection.connection.iterdump())[1:-1])  # without BEGIN and COMMIT

    def tune_without_syncing(connection, record):
        tune(connection, record)
        if slow.takes_shortcuts():
            connection.execute("PRAGMA synchronous = OFF")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "upgrade", upgrade_or_copy)
        patch.setattr(database, "_tune_sqlite", tune_without_syncing)
        yield


def _is_empty_sqlite(connection):
    if connection.dialect.name != "sqlite":
        return False
    return not connection.exec_driver_sql("SELECT 1 FROM sqlite_master").first()
