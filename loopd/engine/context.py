"""What every part of the engine works with: the folder, the database and today's configuration."""

import io
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

from sqlmodel import Session, select

from loopd import holder
from loopd.config import folder
from loopd.config.folder import STATE, Config
from loopd.errors import LoopdError, Problem, Unavailable
from loopd.forges import hosting
from loopd.git.remote import Remote
from loopd.store import facts
from loopd.store.database import open_database
from loopd.store.tables import ConfigFile


class Engine:
    def __init__(self, root: Path) -> None:
        if not is_loopd_folder(root):
            raise LoopdError(f"{root} is not a loopd folder. Run `loopd init`, or name one with -C FOLDER.")
        self.root = root
        self.state = root / STATE
        self.bell = self.state / "bell"
        """A pipe on which this folder's daemon hears of new work."""
        self.db = open_database(root)
        self.db.on_new_work.append(self._ring if self.db.is_sqlite else self._call_nodes)
        self.on_new_config: Callable[[], None] = lambda: None
        self._active: tuple[object, Config] | None = None

    def config(self, session: Session | None = None) -> Config:
        """The configuration that the database holds, which is the same on every node."""
        if session is None:
            with self.db.read() as own:
                return self.config(own)
        version = facts.get(session, "config", {})
        active = self._active
        if active is None or active[0] != version:
            files = {file.path: file.data for file in session.exec(select(ConfigFile))}
            problems = [Problem(*each) for each in version.get("problems", [])]
            active = (version, folder.assemble(self.root, files, problems))
            self._active = active
            self.on_new_config()
        return active[1]

    def remote(self, repo: str, stop: Event | None = None) -> Remote:
        remote = hosting.remote(repo, self.root, self.state / "mirrors", self.config().settings)
        return replace(remote, stop=stop, signed_in=partial(self.remote, stop=stop))

    def _call_nodes(self) -> None:
        from loopd.store import wakeup

        with suppress(Unavailable), self.db.read() as session:
            wakeup.call(session, facts.get(session, "nodes", {}).keys() - {holder.me()})

    def _ring(self) -> None:
        # With no daemon there is no reader, and with a full pipe it is about to wake anyway.
        with suppress(OSError), io.FileIO(os.open(self.bell, os.O_WRONLY | os.O_NONBLOCK), "w") as pipe:
            pipe.write(b".")


def is_loopd_folder(root: Path) -> bool:
    """A node that follows the others through their database needs only an empty folder."""
    if root.is_dir() and "LOOPD_DATABASE" in os.environ:
        return True
    return any((root / name).exists() for name in (folder.SETTINGS, "loops", STATE))
