"""What keeps a loop from doing anything."""

from sqlalchemy import bindparam
from sqlmodel import Session, select

from loopd.config.folder import Config
from loopd.store import facts
from loopd.store.tables import LoopState

_PAUSED = select(LoopState.paused).where(LoopState.name == bindparam("loop"))


def reason(session: Session, config: Config, loop: str) -> str | None:
    if config.blockers:
        return f"The policy or the settings are in doubt. {config.blockers[0]}"
    if loop not in config.loops:
        return f"The loop {loop} has been removed. Put its file back, or cancel its runs."
    if facts.get(session, "paused"):
        return "All loops are paused. `loopd resume` lets them go on."
    if session.connection().execute(_PAUSED, {"loop": loop}).scalar():
        return f"The loop is paused. `loopd resume {loop}` lets it go on."
    return None
