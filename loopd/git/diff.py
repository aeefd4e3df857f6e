"""What differs between two trees, read from raw blobs so that no rename or attribute can hide it."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import NamedTuple

from loopd.change import MAX_FILE_BYTES, NOT_COMPARED, Change
from loopd.git import attributes
from loopd.git.command import Git, split
from loopd.text import inert

MAX_COMPARED_BYTES = 32 * 1024 * 1024
"""Of the changed files, before and after."""
MAX_COMPARED_LINES = 500_000
"""Of their diff."""
MAX_MOVES = 1000
"""Among more new and deleted files, only one that is moved unedited is known for moved."""

_BATCH_BYTES = 2 * 1024 * 1024
_ABSENT = "000000"
_KINDS = {"120000": "symlink", "160000": "submodule"}
_PLAINLY = ("--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_DIFF = ("diff-tree", "-r", *_PLAINLY)
_MOVES = ("diff-tree", "-r", "--find-renames", f"-l{MAX_MOVES}", "--diff-filter=R", "-z")


def staged(git: Git, base: str) -> tuple[list[str], str]:
    """The paths at which the index differs from `base`, and a patch to read. The gate needs `changes`."""
    settings = ("-c", f"core.bigFileThreshold={MAX_FILE_BYTES}", "-c", "core.quotePath=false")
    output = git.raw(*settings, "diff-index", "--cached", *_PLAINLY, "--raw", "-z", "-p", base)
    listing, _, patch = output.partition(b"\0\0")
    return split(listing + b"\0")[1::2], _text(patch)


def paths(git: Git, base: str, head: str) -> list[str]:
    """Those at which two trees differ."""
    return split(git.raw(*_DIFF, "-z", "--name-only", base, head))


def moves(git: Git, base: str, head: str) -> list[tuple[str, str]]:
    """The old and the new path of each moved file."""
    fields = split(git.raw(*_MOVES, base, head))
    return list(zip(fields[1::3], fields[2::3], strict=True))


class _Entry(NamedTuple):
    """A changed path, with git's mode and object id on each side."""

    path: str
    old_mode: str
    new_mode: str
    old_id: str
    new_id: str

    @property
    def ids(self) -> tuple[str, str]:
        return self.old_id, self.new_id


def changes(git: Git, base: str, head: str) -> list[Change]:
    """Files are compared line by line, smallest first, up to MAX_COMPARED_BYTES or MAX_COMPARED_LINES.

    The rest are opaque, so a person must approve them, and every line of their new text counts as added.
    """
    fields = split(git.raw(*_DIFF, "-z", base, head))
    rows = zip(fields[::2], fields[1::2], strict=True)
    entries = [_Entry(path, *meta[1:].split()[:4]) for meta, path in rows]
    if not entries:
        return []
    sizes = git.sizes(blob for entry in entries for blob in entry.ids)
    readable = {name: size for name, size in sizes.items() if size <= MAX_FILE_BYTES}
    too_large = sizes.keys() - readable.keys()
    filtered = _filtered(git, (base, head), entries)

    found = {}
    bytes_left = MAX_COMPARED_BYTES
    lines_left = MAX_COMPARED_LINES
    for batch, size in _batches(entries, readable):
        bytes_left -= size
        is_compared = bytes_left >= 0 and lines_left >= 0
        if is_compared:
            blobs = _read(git, [blob for entry in batch for blob in entry.ids], readable)
            hunks = _hunks(git, [entry for entry in batch if _is_text(entry, blobs, too_large)])
        else:
            blobs = _read(git, [entry.new_id for entry in batch], readable)
            hunks = {}
        for entry in batch:
            opaque = _why_opaque(entry, blobs, too_large, filtered)
            if is_compared and lines_left >= 0:
                body = hunks.get(entry.path, "")
                lines_left -= body.count("\n")
                found[entry.path] = _compared(entry, blobs, body, opaque)
            else:
                found[entry.path] = _not_compared(entry, blobs, opaque or NOT_COMPARED)
    found |= _with_origins(git, base, head, found)
    return [found[entry.path] for entry in entries]


def _batches(entries: list[_Entry], sizes: dict[str, int]) -> Iterator[tuple[list[_Entry], int]]:
    """Smallest first, so that bulk cannot crowd out a small edit. Each batch comes with its size."""

    def size(entry: _Entry) -> int:
        return sum(sizes.get(blob, 0) for blob in entry.ids)

    batch: list[_Entry] = []
    total = 0
    for entry in sorted(entries, key=size):
        if batch and total + size(entry) > _BATCH_BYTES:
            yield batch, total
            batch = []
            total = 0
        batch.append(entry)
        total += size(entry)
    yield batch, total


def _read(git: Git, names: list[str], readable: Container[str]) -> dict[str, bytes]:
    wanted = [name for name in dict.fromkeys(names) if name in readable]
    return dict(zip(wanted, git.blobs(wanted), strict=True))


def _is_binary(entry: _Entry, blobs: dict[str, bytes]) -> bool:
    return any(b"\0" in blobs.get(blob, b"") for blob in entry.ids)


def _is_text(entry: _Entry, blobs: dict[str, bytes], too_large: set[str]) -> bool:
    return too_large.isdisjoint(entry.ids) and not _is_binary(entry, blobs)


def _why_opaque(
    entry: _Entry, blobs: dict[str, bytes], too_large: set[str], filtered: set[str]
) -> str | None:
    if kind := _KINDS.get(entry.new_mode) or _KINDS.get(entry.old_mode):
        return kind
    if not too_large.isdisjoint(entry.ids):
        return "oversized"
    if _is_binary(entry, blobs):
        return "binary"
    if entry.path in filtered:
        return "filtered"
    return None


