"""Clearing up after a loopd that was killed."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from loopd import holder
from loopd.errors import LoopdError
from loopd.sandbox.scratch import PREFIX, Scratch


def sweep() -> None:
    """Remove the processes, containers and temporary folders of dead holders, and only those."""
    for path in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        # What cannot be cleared now keeps its folder, and so is tried again next time.
        with suppress(OSError, ValueError, LoopdError):
            scratch = Scratch(path)
            if path.lstat().st_uid == os.geteuid() and _is_abandoned(scratch):
                _clear(scratch)


def _is_abandoned(scratch: Scratch) -> bool:
    name = scratch.holder.read_text()
    if holder.is_dead(name):
        return True
    # A folder on disk outlasts a power cut, after which its holder's process id says nothing.
    is_from_here = name.startswith(f"{os.uname().nodename}:")
    return is_from_here and scratch.boot.read_text() not in ("", holder.boot())


def _clear(scratch: Scratch) -> None:
    scratch.kill()
    if scratch.container.exists():
        from loopd.sandbox.docker import remove_orphans

        remove_orphans()
    scratch.remove()
