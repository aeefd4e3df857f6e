"""What runs wait for, the work that they keep, and what VERIFY has yet to do."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _add("proposal", "unfinished", sa.String(), "")
    _add("proposal", "left_out", sa.JSON(), "[]")
    _add("proposal", "readings", sa.JSON(), "[]")
    _add("proposal", "not_run", sa.JSON(), "[]")
    for table in ("tick", "finding", "run"):
        _add(table, "asked_by", sa.JSON(), "[]")
    for table in ("finding", "run"):
        _add(table, "by_hand", sa.Boolean(), "0")
    _add("finding", "retried_by", sa.String(), "")
    _add("finding", "retries", sa.Integer(), "0")
    _add("tick", "only", sa.String(), "")
    _add("vote", "asked_for_run", sa.Boolean(), "0")
    _add("approval", "shortfall", sa.String(), "")
    _add("notice", "former_slack", sa.String(), "")
    _add("proposal", "content_digest", sa.String(), "")
    op.execute("UPDATE proposal SET content_digest = digest")
    _add("content", "handoff", sa.LargeBinary(), "")
    op.execute(sa.text("UPDATE content SET handoff = :none").bindparams(none=b""))
    op.add_column("run", sa.Column("kept_id", sa.Integer()))
    _add("run", "next_step", sa.Integer(), "0")
    _add("run", "answers", sa.JSON(), "[]")
    _add("run", "dollars", sa.Float(), "0")
    _add("run", "dollars_approved", sa.Float(), "0")
    _add("run", "failed_outside", sa.Boolean(), "0")
    op.execute("UPDATE run SET dollars = (SELECT coalesce(sum(cost), 0) FROM steplog WHERE run_id = run.id)")
    # A no used to cover every later opening and revision too.
    op.execute("UPDATE finding SET quiet = false WHERE wanted")
    _add("run", "reviews", sa.JSON(), "[]")
    _add("run", "their_head", sa.String(), "")
    op.create_index("ix_run_their_head", "run", ["their_head"])
    op.add_column("remark", sa.Column("proposal_id", sa.Integer()))
    op.add_column("remark", sa.Column("lesson", sa.String()))
    _add("remark", "failed_tries", sa.Integer(), "0")
    _add("remark", "path", sa.String(), "")
    _add("remark", "hunk", sa.String(), "")
    op.create_table(
        "point",
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("text", sa.String(), nullable=False),
    )
    _make_rows_for_pull_requests()
    _make_tables_for_issues()
    _say_what_runs_wait_for()
    _say_what_approvals_showed()
    _mark_secrets()
    _measure_rule_changes()
    _mark_partial_evaluations()
    _show_live_steps()
    _follow_landed_changes()
    _rate_and_resolve_findings()
    _index_what_pages_read()


def _add(table: str, name: str, kind: sa.types.TypeEngine[Any], default: str) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))


def _measure_rule_changes() -> None:
    _add("proposal", "measurements", sa.JSON(), "[]")
    _add("evaluation", "run_id", sa.String(), "")
    _add("evaluation", "given", sa.String(), "")
    _add("evaluation", "edit", sa.Integer(), "0")
    _add("trial", "given", sa.String(), "")


def _mark_partial_evaluations() -> None:
    """What was asked for was not stored. One that ran only a part of the last whole one counts as partial."""
    _add("evaluation", "partial", sa.Boolean(), "0")
    names = "id", "suite", "mode", "started"
    table = sa.table(
        "evaluation",
        *map(sa.column, names),
        sa.column("report", sa.JSON()),
        sa.column("partial", sa.Boolean()),
    )
    whole: dict[str, set[str]] = {}
    for row in op.get_bind().execute(sa.select(table).order_by(table.c.started)).all():
        ran = {each["fixture"] for each in row.report.get("results", [])}
        is_part = row.mode != "gate" and ran < whole.get(row.suite, set())
        if is_part or row.report.get("cut_short"):
            op.execute(table.update().where(table.c.id == row.id).values(partial=True))
        elif ran:
            whole[row.suite] = ran


def _make_rows_for_pull_requests() -> None:
    texts = ["loop", "repo", "run_id", "branch"]
    blank = {
        sa.String: dict.fromkeys(
            ["url", "state", "title", "description", "pushed", "pushing", "closing", "target_seen"], ""
        ),
        sa.JSON: dict.fromkeys(["heard", "to_answer", "replies", "reviews"], "[]"),
        sa.Boolean: {"taken_over": "0"},
        sa.Integer: {"rounds": "0"},
    }
    op.create_table(
        "pull",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("finding_id", sa.Integer(), nullable=False, index=True),
        *(sa.Column(name, sa.String(), nullable=False) for name in texts),
        *(
            sa.Column(name, kind(), nullable=False, server_default=default)
            for kind, defaults in blank.items()
            for name, default in defaults.items()
        ),
        *(sa.Column(name, TIME, nullable=False) for name in ("pushed_at", "next_look", "created")),
        sa.Column("seen_green", TIME),
        sa.Index("pull_by_loop", "loop", "state"),
    )
    op.add_column("run", sa.Column("pull_request", sa.String()))
    op.execute(
        """
        UPDATE run SET pull_request = CASE
            WHEN "open" THEN 'open' WHEN state = 'rejected' THEN 'closed' ELSE 'merged'
        END
        WHERE result LIKE 'http%://%'
        """
    )
    op.execute(
        """
        INSERT INTO pull (
            id, finding_id, loop, repo, run_id, branch, url, state, pushed, pushed_at, next_look, created
        )
        SELECT
            run.id, finding_id, loop, repo, run.id, 'loopd/' || loop || '/' || run.id, result, pull_request,
            proposal."commit", run.created, run.created, run.created
        FROM run JOIN proposal ON proposal.id = run.proposal_id
        WHERE pull_request IN ('open', 'closed')
        """
    )
    # One job now watches all of a loop's pull requests.
    op.execute(
        """
        DELETE FROM job WHERE kind = 'watch'
        AND id NOT IN (SELECT min(id) FROM job WHERE kind = 'watch' GROUP BY loop)
        """
    )
    op.execute("UPDATE job SET subject = loop WHERE kind = 'watch'")


def _make_tables_for_issues() -> None:
    op.create_table(
        "labelledissue",
        sa.Column("loop", sa.String(), primary_key=True),
        sa.Column("repo", sa.String(), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        *_required(sa.String(), "url", "state", "labeller", "title", "text", "digest"),
        *_required(sa.Boolean(), "told_of_edit"),
        *_required(TIME, "watermark"),
        *_required(sa.Integer(), "reads"),
        sa.Column("labelling", sa.String()),
    )
    op.create_table(
        "issuecomment",
        sa.Column("mark", sa.String(), primary_key=True),
        sa.Column("about", sa.String(), nullable=False, index=True),
        *_required(sa.String(), "loop", "repo", "text", "state", "question"),
        *_required(sa.Integer(), "number", "reads"),
        *_required(sa.Boolean(), "refused"),
        *_required(TIME, "created"),
        sa.Index("issue_comment_by_loop", "loop", "state"),
    )


def _required(kind: sa.types.TypeEngine[Any], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _say_what_runs_wait_for() -> None:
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


def _say_what_approvals_showed() -> None:
    _add("approval", "shown", sa.JSON(), "[]")
    names: sa.ColumnClause[Any] = sa.column("objections", sa.JSON())
    approval = sa.table(
        "approval", sa.column("id"), sa.column("proposal_id"), names, sa.column("shown", sa.JSON())
    )
    proposal = sa.table("proposal", sa.column("id"), sa.column("objections", sa.JSON()))
    both = sa.select(approval.c.id, names, proposal.c.objections).where(
        proposal.c.id == approval.c.proposal_id
    )
    connection = op.get_bind()
    for approval_id, named, objections in connection.execute(both).all():
        if shown := [each for each in objections if each["name"] in named]:
            connection.execute(approval.update().where(approval.c.id == approval_id).values(shown=shown))


def _mark_secrets() -> None:
    _add("content", "holds_secret", sa.Boolean(), "0")
    mark = sa.text(
        "UPDATE content SET holds_secret = true WHERE proposal_id IN "
        "(SELECT id FROM proposal WHERE CAST(objections AS TEXT) LIKE :violation)"
    )
    for rule in "secret-token", "private-key", "hard-coded-password":
        op.execute(mark.bindparams(violation=f'%"name": "{rule}:%'))


def _show_live_steps() -> None:
    _add("steplog", "readable", sa.String(), "")
    _add("steplog", "lines_cut", sa.Integer(), "0")
    _add("steplog", "live_id", sa.String(), "")
    op.create_table(
        "livestep",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("lease", sa.String(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("started", sa.DateTime(timezone=True), nullable=False),
        sa.Column("dollars", sa.Float(), nullable=False),
        sa.Column("readable", sa.String(), nullable=False),
        sa.Column("lines_cut", sa.Integer(), nullable=False),
    )


def _follow_landed_changes() -> None:
    _add("loopstate", "paused_why", sa.String(), "")
    op.add_column("loopstate", sa.Column("resumed", sa.DateTime(timezone=True)))
    op.add_column("run", sa.Column("passed_at_once", sa.Boolean()))
    op.execute(
        """
        UPDATE run SET passed_at_once = (
            SELECT attempt <= 1 AND CAST(objections AS TEXT) = '[]' FROM proposal
            WHERE run_id = run.id AND judged_under != '' ORDER BY id LIMIT 1
        )
        """
    )
    _add("run", "merged", sa.Boolean(), "0")
    _add("run", "reverted", sa.String(), "")
    op.execute(
        "UPDATE run SET merged = true "
        'WHERE result = (SELECT "commit" FROM proposal WHERE id = run.proposal_id)'
    )


def _rate_and_resolve_findings() -> None:
    """The next tick rates the open ones."""
    for name in ("rule", "scanner_rule", "resolved_by", "reason"):
        _add("finding", name, sa.String(), "")
    _add("finding", "severity", sa.String(), "medium")
    _add("finding", "is_secret", sa.Boolean(), "0")
    _add("finding", "is_gone", sa.Boolean(), "0")
    op.add_column("finding", sa.Column("resolution", sa.String()))
    op.add_column("finding", sa.Column("dismissed_as", sa.String()))
    op.add_column("finding", sa.Column("until", sa.Date()))
    op.execute("UPDATE finding SET resolution = 'unknown' WHERE state = 'closed'")
    _add("notice", "findings", sa.JSON(), "[]")


def _index_what_pages_read() -> None:
    op.create_index("approval_by_run_and_state", "approval", ["run_id", "state"])
    op.create_index("finding_by_closing", "finding", ["state", "closed"])
    kind = ["severity", "resolution", "rule", "scanner_rule", "repo"]
    op.create_index("finding_by_kind", "finding", ["state", *kind])
