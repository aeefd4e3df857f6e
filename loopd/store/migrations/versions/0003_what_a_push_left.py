"""What loopd last wrote on each pull request, and what had been asked for there by then."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("title", "description"):
        op.add_column("pull", sa.Column(name, sa.String(), nullable=False, server_default=""))
    op.add_column("pull", sa.Column("reviews", sa.JSON(), nullable=False, server_default="[]"))
    op.create_index("ix_run_their_head", "run", ["their_head"])
