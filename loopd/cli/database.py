"""db backup and db move."""

from pathlib import Path

import click

from loopd.cli.output import say
from loopd.engine.context import Engine
from loopd.engine.state import nodes
from loopd.errors import LoopdError
from loopd.store import copying, facts
from loopd.store.database import Database
from loopd.text import plural


@click.group("db")
def db_command() -> None:
    """Back up the history, or move it to PostgreSQL."""


@db_command.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.pass_obj
def backup_command(root: Path, file: Path) -> None:
    """Copy the SQLite database to FILE. The daemon may be running."""
    copying.backup(Engine(root).db, file)
    say(f"Wrote {file}. To restore it, stop loopd, delete .loopd/loopd.db*, and copy it to .loopd/loopd.db.")


@db_command.command("move")
@click.argument("url")
@click.pass_obj
def move_command(root: Path, url: str) -> None:
    """Copy the whole SQLite history into the empty PostgreSQL database at URL."""
    engine = Engine(root)
    if not engine.db.is_sqlite or not url.startswith("postgres"):
        raise LoopdError(
            "This moves from SQLite to postgresql://USER@HOST/NAME. Set `database` only afterwards."
        )
    if nodes.alive(engine):
        raise LoopdError("A daemon is up. Stop it first, or what it does meanwhile would be left behind.")
    rows = copying.move(engine.db, Database(url))
    with engine.db.write() as session:
        facts.put(session, "moved", True)
    say(f"Copied {plural(rows, 'row')}. Now set `database` in loopd.yaml, or LOOPD_DATABASE, to that URL.")
