"""A run that a person asks for in their own words. No detector is behind its finding."""

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.detect.detection import MAX_SIZE, Found
from loopd.engine.detect.reconcile import describe
from loopd.engine.state import admission, findings, holds
from loopd.engine.work import prompts
from loopd.errors import LoopdError, Refused
from loopd.policy.catalogue.entries import mask_secrets
from loopd.store import audit
from loopd.store.columns import new_id
from loopd.store.tables import Finding, Run
from loopd.text import one_line, scrub


def ask(engine: Engine, name: str, text: str, actor: str) -> list[Finding]:
    """Gives a finding for each of the loop's repositories. Each has a run, unless a limit holds it back."""
    with engine.db.write() as session:
        config = engine.config(session)
        found = found_for(config, name, text)
        if held := holds.reason(session, config, name):
            raise Refused(held)
        _close_failed(session, name)
        opened = []
        for repo in config.loop(name).places:
            finding = Finding(loop=name, repo=repo, key=found.key, by_hand=True, asked_by=[actor])
            describe(finding, found)
            opened.append(finding)
        session.add_all(opened)
        audit.record(session, "input.given", actor=actor, loop=name, finding=found.key, **found.data)
        admission.admit(session, config, name, only=found.key)
    return opened


def found_for(config: Config, name: str, text: str) -> Found:
    """Raises LoopdError if the loop could do nothing with it."""
    loop = config.loop(name)
    if not loop.worker:
        raise LoopdError(f"{name} has no worker, so it takes no input.")
    text = mask_secrets(scrub(text[: MAX_SIZE + 1]), config.policy).strip()
    if not text:
        raise LoopdError("The input is empty. Say what the worker should do.")
    found = Found(f"input-{new_id()}", one_line(text.splitlines()[0], 120), data={"input": text})
    if found.is_too_large:
        raise LoopdError(f"The input is over {MAX_SIZE:,} characters of JSON. Shorten it.")
    for step in loop.worker:
        try:
            prompts.task(step, name, found.fields, attempt=1)
        except LoopdError as error:
            fix = "To take input, put {% if finding.input is undefined %} around what needs the detector."
            raise LoopdError(f"{error} {fix}") from None
    return found


def _close_failed(session: Session, name: str) -> None:
    """As the next tick does in a loop with no detector. They can still be retried."""
    has_failed = select(Run.id).where(Run.id == Finding.last_run, Run.state == "failed").exists()
    failed = findings.open_in(name).where(col(Finding.by_hand), ~col(Finding.wanted), has_failed)
    closed = session.exec(failed).all()
    for finding in closed:
        findings.close(finding, findings.Settlement("dropped", reason="Its run failed."))
    findings.record(session, "closed", closed)
