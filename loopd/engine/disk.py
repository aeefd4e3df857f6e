"""A step that fills the disk. Nothing can be stored until there is room again."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopd.git import tree
from loopd.git.workspace import Workspace

FULL_BELOW = 16 << 20


class Measure(NamedTuple):
    free: int
    at: float
    """By the clock that dates files."""


def measure(space: Workspace) -> Measure:
    return Measure(shutil.disk_usage(space.root).free, time.time())


def clear_if_filled(space: Workspace, before: Measure) -> bool:
    """If the disk is full, and the step's files took most of the room that there was, remove them."""
    if measure(space).free >= FULL_BELOW:
        return False
    folders = [space.tree, space.root / "handoff"]
    written = sum(_written_since(folder, before.at) for folder in folders)
    if written <= before.free / 2:
        return False
    for folder in folders:
        tree.remove(folder)
        folder.mkdir()
    return True


def _written_since(folder: Path, moment: float) -> int:
    """In bytes, wherever they are: a step may also add to a tracked file, or write under .git."""
    written = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                status = Path(parent, name).lstat()
                if status.st_ctime >= moment:
                    written += status.st_size
    return written
