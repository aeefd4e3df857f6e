"""Files in Git LFS. loopd downloads them, and uploads none. No filter ever runs."""

import hashlib
import re
import shutil
import stat
from collections.abc import Collection, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from loopd.errors import Refused
from loopd.git import attributes, directory, files, submodules
from loopd.git.command import Git, split
from loopd.git.remote import Remote

MAX_POINTER = 1024
_POINTER = re.compile(rb"version \S+\r?\noid sha256:([0-9a-f]{64})\r?\nsize (\d{1,15})\s*")
_FILE_MODES = ("100644", "100755")


class Pointer(NamedTuple):
    blob: str
    oid: str
    size: int


def is_installed() -> bool:
    return shutil.which("git-lfs") is not None


def among(git: Git, tree: str, paths: Collection[str]) -> set[str]:
    """Those of the paths that this tree's attributes give to LFS."""
    found = attributes.values(git, [tree], paths, "filter")
    return {path for path in found if "filter=lfs" in found[path]}


def pointers(git: Git, commit: str) -> dict[str, Pointer]:
    """By path."""
    blobs = _blobs(git, commit)
    blobs = {path: blobs[path] for path in among(git, commit, blobs)}
    small = [blob for blob, size in git.sizes(blobs.values()).items() if size < MAX_POINTER]
    parsed = {}
    for blob, data in zip(small, git.blobs(small), strict=True):
        if found := _POINTER.fullmatch(data):
            parsed[blob] = Pointer(blob, found[1].decode(), int(found[2]))
    return {path: parsed[blob] for path, blob in blobs.items() if blob in parsed}


def lay_out(git: Git, remote: Remote, trusted: str, wanted: Mapping[str, Pointer]) -> None:
    """Replace these pointers, which were just checked out, with their contents."""
    missing = {each for each in wanted.values() if not _is_stored(remote, each)}
    if missing:
        _download(git, remote, trusted, missing)
    for path, pointer in wanted.items():
        if not _is_stored(remote, pointer):
            fix = "Upload it with `git lfs push --all`."
            raise Refused(f"{remote.url} did not give the LFS file {path}. {fix}")
        shutil.copyfile(_stored(remote, pointer), git.cwd / path)


def pointer_to(file: Path, by_size: Mapping[int, list[Pointer]]) -> Pointer | None:
    """The one that stands for this file's contents."""
    status = file.lstat()
    if not stat.S_ISREG(status.st_mode) or status.st_size not in by_size:
        return None
    file.chmod(status.st_mode | stat.S_IRUSR)
    with file.open("rb") as stream:
        oid = hashlib.file_digest(stream, "sha256").hexdigest()
    return next((each for each in by_size[status.st_size] if each.oid == oid), None)


def new_contents(git: Git, base: str, tree: str, changed: list[str]) -> list[str]:
    """The LFS paths of `tree` that hold something which the base does not have in LFS."""
    paths = changed
    if any(Path(path).name == attributes.FILE for path in changed):
        paths = files.paths(git, tree)
    marked = among(git, tree, paths)
    if not marked:
        return []
    before = _blobs(git, base)
    known = {before[path] for path in among(git, base, before)}
    after = _blobs(git, tree)
    new = {path: after[path] for path in marked if path in after and after[path] not in known}
    sizes = git.sizes(new.values())
    return sorted(path for path, blob in new.items() if sizes[blob])


def _blobs(git: Git, tree: str) -> dict[str, str]:
    found = {}
    for row in split(git.raw("ls-tree", "-r", "-z", "--full-tree", tree)):
        meta, _, path = row.partition("\t")
        mode, _, blob = meta.split()
        if mode in _FILE_MODES:
            found[path] = blob
    return found


def _stored(remote: Remote, pointer: Pointer) -> Path:
    return remote.large_files / "objects" / pointer.oid[:2] / pointer.oid[2:4] / pointer.oid


def _is_stored(remote: Remote, pointer: Pointer) -> bool:
    file = _stored(remote, pointer)
    return file.is_file() and file.stat().st_size == pointer.size


def _download(git: Git, remote: Remote, trusted: str, wanted: set[Pointer]) -> None:
    """git-lfs is shown a commit of these pointers alone, so it reads no .lfsconfig."""
    server = submodules.settings(git, trusted, ".lfsconfig").get("lfs.url")
    rows = "".join(f"100644 blob {each.blob}\t{each.blob}\n" for each in wanted)
    with TemporaryDirectory(prefix="loopd-lfs-") as scratch:
        folder = Path(scratch)
        directory.create(folder, trusted)
        # Both, since git-lfs follows no alternate of an alternate.
        sources = f"{git.env['GIT_DIR']}/objects\n{remote.objects}\n"
        (folder / "objects/info/alternates").write_text(sources)
        lister = Git(folder, {"GIT_DIR": scratch})
        commit = lister("commit-tree", lister("mktree", stdin=rows.encode()))
        remote.fetch_large_files(lister, commit, server)
