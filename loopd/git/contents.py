"""Reading and writing single files of a workspace. No link that the worker made is followed."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from loopd.config.fixture import LINK, MAX_BYTES, PLAIN, PROGRAM, File
from loopd.errors import LoopdError
from loopd.git import tree
from loopd.git.workspace import Workspace

Files = Mapping[str, File | None]
"""By path; None where it is deleted."""


def read(space: Workspace, path: str) -> File | None:
    """None unless it is a file or a link, reached through real folders."""
    if space.is_inside(path) and os.path.lexists(space.tree / path):
        return read_path(space.tree / path)
    return None


def read_path(path: Path) -> File | None:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return File(LINK, os.fsencode(path.readlink()))
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_size > MAX_BYTES:
        raise LoopdError(f"{path.name} is over 100 MiB. Have sandbox.setup make it, or leave it out.")
    return File(PROGRAM if status.st_mode & stat.S_IXUSR else PLAIN, path.read_bytes())


def put(space: Workspace, files: Files) -> None:
    """Write and delete files, replacing whatever is in their way."""
    for path, file in files.items():
        if file:
            _write(space, path, file)
        elif space.is_inside(path):
            tree.remove(space.tree / path)


def _write(space: Workspace, path: str, file: File) -> None:
    for parent in reversed(PurePosixPath(path).parents):
        folder = space.tree / parent
        if folder.is_symlink() or not folder.is_dir():
            tree.remove(folder)
            folder.mkdir()
    target = space.tree / path
    tree.remove(target)
    if file.mode == LINK:
        target.symlink_to(os.fsdecode(file.data))
    else:
        target.write_bytes(file.data)
        target.chmod(stat.S_IMODE(int(file.mode, 8)))
