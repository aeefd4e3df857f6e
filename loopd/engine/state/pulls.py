"""loopd's pull requests, as rows: which a finding has, and what is to be done on each."""

from datetime import datetime, timedelta

from sqlmodel import Session, col, select, update

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.state import jobs, notices, outages
from loopd.store import audit, facts
from loopd.store.columns import new_id
from loopd.store.pull_tables import Pull, Reply, Thread
from loopd.store.tables import Finding, Run
from loopd.store.words import PullState

CONVERSATION = Thread()
TELL_EVERY = timedelta(days=1)

# For queries on findings.
_OPEN = select(Pull.id).where(Pull.finding_id == Finding.id, Pull.state == "open")
HAS_ONE_OPEN = _OPEN.exists()
IS_TAKEN_OVER = _OPEN.where(col(Pull.taken_over)).exists()


def open_for(session: Session, finding_id: int) -> Pull | None:
    return next(iter(_all_open_for(session, finding_id)), None)


def _all_open_for(session: Session, finding_id: int) -> list[Pull]:
    """The latest first. There are more if an old one was reopened, or an earlier release made them."""
    of_finding = select(Pull).where(Pull.finding_id == finding_id, Pull.state == "open")
    return list(session.exec(of_finding.order_by(col(Pull.created).desc())))


def set_state(session: Session, pull: Pull, state: PullState) -> None:
    """Each run that pushed to it shows the same."""
    pull.state = state
    if pull.url:
        pushed_to_it = update(Run).where(col(Run.loop) == pull.loop, col(Run.result) == pull.url)
        session.exec(pushed_to_it.values(pull_request=state))


def follow(session: Session, pull: Pull) -> None:
    jobs.enqueue(session, "follow", pull.id, pull.loop)


def say(session: Session, pull: Pull, text: str, thread: Thread = CONVERSATION) -> None:
    """`text` is Markdown, in which outside text has been made inert."""
    reply = Reply(new_id(), text, thread.id, thread.path, thread.line, thread.review)
    pull.replies = [*pull.replies, reply]
    follow(session, pull)


def answer(session: Session, pull: Pull, text: str) -> None:
    """Wherever the round was asked for."""
    for thread in dict.fromkeys(pull.to_answer):
        say(session, pull, text, thread)
    pull.to_answer = []


def close_soon(session: Session, finding_id: int, why: str) -> None:
    for pull in _all_open_for(session, finding_id):
        pull.closing = why
        follow(session, pull)


def keep_open(session: Session, finding_id: int) -> None:
    if pull := open_for(session, finding_id):
        pull.closing = ""


def tell_of_trouble(session: Session, config: Config, loop: str, cause: str) -> None:
    """Once a day for the loop, however many of its pull requests it affects."""
    fact = f"pull-trouble:{loop}"
    told = facts.get(session, fact)
    if told and now() - datetime.fromisoformat(told) < TELL_EVERY:
        return
    facts.put(session, fact, now().isoformat())
    _tell(session, config, loop, cause)


def tell_of_outage(session: Session, config: Config, loop: str, cause: str, service: str) -> None:
    is_new = not outages.is_speaking(session, loop, "polling")
    if outages.is_to_tell(session, config, loop, "polling", service, is_new):
        _tell(session, config, loop, notices.for_every_loop(cause, service))


def end_outage(session: Session, config: Config, loop: str) -> None:
    if outages.is_speaking(session, loop, "polling"):
        notices.send(session, config, f"{loop}: polling its pull requests works again", loop=loop)
    outages.forget(session, loop, "polling")


def _tell(session: Session, config: Config, loop: str, cause: str) -> None:
    audit.record(session, "pull-request.trouble", loop=loop, detail=cause)
    notices.send(session, config, f"{loop} cannot look after its pull requests", cause, loop=loop)
