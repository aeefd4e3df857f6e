"""What differs between two trees, read from raw blobs so that no rename or attribute can hide it."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from loopd.change import MAX_FILE_BYTES, Change
from loopd.git.command import Git, split
from loopd.text import inert

_ABSENT = "000000"
_KINDS = {"120000": "symlink", "160000": "submodule"}
_PLAINLY = ("--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_DIFF = ("diff-tree", "-r", *_PLAINLY)


def staged(git: Git, base: str) -> tuple[list[str], str]:
    """The paths at which the index differs from `base`, and a patch to read. The gate needs `changes`."""
    settings = ("-c", f"core.bigFileThreshold={MAX_FILE_BYTES}", "-c", "core.quotePath=false")
    output = git.raw(*settings, "diff-index", "--cached", *_PLAINLY, "--raw", "-z", "-p", base)
    listing, _, patch = output.partition(b"\0\0")
    return split(listing + b"\0")[1::2], _text(patch)


def changes(git: Git, base: str, head: str) -> list[Change]:
    fields = split(git.raw(*_DIFF, "-z", base, head))
    rows = {path: meta[1:].split() for meta, path in zip(fields[::2], fields[1::2], strict=True)}
    if not rows:
        return []
    attributes = [f"{tree}:{folder / '.gitattributes'}" for folder in _folders(rows) for tree in (base, head)]
    sizes = git.sizes([*(blob for row in rows.values() for blob in row[2:4]), *attributes])
    readable = [name for name, size in sizes.items() if size <= MAX_FILE_BYTES]
    blobs = dict(zip(readable, git.blobs(readable), strict=True))
    oversized = {path for path, row in rows.items() if any(b in sizes and b not in blobs for b in row[2:4])}
    hunks = _hunks(git, base, head, oversized)
    filters = [_filters(name, blobs[name]) for name in attributes if name in blobs]

    found = []
    for path, (old_mode, new_mode, old_id, new_id, _) in rows.items():
        old, new = blobs.get(old_id, b""), blobs.get(new_id, b"")
        binary = b"\0" in old or b"\0" in new
        opaque = (
            _KINDS.get(new_mode)
            or _KINDS.get(old_mode)
            or ("oversized" if path in oversized else "binary" if binary else None)
            or ("filtered" if any(_is_filtered(path, *each) for each in filters) else None)
        )
        pairs = [(old_id, new_id)]
        if pairs[0] not in hunks:  # git shows a change of type as a deletion and an addition
            pairs = [(old_id, "0" * len(old_id)), ("0" * len(new_id), new_id)]
        body = "" if binary or path in oversized else "".join(hunks.get(pair, "") for pair in pairs)
        removed, added = _line_numbers(body)
        found.append(
            Change(
                path,
                old=None if old_mode == _ABSENT else "" if binary else _text(old),
                new=None if new_mode == _ABSENT else "" if binary else _text(new),
                removed=removed,
                added=added,
                opaque=opaque,
                blobs=(f"{old_mode} {old_id}", f"{new_mode} {new_id}"),
                patch=_header(path, old_mode, new_mode, body, opaque) + body,
            )
        )
    return found


def _text(data: bytes) -> str:
    """Bytes that are not UTF-8 are spelled out, so that lines which differ never look equal."""
    return data.decode(errors="backslashreplace")


def _folders(paths: dict[str, list[str]]) -> set[PurePosixPath]:
    return {folder for path in paths for folder in PurePosixPath(path).parents}


def _filters(name: str, attributes: bytes) -> tuple[str, GitIgnoreSpec]:
    rows = [line.split() for line in attributes.decode(errors="replace").splitlines()]
    hiding = ("filter=", "working-tree-encoding=")
    patterns = [row[0] for row in rows if any(word.startswith(hiding) for word in row[1:])]
    usable = [pattern for pattern in patterns if not pattern.startswith("!") and not pattern.endswith("\\")]
    return name.partition(":")[2].removesuffix(".gitattributes"), GitIgnoreSpec.from_lines(usable)


def _is_filtered(path: str, folder: str, spec: GitIgnoreSpec) -> bool:
    return path.startswith(folder) and spec.match_file(path.removeprefix(folder))


def _hunks(git: Git, base: str, head: str, leave_out: set[str]) -> dict[tuple[str, str], str]:
    """Hunks by the pair of blobs that they join, which spares parsing git's quoted paths."""
    excluded = [f":(top,exclude,literal){path}" for path in leave_out]
    patch = git.raw(*_DIFF, "-p", "-U3", "--text", "--full-index", base, head, "--", *excluded)
    found = {}
    for section in re.split(r"(?m)^diff --git ", _text(patch)):
        header, marker, body = section.partition("\n@@ ")
        if ids := re.search(r"(?m)^index (\w+)\.\.(\w+)", header):
            found[ids[1], ids[2]] = marker[1:] + body
    return found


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
    lines = list(numbered(body))
    removed = [old for line, old, _ in lines if line[:1] == "-"]
    return removed, [new for line, _, new in lines if line[:1] == "+"]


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
    elif opaque in ("binary", "oversized"):
        lines.append(f"Binary files {old} and {new} differ")
    return "\n".join(lines) + "\n"
