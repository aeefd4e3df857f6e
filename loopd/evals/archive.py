"""A finished trial's files, kept so that it can be graded again.

A commit would not do: checkers may look at what was built, and at the worker's own commits.
"""

import io
import os
import zipfile
import zlib
from pathlib import PurePosixPath

from loopd.config.fixture import File
from loopd.git import contents, tree
from loopd.git.contents import Files
from loopd.git.workspace import Workspace
from loopd.text import secret_values

MAX_BYTES = 20 << 20
WORTH_COMPRESSING = 1024


def pack(
    space: Workspace,
    listing: tree.Listing,
    changed: Files,
    ignored: set[str],
    passed: list[str],
) -> bytes | None:
    """None if it would be too large, or could hold a secret. `passed` names the step's variables."""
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
    if _may_hold_a_secret(files, passed):
        return None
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


def _may_hold_a_secret(files: Files, passed: list[str]) -> bool:
    secrets = [os.fsencode(secret.strip()) for secret in secret_values(passed)]
    given = [os.fsencode(os.environ.get(name, "")) for name in passed]
    was_given_one = any(secret in value for secret in secrets for value in given)
    for path, file in files.items():
        data = file.data if file else b""
        if file and path.startswith(".git/objects/"):
            unpacked = _loose_object(data)
            if unpacked is None and was_given_one:
                return True
            data = unpacked or data
        if any(secret in data or secret in os.fsencode(path) for secret in secrets):
            return True
    return False


def _loose_object(data: bytes) -> bytes | None:
    """None for what cannot be searched, such as a pack."""
    inflater = zlib.decompressobj()
    try:
        unpacked = inflater.decompress(data, MAX_BYTES)
    except zlib.error:
        return None
    return unpacked if inflater.eof else None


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
