"""What a run waits for."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("run", sa.Column("waits_for", sa.String()))
    op.execute(
        """
        UPDATE run SET waits_for = CASE
            WHEN id IN (SELECT run_id FROM approval WHERE state = 'pending') THEN 'person'
            WHEN detail LIKE '%loopd will try again.' THEN 'trouble'
            WHEN detail LIKE 'Today''s tokens%' THEN 'budget'
            WHEN detail LIKE '%quota%' THEN 'quota'
            ELSE 'hold'
        END
        WHERE state = 'waiting'
        """
    )
