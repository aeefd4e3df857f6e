"""The files of a tree, as text."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from loopd.change import MAX_FILE_BYTES, Change
from loopd.git.command import Git, split

_BATCH_BYTES = 8 * 1024 * 1024
_KINDS = {"120000": "symlink", "160000": "submodule"}


class File(NamedTuple):
    path: str
    text: str = ""
    opaque: str | None = None
    """Why there is no text: binary, oversized, symlink, submodule or missing."""


def paths(git: Git, tree: str) -> list[str]:
    return split(git.raw("ls-tree", "-r", "-z", "--full-tree", "--name-only", tree))


def read(git: Git, tree: str, wanted: Callable[[str], object]) -> Iterator[File]:
    """The wanted files of a tree, with only a few megabytes of them in memory at once."""
    blobs = []
    for row in split(git.raw("ls-tree", "-r", "-z", "--full-tree", tree)):
        meta, _, path = row.partition("\t")
        mode, _, blob = meta.split()
        if not wanted(path):
            continue
        if mode in _KINDS:
            yield File(path, opaque=_KINDS[mode])
        else:
            blobs.append((path, blob))
    yield from read_blobs(git, blobs)


def read_blobs(git: Git, blobs: Sequence[tuple[str, str]]) -> Iterator[File]:
    """A file for each path and blob, in order."""
    sizes = git.sizes(blob for _, blob in blobs)
    batch = []
    total = 0
    for path, blob in blobs:
        batch.append((path, blob))
        total += min(sizes.get(blob, 0), MAX_FILE_BYTES)
        if total > _BATCH_BYTES:
            yield from _read(git, batch, sizes)
            batch = []
            total = 0
    yield from _read(git, batch, sizes)


def _read(git: Git, batch: list[tuple[str, str]], sizes: dict[str, int]) -> Iterator[File]:
    contents = git.blobs([blob for _, blob in batch if blob in sizes and sizes[blob] <= MAX_FILE_BYTES])
    for path, blob in batch:
        if blob not in sizes:
            yield File(path, opaque="missing")
        elif sizes[blob] > MAX_FILE_BYTES:
            yield File(path, opaque="oversized")
        elif (text := _text(next(contents))) is None:
            yield File(path, opaque="binary")
        else:
            yield File(path, text)


def _text(data: bytes) -> str | None:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8", errors="replace")
    return None if "\0" in text else text


def with_utf16(git: Git, changes: Sequence[Change]) -> list[Change]:
    """The changes, with the text of UTF-16 files filled in. To git, and so to the gate, they stay binary."""
    return [_decoded(git, change) if change.opaque == "binary" else change for change in changes]


def _decoded(git: Git, change: Change) -> Change:
    ids = [side.split()[1] for side in change.blobs]
    present = [each for each in ids if each.strip("0")]
    texts = dict(zip(present, map(_text, git.blobs(present)), strict=True))
    old, new = (texts.get(each) for each in ids)
    if change.new is not None and new is None:
        return change
    return replace(change, old=old, new=new, removed=_only_in(old, new), added=_only_in(new, old))


def _only_in(text: str | None, other: str | None) -> list[int]:
    known = set((other or "").split("\n"))
    return [number for number, line in enumerate((text or "").split("\n"), 1) if line not in known]
