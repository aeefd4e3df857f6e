"""Finding and undoing whatever a step did to a checkout.

It goes by the time of an inode's last change, which the kernel sets, and which no step can set back.
"""

import os
from contextlib import suppress
from pathlib import Path

from loopd.git import tree
from loopd.git.tree import Listing


def moment(folder: Path) -> int:
    """The present, by the clock of the folder's file system."""
    folder.touch()
    return folder.stat().st_ctime_ns


def since(root: Path, paths: list[str] | set[str], start: int) -> set[str]:
    prefix = f"{root}/"
    return {path for path in paths if os.lstat(prefix + path).st_ctime_ns >= start}


def undo(root: Path, listing: Listing, tracked: set[str], start: int, folder_mode: int) -> bool:
    """Remove all but the tracked files that are as they were. False if nothing had been touched."""
    files = since(root, listing.files, start) | (listing.files - tracked)
    folders = since(root, ["", *listing.folders], start)
    strays = [*files, *listing.repositories, *listing.unusable]
    for path in strays:
        tree.remove(root / path)
    for path in folders:
        _reset_folder(root / path, folder_mode)
    if not strays and not folders:
        return False
    for path in reversed(listing.folders):
        with suppress(OSError):
            (root / path).rmdir()
    return True


def _reset_folder(folder: Path, mode: int) -> None:
    tree.remove_attributes(folder)
    folder.chmod(mode)
    folder.touch()
