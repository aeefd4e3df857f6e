"""One changed file, as git reads it and policy judges it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from loopd.text import digest

MAX_FILE_BYTES = 2 * 1024 * 1024
NOT_COMPARED = "not compared"
"""Why a file is opaque that is past the limits for a whole change. Only its new text is known."""


@dataclass(frozen=True)
class Change:
    path: str
    old: str | None = None
    """The whole text before; None if the file is new, and empty if that side is not text."""
    new: str | None = None
    """The whole text after; None if the file is deleted, and empty if that side is not text."""
    removed: Sequence[int] = field(default_factory=list)
    """Line numbers in `old`, from 1. Only a line feed ends a line."""
    added: Sequence[int] = field(default_factory=list)
    """Line numbers in `new`."""
    opaque: str | None = None
    """Why lines do not tell all: binary, oversized, symlink, submodule, filtered, not compared."""
    blobs: tuple[str, str] = ("", "")
    """Mode and object id, before and after."""
    patch: str = ""
    origin: "Change | None" = None
    """For a moved file: the same, as an edit at its old path."""


def content_digest(changes: Sequence[Change], output: str) -> str:
    """Of each touched path's blobs before and after, and of the output."""
    return digest(repr([[(each.path, each.blobs) for each in changes], output]))