def _compared(entry: _Entry, blobs: dict[str, bytes], body: str, opaque: str | None) -> Change:
    if _is_binary(entry, blobs):
        blobs = {}
    removed, added = _line_numbers(body)
    return Change(
        entry.path,
        old=_side(entry.old_mode, blobs.get(entry.old_id, b"")),
        new=_side(entry.new_mode, blobs.get(entry.new_id, b"")),
        removed=removed,
        added=added,
        opaque=opaque,
        blobs=(f"{entry.old_mode} {entry.old_id}", f"{entry.new_mode} {entry.new_id}"),
        patch=_header(entry.path, entry.old_mode, entry.new_mode, body, opaque) + body,
    )


def _not_compared(entry: _Entry, blobs: dict[str, bytes], opaque: str) -> Change:
    """The new text is kept, so that no secret and no forbidden line gets in unread."""
    change = _compared(entry, {}, "", opaque)
    data = blobs.get(entry.new_id, b"")
    if not data or b"\0" in data:
        return change
    lines = data.removesuffix(b"\n").count(b"\n") + 1
    return replace(change, new=_side(entry.new_mode, data), added=range(1, lines + 1))


def _side(mode: str, data: bytes) -> str | None:
    return None if mode == _ABSENT else _text(data)


def _text(data: bytes) -> str:
    """Bytes that are not UTF-8 are spelled out, so that lines which differ never look equal."""
    return data.decode(errors="backslashreplace")


def _filtered(git: Git, trees: tuple[str, str], entries: list[_Entry]) -> set[str]:
    """The paths whose stored bytes are not what a checkout of either tree shows."""
    changed = [entry.path for entry in entries]
    return set(attributes.values(git, trees, changed, "filter", "working-tree-encoding"))


def _with_origins(git: Git, base: str, head: str, found: dict[str, Change]) -> dict[str, Change]:
    """Each moved file, with what it was moved from."""
    readable = [change for change in found.values() if not change.opaque]
    if all(each.old is not None for each in readable) or all(each.new is not None for each in readable):
        return {}
    fields = split(git.raw(*_MOVES, base, head))
    entries = []
    sources = {}
    for meta, old_path, path in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if not found[old_path].opaque and not found[path].opaque:
            entries.append(_Entry(path, *meta[1:].split()[:4]))
            sources[path] = found[old_path]
    hunks = _hunks(git, entries) if entries else {}
    moved = {}
    for path, source in sources.items():
        removed, added = _line_numbers(hunks.get(path, ""))
        origin = Change(source.path, source.old, found[path].new, removed, added)
        moved[path] = replace(found[path], origin=origin)
    return moved


def _hunks(git: Git, entries: list[_Entry]) -> dict[str, str]:
    """By path. Git compares two trees made of these files alone, numbered so that no name needs parsing."""
    old = "".join(_tree_row(each.old_mode, each.old_id, number) for number, each in enumerate(entries))
    new = "".join(_tree_row(each.new_mode, each.new_id, number) for number, each in enumerate(entries))
    trees = git("mktree", "--batch", "--missing", stdin=f"{old}\n{new}\n".encode()).split()
    patch = _text(git.raw(*_DIFF, "-p", "-U3", "--text", *trees))
    found: dict[str, str] = defaultdict(str)
    for section in re.split(r"(?m)^diff --git a/", patch)[1:]:
        header, marker, body = section.partition("\n@@ ")
        # A change of type is two sections: a deletion and an addition.
        found[entries[int(header.split()[0])].path] += marker[1:] + body
    return found


def _tree_row(mode: str, name: str, number: int) -> str:
    if mode == _ABSENT:
        return ""
    kind = "commit" if _KINDS.get(mode) == "submodule" else "blob"
    return f"{mode} {kind} {name}\t{number}\n"


def numbered(patch: str) -> Iterator[tuple[str, int, int]]:
    """Each line of one file's hunks, with its line numbers before and after."""
    old = new = 0
    for line in patch.split("\n")[:-1]:
        if line.startswith("@@") and (start := re.match(r"@@ -(\d+)\S* \+(\d+)", line)):
            old, new = int(start[1]), int(start[2])
        yield line, old, new
        old += line[:1] in ("-", " ")
        new += line[:1] in ("+", " ")


def _line_numbers(body: str) -> tuple[list[int], list[int]]:
    removed = []
    added = []
    for line, old, new in numbered(body):
        if line.startswith("-"):
            removed.append(old)
        elif line.startswith("+"):
            added.append(new)
    return removed, added


def _header(path: str, old_mode: str, new_mode: str, body: str, opaque: str | None) -> str:
    name = inert(path).replace("\n", "\\n")
    old, new = (
        "/dev/null" if mode == _ABSENT else f"{side}/{name}"
        for side, mode in zip("ab", (old_mode, new_mode), strict=True)
    )
    lines = [f"diff --git a/{name} b/{name}"]
    if old_mode == _ABSENT:
        lines.append(f"new file mode {new_mode}")
    elif new_mode == _ABSENT:
        lines.append(f"deleted file mode {old_mode}")
    elif old_mode != new_mode:
        lines += [f"old mode {old_mode}", f"new mode {new_mode}"]
    if body:
        lines += [f"--- {old}", f"+++ {new}"]
    elif opaque in ("binary", "oversized", NOT_COMPARED):
        lines.append(f"Binary files {old} and {new} differ")
    return "\n".join(lines) + "\n"
