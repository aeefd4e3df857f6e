"""A finished trial's files, kept so that it can be graded again.

A commit would not do: checkers may look at what was built, and at the worker's own commits.
"""

import io
import os
import zipfile
from pathlib import PurePosixPath

from loopd.config.fixture import File
from loopd.git import contents, tree
from loopd.git.contents import Files
from loopd.git.workspace import Workspace

MAX_BYTES = 20 << 20
WORTH_COMPRESSING = 1024


def pack(space: Workspace, listing: tree.Listing, changed: Files, ignored: set[str]) -> bytes | None:
    """None if it would be too large."""
    unlisted = [*ignored, *_own_git_files(space)]
    size = sum(len(file.data) for file in changed.values() if file)
    size += sum((space.tree / path).lstat().st_size for path in unlisted)
    if size > MAX_BYTES:
        return None
    folders = {str(folder) for path in changed for folder in PurePosixPath(path).parents[:-1]}
    gone = [*folders.difference(listing.folders), ".git/refs/heads"]
    files: dict[str, File | None] = dict.fromkeys(gone)
    files.update(changed)
    for path in unlisted:
        files[path] = contents.read_path(space.tree / path)
    return _zipped(files)


def restore(space: Workspace, packed: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        for entry in archive.infolist():
            mode, _, path = os.fsdecode(entry.comment).partition(" ")
            contents.put(space, {path: File(mode, archive.read(entry)) if mode else None})


def _own_git_files(space: Workspace) -> list[str]:
    assert space.objects
    if not space.is_inside(".git/HEAD"):
        return []
    given = {f"objects/pack/{path.name}" for path in (space.objects / "pack").iterdir()}
    return [f".git/{path}" for path in tree.walk(space.tree / ".git", skip=given).files]


def _zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, (path, file) in enumerate(files.items()):
            mode, data = file or File("", b"")
            entry = zipfile.ZipInfo(str(number))
            entry.comment = os.fsencode(f"{mode} {path}")  # A name must be UTF-8.
            if len(data) > WORTH_COMPRESSING:
                entry.compress_type = zipfile.ZIP_DEFLATED
            archive.writestr(entry, data)
    return buffer.getvalue()
