"""Noticing that the history a process works from is no longer the one that commands would open."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from loopd.errors import Exit, Unavailable
from loopd.store.tables import AuditEntry

_HASH = select(AuditEntry.hash).where(AuditEntry.seq == bindparam("seq"))


class HistoryLost(Unavailable):
    """To a job it is an outage, so nothing is blamed on a run. For the process it is the end."""

    exit_code = Exit.USAGE


@dataclass(frozen=True)
class Mark:
    """An entry of the audit log."""

    seq: int
    hash: str


class Pin:
    """A deleted SQLite file goes on working for whoever has it open, and `pause` would go to another."""

    def __init__(self, paths: Iterable[Path], session: Session, on_loss: Callable[[], None]) -> None:
        newest = select(AuditEntry.seq, AuditEntry.hash).order_by(col(AuditEntry.seq).desc()).limit(1)
        self.mark = Mark(*session.exec(newest).first() or (0, ""))
        self._files = {path: _identity(path) for path in paths}
        self._on_loss = on_loss
        self._lost = ""

    def check_files(self) -> None:
        if self._lost:
            self.lose(self._lost)
        for path, identity in self._files.items():
            if _identity(path) != identity:
                self.lose(str(path))

    def check_log(self, session: Session) -> None:
        """Finds a database that was overwritten in place, or restored on its server."""
        found = session.connection().execute(_HASH, {"seq": self.mark.seq}).scalar()
        if self.mark.seq and found != self.mark.hash:
            self.lose("The database")

    def lose(self, what: str) -> NoReturn:
        if not self._lost:
            self._lost = what
            self._on_loss()
        raise HistoryLost(
            f"{self._lost} was deleted or replaced while loopd was running, so loopd has stopped. "
            "Put back the history that you want, see with `loopd status` what is paused, and start it again."
        )


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino
