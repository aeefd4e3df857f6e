"""Making the folder's files the active configuration."""

import time
from collections.abc import Collection
from typing import Any

from sqlmodel import Session, col, delete, select

from loopd.clock import now
from loopd.config import folder
from loopd.config.folder import Config
from loopd.engine import versions
from loopd.engine.context import Engine
from loopd.engine.gate import voters
from loopd.engine.state import jobs, nodes, notices, retries, runs
from loopd.errors import LoopdError, Problem
from loopd.store import audit, facts
from loopd.store.tables import ConfigFile, LoopState
from loopd.text import digest, inert, plural

RELOAD_WAIT = 3

Version = dict[str, Any]
"""What tells one state of the folder from another: hashes of its good files and policy, and its problems."""


def activate(engine: Engine, actor: str = "loopd") -> Config:
    """Store each good file, keep the last good version of each broken one, and say what changed."""
    # A node with no loops of its own follows the others.
    if not engine.db.is_sqlite and not (engine.root / "loops").is_dir():
        return engine.config()
    config = _load(engine)
    version = _version(config)
    with engine.db.write() as session:
        before = facts.get(session, "config", {})
        if version == before:
            return config
        previous = folder.assemble(engine.root, _stored(session), [])
        changed_files = _store(session, config.files)
        facts.put(session, "config", version)
        problems = version["problems"]
        entry: dict[str, Any] = {"files": changed_files, "problems": problems}
        audit.record(session, "config.changed", actor=actor, **entry, **versions.keep(session, config))
        if previous.files:
            versions.tell_what_loosened(session, previous, config, actor)
        for approval in voters.pending(session):
            voters.watch(session, config, approval)
            # Its buttons and its approvers may be others now.
            notices.about(session, config, approval)
        _follow_schedules(session, config)
        _date_rules(session, config)
        new_problems = [Problem(*each) for each in problems if each not in before.get("problems", [])]
        if new_problems:
            _report(session, config, new_problems)
        jobs.release_held(session)
        _retry_what_may_be_mended(session, config, changed_files)
    return config


def for_command(engine: Engine, actor: str = "loopd") -> Config:
    """Only a daemon configures itself: a command may have another home, other rights or a stale checkout."""
    if not nodes.alive(engine):
        return activate(engine, actor)
    if engine.db.is_sqlite:
        _wait_for_reload(engine)
    return engine.config()


def _wait_for_reload(engine: Engine) -> None:
    version = _version(_load(engine))
    deadline = time.monotonic() + RELOAD_WAIT
    with engine.db.read() as session:
        while facts.get(session, "config") != version and time.monotonic() < deadline:
            time.sleep(0.05)


def _load(engine: Engine) -> Config:
    with engine.db.read() as session:
        last_good = _stored(session)
        if facts.get(session, "moved"):
            fix = "Set `database` in loopd.yaml, or LOOPD_DATABASE."
            raise LoopdError(f"This history was moved to PostgreSQL. {fix}")
    return folder.load(engine.root, last_good)


def _version(config: Config) -> Version:
    hashes = sorted((path, digest(data)) for path, data in config.files.items())
    problems = [[inert(each.file), each.line, inert(each.message)] for each in config.problems]
    # An upgrade changes the built-in policy, and no file.
    return {"hash": digest(repr(hashes)), "policy": config.policy.hash, "problems": problems}


def _stored(session: Session) -> dict[str, bytes]:
    return dict(session.exec(select(ConfigFile.path, ConfigFile.data)).all())


def _store(session: Session, files: dict[str, bytes]) -> dict[str, str | None]:
    """Gives the new hash of each file that changed, or None where it has gone."""
    stored = _stored(session)
    changed = sorted(path for path in {*stored, *files} if stored.get(path) != files.get(path))
    session.exec(delete(ConfigFile).where(col(ConfigFile.path).in_(changed)))
    hashes: dict[str, str | None] = dict.fromkeys(changed)
    for path in changed:
        if path in files:
            session.add(ConfigFile(path=path, data=files[path]))
            hashes[path] = digest(files[path])
    return hashes


def _date_rules(session: Session, config: Config) -> None:
    """Lessons count what was raised before each catalogue entry existed, and since."""
    since = facts.get(session, "rules", {})
    today = now().isoformat()
    facts.put(session, "rules", {name: since.get(name, today) for name in config.policy.catalogue})


def _follow_schedules(session: Session, config: Config) -> None:
    """A new or changed schedule has missed nothing."""
    states = {state.name: state for state in session.exec(select(LoopState))}
    for name in {*states, *config.loops}:
        loop = config.loops.get(name)
        schedule = ""
        if loop and loop.schedule:
            schedule = f"{loop.schedule} {config.zone(loop)}"
        if name not in states:
            facts.put(session, f"added:{name}", now().isoformat())
        state = states.get(name) or LoopState(name=name)
        if state.schedule != schedule:
            state.schedule = schedule
            state.accounted = now()
        session.add(state)


def _retry_what_may_be_mended(session: Session, config: Config, changed_files: Collection[str]) -> None:
    """A loop's own file may mend any failure. Settings and policies mend those outside the change."""
    shared = {file for file in changed_files if file == folder.SETTINGS or file.startswith("policies/")}
    edited = config.loops_reading(changed_files)
    retries.retry_failed(session, config, edited)
    if shared:
        retries.retry_failed(session, config, config.loops, only_outside=True)
    runs.admit_waiting(session, [name for name, loop in config.loops.items() if not loop.is_monitor])


def _report(session: Session, config: Config, problems: list[Problem]) -> None:
    lines = [str(each) for each in problems]
    if config.blockers:
        lines.append("Nothing passes the gate until this is fixed.")
    else:
        lines.append("Last good versions stay in use.")
    title = f"{plural(len(problems), 'problem')} in loopd's files"
    notices.send(session, config, title, "\n".join(lines))
