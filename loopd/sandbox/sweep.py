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
            if path.lstat().st_uid == os.geteuid() and holder.is_dead(scratch.holder.read_text()):
                _clear(scratch)


def _clear(scratch: Scratch) -> None:
    scratch.kill()
    if scratch.container.exists():
        from loopd.sandbox.docker import remove_orphans

        remove_orphans()
    scratch.remove()
