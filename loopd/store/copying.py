"""Copying a whole history: to a backup file, or into PostgreSQL."""

import os
from pathlib import Path

import sqlalchemy as sa
from sqlmodel import SQLModel

from loopd.errors import LoopdError
from loopd.store import audit, eval_tables, issue_tables, pull_tables, slack_tables  # noqa: F401 - so that their tables are copied
from loopd.store.database import Database


def backup(db: Database, file: Path) -> None:
    """A consistent copy, made while the daemon goes on writing."""
    if not db.is_sqlite:
        raise LoopdError("This history is in PostgreSQL. Back it up with pg_dump.")
    if file.exists():
        raise LoopdError(f"{file} exists. Name a new file.")
    if not file.parent.is_dir():
        raise LoopdError(f"{file.parent} is not a folder. Make it first.")
    partial = file.with_name(f".{file.name}.{os.getpid()}")
    partial.touch(0o600)
    try:
        with db.read() as session:
            session.connection().exec_driver_sql("VACUUM INTO ?", (str(partial.resolve()),))
        partial.rename(file)
    finally:
        partial.unlink(missing_ok=True)


def move(source: Database, target: Database) -> int:
    """Copy every row into an unused database, all or nothing. Gives the number of rows."""
    rows = 0
    with source.write() as old, target.write() as new:
        if audit.head(new)[0]:
            raise LoopdError("That database already holds a history. Name an empty one.")
        new.connection().execute(sa.delete(SQLModel.metadata.tables["fact"]))
        for table in SQLModel.metadata.sorted_tables:
            for batch in old.connection().execute(table.select()).mappings().partitions(200):
                new.connection().execute(table.insert(), [dict(row) for row in batch])
                rows += len(batch)
            if (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(f'"{table.name}"', serial.name)
                new.connection().execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    return rows
