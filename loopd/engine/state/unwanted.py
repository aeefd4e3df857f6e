"""A loop whose work nobody wants pauses itself."""

from collections import Counter

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.engine.state import notices
from loopd.store import audit
from loopd.store.tables import LoopState, Run

IN_A_ROW = 5


def pause_if_so(session: Session, config: Config, name: str) -> None:
    loop = config.loops.get(name)
    state = session.get(LoopState, name)
    # With no worker, the proposals are other people's, and saying no to them is the loop's job.
    if not (loop and loop.worker and state) or state.paused:
        return
    latest = _latest_decided(session, state)
    fates = Counter("reverted" if run.reverted else run.state for run in latest)
    if len(latest) < IN_A_ROW or "applied" in fates:
        return
    counts = ", ".join(f"{count} {fate}" for fate, count in fates.most_common())
    state.paused = True
    state.paused_why = f"It paused itself: none of its last {IN_A_ROW} proposals was wanted ({counts})."
    ids = [run.id for run in latest]
    audit.record(session, "loop.paused", loop=name, detail=state.paused_why, runs=ids)
    listed = "\n".join(f"{run.id}: {run.title}" for run in latest)
    text = f"{state.paused_why}\n{listed}\n{advice(config, name)}"
    notices.offer_resume(session, config, name, f"{name} has paused itself", text)


def remind(session: Session, config: Config) -> None:
    """One message is easily missed, and the loop would then have stopped for good."""
    for state in session.exec(select(LoopState).where(LoopState.paused_why != "")).all():
        if state.name in config.loops:
            title = f"Still waiting for a decision: {state.name} has paused itself"
            pause = notices.command(config, f"pause {state.name}")
            text = f"{state.paused_why}\n{pause} leaves it paused, and ends these reminders."
            notices.offer_resume(session, config, state.name, title, text)


def advice(config: Config, name: str) -> str:
    resume = notices.command(config, f"resume {name}")
    return f"`loopd stats {name}` shows what stops it. {resume} lets it go on."


def _latest_decided(session: Session, state: LoopState) -> list[Run]:
    decided = select(Run).where(
        Run.loop == state.name,
        col(Run.state).in_(["applied", "rejected", "expired"]),
        col(Run.proposal_id).is_not(None),
    )
    if state.resumed:
        decided = decided.where(col(Run.ended) > state.resumed)
    return list(session.exec(decided.order_by(col(Run.created).desc()).limit(IN_A_ROW)))
