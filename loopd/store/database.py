"""Opening the database, and its two kinds of transaction."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, ProgrammingError
from sqlmodel import Session

from loopd.config import yaml
from loopd.config.folder import SETTINGS, STATE, own_state
from loopd.errors import ConfigError, LoopdError, Refused, Unavailable
from loopd.store import audit, schema
from loopd.store.pin import Mark, Pin
from loopd.text import one_line, scrub

log = logging.getLogger("loopd")

FILE = "loopd.db"
ELSEWHERE = "elsewhere"
"""A file that says that this folder's daemon keeps its history in some other database than FILE."""
# A node that freezes inside a transaction loses it, or it would hold the write lock for ever.
_POSTGRES = {"connect_timeout": 10, "options": "-c idle_in_transaction_session_timeout=15s -c timezone=UTC"}
_NO_SUCH_TABLE = "42P01"


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _connect(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.on_new_work: list[Callable[[], None]] = []
        """Called after a transaction that added or removed a job."""
        self._writer = threading.Lock()
        self._pin: Pin | None = None
        with self._reported():
            if not schema.is_current(self.engine):
                with self.write() as session:
                    schema.upgrade(session.connection())

    def pin(self, state: Path, on_loss: Callable[[], None] = lambda: None) -> None:
        """Once the state folder or the history is deleted or replaced, let no transaction through."""
        paths = [state, state / ELSEWHERE]
        if self.is_sqlite:
            paths += [Path(f"{self.engine.url.database}{suffix}") for suffix in ("", "-wal", "-shm")]
        with self.read() as session:
            self._pin = Pin(paths, session, on_loss)

    def check_pin(self) -> None:
        if self._pin:
            self._pin.check_files()

    @contextmanager
    def read(self) -> Iterator[Session]:
        self.check_pin()
        with self._reported(), Session(self.engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Writers take turns, across processes and nodes: what one reads stays true until it commits."""
        with self._writer, self.read() as session:
            turn = "BEGIN IMMEDIATE" if self.is_sqlite else "SELECT pg_advisory_xact_lock(7410413)"
            session.connection().exec_driver_sql(turn)
            if self._pin:
                self._pin.check_log(session)
            yield session
            entries = audit.append_recorded(session)
            session.commit()
            if self._pin and entries:
                self._pin.mark = Mark(entries[-1]["seq"], entries[-1]["hash"])
        # An effect may follow, which must not rest on an intent that went into a deleted file.
        self.check_pin()
        for entry in entries:
            log.info("%s", entry["event"], extra={"entry": entry})
        if session.info.get("erasure") and self.is_sqlite:
            self._empty_journal()
        if session.info.get("new work"):
            for callback in self.on_new_work:
                callback()

    def _empty_journal(self) -> None:
        """It still holds the pages as they were."""
        with self.read() as session:
            session.connection().exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (IntegrityError, ProgrammingError) as error:
            if self._pin and getattr(error.orig, "sqlstate", None) == _NO_SUCH_TABLE:
                self._pin.lose("The database")
            raise
        except DBAPIError as error:
            raise Unavailable(f"The database is not usable: {one_line(scrub(str(error.orig)))}") from None


def note_erasure(session: Session) -> None:
    """What this transaction overwrites must not stay in SQLite's files."""
    session.info["erasure"] = True


def state_folder(root: Path) -> Path:
    state = own_state(root)
    if state.stat().st_mode & 0o077:
        state.chmod(0o700)
    if not (state / ".gitignore").exists():
        (state / ".gitignore").write_text("*\n")
    return state


def open_database(root: Path) -> Database:
    url = os.environ.get("LOOPD_DATABASE") or _configured_url(root)
    state = root / STATE
    if not url and (state / ELSEWHERE).exists():
        raise LoopdError(
            f"This folder's history is in {(state / ELSEWHERE).read_text()}. Set LOOPD_DATABASE as the "
            f"daemon has it, or `database` in {SETTINGS}. To use SQLite again, delete {state / ELSEWHERE}."
        )
    # Root may use another account's database, but must not be the one to make it.
    with suppress(Refused) if url or (state / FILE).exists() else nullcontext():
        state_folder(root)
    if url and not url.startswith("sqlite:///"):
        return Database(url)
    return Database(f"sqlite:///{root / url.removeprefix('sqlite:///') if url else state / FILE}")


def note_whereabouts(root: Path, db: Database) -> None:
    """A command that lacks the daemon's LOOPD_DATABASE must not pause an empty history, and say it did."""
    url = db.engine.url
    note = root / STATE / ELSEWHERE
    if url.database == str(root / STATE / FILE):
        note.unlink(missing_ok=True)
    else:
        note.write_text(url.set(drivername=url.get_backend_name(), query={}).render_as_string())


def _configured_url(root: Path) -> str | None:
    try:
        file = root / SETTINGS
        data = yaml.parse(yaml.read(file, SETTINGS), SETTINGS).data if file.exists() else {}
    except ConfigError:
        # The last good settings are in the database, which in this case must be the local one.
        if (root / STATE / FILE).exists() and not (root / STATE / ELSEWHERE).exists():
            return None
        raise
    url = data.get("database") if isinstance(data, dict) else None
    return url if isinstance(url, str) else None


def _connect(url: str) -> sa.Engine:
    if url.startswith("sqlite:///"):
        address = sa.URL.create("sqlite", database=url.removeprefix("sqlite:///"))
        engine = sa.create_engine(
            address, connect_args={"timeout": 20, "isolation_level": None}, max_overflow=-1
        )
        sa.event.listen(engine, "connect", _tune_sqlite)
        return engine
    url, known = re.subn(r"^postgres(ql)?(\+psycopg)?://", "postgresql+psycopg://", url)
    try:
        if known:
            return sa.create_engine(url, connect_args=_POSTGRES, pool_pre_ping=True, max_overflow=-1)
    except ImportError:
        raise LoopdError("PostgreSQL needs the postgres extra. Install loopd with [postgres].") from None
    except (ArgumentError, ValueError):
        pass
    raise LoopdError("database: Write postgresql://USER@HOST/NAME, or leave it out for SQLite.")


def _tune_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA secure_delete = ON")
    # FULL: an intent that a power cut could undo would let an effect happen twice.
    connection.execute("PRAGMA synchronous = FULL")
