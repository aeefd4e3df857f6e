"""A check that fails without the change too. More attempts seldom help, and a mended branch does.

loopd cannot tell whether to make that check pass is the task. The agent can, so it is told first.
"""

from datetime import datetime, timedelta
from itertools import pairwise

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.engine.open_run import OpenRun
from loopd.engine.state import retries, runs
from loopd.results import Objection
from loopd.store.tables import Proposal, Run
from loopd.text import one_line

FIRST_WAIT = timedelta(minutes=15)
PATIENCE = timedelta(hours=12)


def has_branch_moved(opened: OpenRun, to_mend: list[Objection]) -> bool:
    """Since the base on which a check fails, so that it may have been mended."""
    remote = opened.runner.remote
    if remote is None or not any(each.fails_on_base for each in to_mend):
        return False
    with opened.claim.waiting_on_remote():
        _, tip = remote.fetch(opened.loop.branch)
    return tip != opened.space.base


def left_alone_since(session: Session, run: Run, to_mend: list[Objection]) -> datetime | None:
    """Since when the agent has changed nothing, having heard that the base fails too."""
    if not to_mend or not all(each.fails_on_base for each in to_mend):
        return None
    finished = select(Proposal).where(Proposal.run_id == run.id, Proposal.unfinished == "")
    proposals = session.exec(finished.order_by(col(Proposal.id))).all()
    since = None
    for before, after in pairwise(proposals):
        is_red = any(each.fails_on_base for each in before.objections)
        is_new_attempt = after.attempt != before.attempt
        if not is_red or (is_new_attempt and after.content_digest != before.content_digest):
            since = None
        elif is_new_attempt:
            since = since or after.created
    return since


def next_look(session: Session, run: Run, since: datetime) -> datetime | None:
    """When to replay the change, if it is to wait for its branch. Each wait is as long as all before it."""
    if now() >= since + PATIENCE or not _has_landed_before(session, run):
        return None
    return min(now() + max(now() - since, FIRST_WAIT), since + PATIENCE)


def wait(session: Session, opened: OpenRun, to_mend: list[Objection], until: datetime) -> None:
    run = opened.run
    check = one_line(to_mend[0].name, 80)
    detail = f"`{check}` fails on {run.branch} too, so the change waits for that to be mended."
    runs.wait(session, run, "replay", "base", detail, until)
    retries.take_up_edit(session, opened.latest_config(session), run)


def is_owed_an_attempt(opened: OpenRun) -> bool:
    """Its replay conflicts, and its attempts went on a red base. Only one, or a busy branch costs no end."""
    run = opened.run
    if run.stage != "replay" or opened.proposal is None or run.attempts != run.attempt_limit:
        return False
    return any(each.fails_on_base for each in opened.proposal.objections)


def _has_landed_before(session: Session, run: Run) -> bool:
    """A check that has never passed is more likely wrong than red."""
    # A run is live again during a round on its pull request.
    has_landed = (col(Run.state) == "applied") | col(Run.pull_request).is_not(None)
    landed = select(Run.id).where(Run.loop == run.loop, has_landed, Run.repo == run.repo)
    return session.exec(landed.limit(1)).first() is not None
