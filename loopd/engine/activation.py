"""Making the folder's files the active configuration."""

import time
from typing import Any

from sqlmodel import Session, col, delete, select

from loopd.clock import now
from loopd.config import folder
from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.engine.state import jobs, nodes, notices
from loopd.errors import LoopdError
from loopd.store import audit, facts
from loopd.store.tables import ConfigFile, LoopState
from loopd.text import digest, inert, plural

RELOAD_WAIT = 3


def activate(engine: Engine, actor: str = "loopd") -> Config:
    """Store each good file, keep the last good version of each broken one, and say what changed."""
    if not engine.db.is_sqlite and not (engine.root / "loops").is_dir():
        return engine.config()  # a node with no loops of its own follows the others
    config, version = _load(engine)
    with engine.db.write() as session:
        before, problems = facts.get(session, "config", {}), version["problems"]
        if version != before:
            files = _store(session, config.files)
            facts.put(session, "config", version)
            audit.record(session, "config.changed", actor=actor, files=files, problems=problems)
            _account_from_now(session, config)
            _date_rules(session, config)
            _report(session, config, [each for each in problems if each not in before.get("problems", [])])
            jobs.release_held(session)
    return config


def for_command(engine: Engine, actor: str = "loopd") -> Config:
    """Only a daemon configures itself: a command may have another home, other rights or a stale checkout."""
    if not nodes.alive(engine):
        return activate(engine, actor)
    if engine.db.is_sqlite:
        version, deadline = _load(engine)[1], time.monotonic() + RELOAD_WAIT
        with engine.db.read() as session:
            while facts.get(session, "config") != version and time.monotonic() < deadline:
                time.sleep(0.05)
    return engine.config()


def _load(engine: Engine) -> tuple[Config, dict[str, Any]]:
    """The folder as it is, and what tells that version of it from others."""
    with engine.db.read() as session:
        stored = _stored(session)
        if facts.get(session, "moved"):
            raise LoopdError(
                "This history was moved to PostgreSQL. Set `database` in loopd.yaml, or LOOPD_DATABASE."
            )
    config = folder.load(engine.root, last_good=stored)
    hashes = sorted((path, digest(data)) for path, data in config.files.items())
    problems = [[inert(each.file), each.line, inert(each.message)] for each in config.problems]
    return config, {"hash": digest(repr(hashes)), "problems": problems}


def _stored(session: Session) -> dict[str, bytes]:
    return dict(session.exec(select(ConfigFile.path, ConfigFile.data)).all())


def _store(session: Session, files: dict[str, bytes]) -> dict[str, str | None]:
    """Gives the new hash of each file that changed."""
    stored = _stored(session)
    changed = sorted(path for path in {*stored, *files} if stored.get(path) != files.get(path))
    session.exec(delete(ConfigFile).where(col(ConfigFile.path).in_(changed)))
    session.add_all(ConfigFile(path=path, data=files[path]) for path in changed if path in files)
    return {path: digest(files[path]) if path in files else None for path in changed}


def _date_rules(session: Session, config: Config) -> None:
    since, today = facts.get(session, "rules", {}), now().isoformat()
    facts.put(session, "rules", {name: since.get(name, today) for name in config.policy.catalogue})


def _account_from_now(session: Session, config: Config) -> None:
    """A new or changed schedule has missed nothing."""
    states = {state.name: state for state in session.exec(select(LoopState))}
    for name in {*states, *config.loops}:
        loop = config.loops.get(name)
        schedule = f"{loop.schedule} {config.zone(loop)}" if loop and loop.schedule else ""
        state = states.get(name) or LoopState(name=name)
        if state.schedule != schedule:
            state.schedule, state.accounted = schedule, now()
        session.add(state)


def _report(session: Session, config: Config, new: list[list[object]]) -> None:
    if new:
        lines = [f"{file}:{line}: {message}" for file, line, message in new]
        held, kept = "Nothing passes the gate until this is fixed.", "Last good versions stay in use."
        text = "\n".join([*lines, held if config.blockers else kept])
        notices.send(session, config, f"{plural(len(new), 'problem')} in loopd's files", text)
