"""A step that fills the disk. Nothing can be stored until there is room again."""

import shutil
from contextlib import suppress

from loopd.git import tree
from loopd.git.workspace import Workspace

FULL_BELOW = 16 << 20


def free(space: Workspace) -> int:
    return shutil.disk_usage(space.root).free


def clear_if_filled(space: Workspace, free_before: int) -> bool:
    """If the disk is full, and the step's files took most of the room that there was, remove them."""
    if free(space) >= FULL_BELOW:
        return False
    folders = [space.tree, space.root / "handoff"]
    taken = 0
    for folder in folders:
        with suppress(OSError):
            written = tree.walk(folder).files - space.tracked().keys()
            taken += sum((folder / path).lstat().st_size for path in written)
    if taken < free_before / 2:
        return False
    for folder in folders:
        tree.remove(folder)
        folder.mkdir()
    return True
