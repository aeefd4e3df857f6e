"""Bringing a database up to this release's tables."""

from pathlib import Path

import sqlalchemy as sa

from loopd.errors import LoopdError

MIGRATIONS = Path(__file__).with_name("migrations")


def is_current(engine: sa.Engine) -> bool:
    """Asked without Alembic, which takes half a second to import."""
    known = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    with engine.connect() as connection:
        if not sa.inspect(connection).has_table("alembic_version"):
            return False
        revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if revision and revision not in known:
        raise LoopdError(
            f"This database has format {revision}, from a newer loopd; this one knows up to {known[-1]}. "
            "It was left untouched. Upgrade loopd."
        )
    return revision == known[-1]


def upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
