"""What a worker changed. No git process is started for it, and no link that the worker made is followed."""

import difflib
import io
import os
import re
import stat
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from loopd.change import MAX_FILE_BYTES
from loopd.config.fixture import LINK, MAX_BYTES, PLAIN, PROGRAM, File
from loopd.errors import LoopdError
from loopd.evals.start import Start
from loopd.git import tree
from loopd.git.workspace import Workspace

MAX_KEPT = 20 << 20
Work = dict[str, File | None]
"""By path; None where it is deleted."""


def harness(name: str) -> str:
    """A file of loopd's that runs in the sandbox."""
    return (Path(__file__).with_name("harness") / name).read_text()


def read(space: Workspace, path: str) -> File | None:
    """None unless it is a file or a link, reached through real folders."""
    full = space.tree / path
    return read_path(full) if space.is_inside(path) and os.path.lexists(full) else None


def read_path(path: Path) -> File | None:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return File(LINK, os.fsencode(path.readlink()))
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_size > MAX_BYTES:
        raise LoopdError(f"{path.name} is over 100 MiB. Have sandbox.setup make it, or leave it out.")
    return File(PROGRAM if status.st_mode & 0o100 else PLAIN, path.read_bytes())


def put(space: Workspace, files: Mapping[str, File | None]) -> None:
    """Write and delete files, replacing whatever is in their way."""
    for path, file in files.items():
        if not (file or space.is_inside(path)):
            continue
        for folder in (space.tree / parent for parent in reversed(PurePosixPath(path).parents)):
            if folder.is_symlink() or not folder.is_dir():
                tree.remove(folder)
                folder.mkdir()
        target = space.tree / path
        tree.remove(target)
        if file and file.mode == LINK:
            target.symlink_to(os.fsdecode(file.data))
        elif file:
            target.write_bytes(file.data)
            target.chmod(int(file.mode[3:], 8))


def capture(space: Workspace, start: Start) -> tuple[Work, bytes | None]:
    """The changes as git would list them, and an archive of all changes if that is small enough."""
    listing = space.walk()
    present = listing.files
    ignored = _ignored(start, present - start.blobs.keys())
    work: Work = dict.fromkeys(sorted(start.blobs.keys() - present))
    size = 0
    for path in sorted(present - ignored):
        if (file := read_path(space.tree / path)) and not start.holds(path, file):
            work[path], size = file, size + len(file.data)
        if size > MAX_BYTES:
            raise LoopdError("The worker changed over 100 MiB. List what it builds in a .gitignore.")
    # Checkers may look at what was built, and at the worker's commits.
    unlisted = [*ignored, *_own_git_files(space, start)]
    if size + sum((space.tree / path).lstat().st_size for path in unlisted) > MAX_KEPT:
        return work, None
    folders = {str(folder) for path in work for folder in PurePosixPath(path).parents[:-1]}
    gone: Work = dict.fromkeys([*folders.difference(listing.folders), ".git/refs/heads"])
    return work, _pack(gone | work | {path: read_path(space.tree / path) for path in unlisted})


def _ignored(start: Start, new: set[str]) -> set[str]:
    """By the rules that the trial started with, since the worker could write others."""
    found = {path for path in new if {"node_modules", "__pycache__"} & {*path.split("/")}}
    for name, rules in start.contents(p for p in start.blobs if p.rpartition("/")[2] == ".gitignore").items():
        folder = name.removesuffix(".gitignore")
        lines = rules.decode("utf-8-sig", errors="replace").splitlines()
        usable = [line for line in lines if not line.rstrip().endswith(("\\", "!"))]
        spec = GitIgnoreSpec.from_lines(usable, backend="simple")
        found |= {p for p in new - found if p.startswith(folder) and spec.match_file(p[len(folder) :])}
    return found


def _own_git_files(space: Workspace, start: Start) -> list[str]:
    if not space.is_inside(".git/HEAD"):
        return []
    given = {f"objects/pack/{path.name}" for path in (start.objects / "pack").iterdir()}
    return [f".git/{path}" for path in tree.walk(space.tree / ".git", skip=given).files]


def _pack(work: Work) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, (path, file) in enumerate(work.items()):
            entry = zipfile.ZipInfo(str(number))
            entry.comment = os.fsencode(f"{file.mode if file else ''} {path}")  # A name must be UTF-8.
            is_large = file and len(file.data) > 1024
            archive.writestr(entry, file.data if file else b"", zipfile.ZIP_DEFLATED if is_large else None)
    return buffer.getvalue()


def restore(space: Workspace, packed: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        for entry in archive.infolist():
            mode, _, path = os.fsdecode(entry.comment).partition(" ")
            put(space, {path: File(mode, archive.read(entry)) if mode else None})


def text(data: bytes) -> str | None:
    return None if b"\0" in data or len(data) > MAX_FILE_BYTES else data.decode(errors="replace")


def diff(start: Start, work: Work) -> str:
    before = start.contents(work)
    return "".join(line for path in sorted(work) for line in _patch(path, before.get(path), work[path]))


def _patch(path: str, old: bytes | None, new: File | None) -> Iterator[str]:
    names = "/dev/null" if old is None else f"a/{path}", f"b/{path}" if new else "/dev/null"
    before, after = text(old or b""), text(new.data if new else b"")
    yield f"diff --git a/{path} b/{path}\n"
    if before is None or after is None:
        yield f"Binary files {names[0]} and {names[1]} differ\n"
        return
    for line in difflib.unified_diff(re.findall(".*\n|.+", before), re.findall(".*\n|.+", after), *names):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
