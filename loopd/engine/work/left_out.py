"""New files that the base ignores are in no proposal. The worker hears of each once."""

from sqlmodel import col, select

from loopd.engine.open_run import OpenRun
from loopd.results import Objection
from loopd.store.tables import Proposal

LISTED = 20


def describe(paths: list[str]) -> str:
    named = ", ".join(paths[:LISTED])
    if len(paths) > LISTED:
        named += f" and {len(paths) - LISTED:,} more"
    return f"The repository's .gitignore leaves out {named}."


def objections(opened: OpenRun, proposal: Proposal) -> list[Objection]:
    if not proposal.left_out:
        return []
    earlier = select(Proposal.left_out).where(
        Proposal.run_id == proposal.run_id,
        Proposal.unfinished == "",
        col(Proposal.id) < proposal.id,
    )
    with opened.claim.engine.db.read() as session:
        told = {path for paths in session.exec(earlier) for path in paths}
    new = [path for path in proposal.left_out if path not in told]
    if not new:
        return []
    fix = "If the change needs any of that, make it again at a path that is not ignored."
    return [Objection("check", "left-out", f"{describe(new)} {fix}")]
