"""Making the folder's files the active configuration."""

from sqlmodel import Session, col, delete, select

from loopd.config import folder
from loopd.config.folder import Config
from loopd.engine import jobs, nodes, notices
from loopd.engine.context import Engine
from loopd.errors import LoopdError
from loopd.store import audit, facts
from loopd.store.columns import now
from loopd.store.tables import ConfigFile, LoopState
from loopd.text import digest, inert, plural


def activate(engine: Engine, actor: str = "loopd") -> Config:
    """Store each good file, keep the last good version of each broken one, and say what changed."""
    if not engine.db.is_sqlite and not (engine.root / "loops").is_dir():
        return engine.config()  # a node with no loops of its own follows the others
    with engine.db.read() as session:
        stored = _stored(session)
        if facts.get(session, "moved"):
            raise LoopdError(
                "This history was moved to PostgreSQL. Set `database` in loopd.yaml, or LOOPD_DATABASE."
            )
    config = folder.load(engine.root, last_good=stored)
    hashes = {path: digest(data) for path, data in config.files.items()}
    problems = [[inert(each.file), each.line, inert(each.message)] for each in config.problems]
    version = {"hash": digest(repr(sorted(hashes.items()))), "problems": problems}
    with engine.db.write() as session:
        before = facts.get(session, "config", {})
        if version != before:
            changed = _store(session, config.files)
            facts.put(session, "config", version)
            files = {path: hashes.get(path) for path in changed}
            audit.record(session, "config.changed", actor=actor, files=files, problems=problems)
            _account_from_now(session, config)
            since = facts.get(session, "rules", {})
            facts.put(
                session,
                "rules",
                {name: since.get(name, now().isoformat()) for name in config.policy.catalogue},
            )
            _report(session, config, [each for each in problems if each not in before.get("problems", [])])
            jobs.release_held(session)
    return config


def for_command(engine: Engine, actor: str = "loopd") -> Config:
    """Like `activate`, but a command in some stale checkout must not reconfigure a running cluster."""
    if not engine.db.is_sqlite and nodes.alive(engine):
        return engine.config()
    return activate(engine, actor)


def _stored(session: Session) -> dict[str, bytes]:
    return dict(session.exec(select(ConfigFile.path, ConfigFile.data)).all())


def _store(session: Session, files: dict[str, bytes]) -> list[str]:
    stored = _stored(session)
    changed = sorted(path for path in {*stored, *files} if stored.get(path) != files.get(path))
    session.exec(delete(ConfigFile).where(col(ConfigFile.path).in_(changed)))
    session.add_all(ConfigFile(path=path, data=files[path]) for path in changed if path in files)
    return changed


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
        effect = (
            "Nothing passes the gate until this is fixed."
            if config.doubts
            else "Last good versions stay in use."
        )
        notices.send(
            session, config, f"{plural(len(new), 'problem')} in loopd's files", "\n".join([*lines, effect])
        )
