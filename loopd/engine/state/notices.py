"""The outbox. The engine says what people should hear; it does not know how that reaches them."""

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.engine.state import jobs
from loopd.store.tables import Approval, LoopState, Notice
from loopd.text import one_line, scrub


def send(
    session: Session, config: Config, title: str, text: str = "", *, loop: str = "", run: str = ""
) -> None:
    notice = Notice(kind="message", subject=run, loop=loop, title=one_line(title), text=scrub(text))
    _add(session, config, notice)


def about(session: Session, config: Config, approval: Approval, kind: str = "approval") -> None:
    _add(session, config, Notice(kind=kind, subject=approval.id))


def trouble(session: Session, config: Config, loop: str, part: str, cause: str, run: str = "") -> None:
    """Note what is wrong with a loop's ticks or runs, or that nothing is. Only a change is announced."""
    state = session.get(LoopState, loop)
    if state is None:
        return
    before = getattr(state, f"{part}_trouble")
    setattr(state, f"{part}_trouble", cause)
    if cause and not before:
        send(session, config, f"{loop}: its {part}s are failing", cause, loop=loop, run=run)
    elif before and not cause:
        send(session, config, f"{loop}: its {part}s work again", loop=loop)


def _add(session: Session, config: Config, notice: Notice) -> None:
    if config.settings.slack:
        session.add(notice)
        jobs.enqueue(session, "outbox", "slack")
