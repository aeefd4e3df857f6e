"""The outbox: what people should hear. `slack/outbox.py` delivers it."""

from typing import Literal

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.engine.state import jobs, outages
from loopd.store.tables import Approval, LoopState, Notice, Run
from loopd.text import one_line, scrub

Part = Literal["tick", "run"]


def command(config: Config, words: str) -> str:
    """A command to name in a message. Whoever reads that may have no shell on loopd's host."""
    return f"`/loopd {words}` in Slack" if config.settings.slack else f"`loopd {words}`"


def send(
    session: Session, config: Config, title: str, text: str = "", *, loop: str = "", run: str = ""
) -> None:
    notice = Notice(kind="message", subject=run, loop=loop, title=one_line(title), text=scrub(text))
    _add(session, config, notice)


def digest(session: Session, config: Config, loop: str, title: str, text: str, findings: list[int]) -> None:
    notice = Notice(kind="digest", loop=loop, title=one_line(title), text=scrub(text), findings=findings)
    _add(session, config, notice)


def send_last(session: Session, former: Config, title: str, text: str) -> None:
    """To the channel of settings that are being replaced."""
    assert former.settings.slack
    slack = former.settings.slack.model_dump_json()
    _add(session, former, Notice(kind="message", title=title, text=scrub(text), former_slack=slack))


def offer_retry(session: Session, config: Config, run: Run, what_happened: str, text: str) -> None:
    """loopd will do no more for the run's finding unless a person asks."""
    title = one_line(f"{run.loop}, {what_happened}: {run.title}")
    _add(session, config, Notice(kind="retry", subject=run.id, loop=run.loop, title=title, text=scrub(text)))


def offer_resume(session: Session, config: Config, loop: str, title: str, text: str) -> None:
    _add(session, config, Notice(kind="resume", loop=loop, title=one_line(title), text=scrub(text)))


def report(session: Session, config: Config, run: Run, text: str) -> None:
    title = one_line(f"{run.loop}: {run.title}")
    _add(session, config, Notice(kind="report", subject=run.id, loop=run.loop, title=title, text=scrub(text)))


def about(session: Session, config: Config, approval: Approval) -> None:
    """Post the approval's messages, or bring them up to date."""
    _add(session, config, Notice(kind="approval", subject=approval.id))


def remind(session: Session, config: Config, approval: Approval) -> None:
    _add(session, config, Notice(kind="reminder", subject=approval.id))


def trouble(
    session: Session, config: Config, loop: str, part: Part, cause: str, run: str = "", service: str = ""
) -> None:
    """Note what is wrong with a loop's ticks or runs. People hear only when it starts."""
    state = session.get(LoopState, loop)
    if state is None:
        return
    is_new = not _swap_trouble(state, part, cause)
    if outages.is_to_tell(session, config, loop, part, service, is_new):
        title = f"{loop}: its {part}s are failing"
        send(session, config, title, for_every_loop(cause, service), loop=loop, run=run)


def for_every_loop(cause: str, service: str) -> str:
    if not service:
        return cause
    return f"{cause}\nAny other loop that needs {service} waits too, with no message of its own."


def recovered(session: Session, config: Config, loop: str, part: Part) -> None:
    state = session.get(LoopState, loop)
    if state and _swap_trouble(state, part, "") and outages.forget(session, loop, part):
        send(session, config, f"{loop}: its {part}s work again", loop=loop)


def _swap_trouble(state: LoopState, part: Part, cause: str) -> str:
    """Gives the cause that was noted before."""
    if part == "tick":
        before = state.tick_trouble
        state.tick_trouble = cause
    else:
        before = state.run_trouble
        state.run_trouble = cause
    return before


def _add(session: Session, config: Config, notice: Notice) -> None:
    if config.settings.slack:
        session.add(notice)
        jobs.enqueue(session, "outbox", "slack")
