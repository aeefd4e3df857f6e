"""Handling a folder that an agent has written in, without following anything that it left there."""

import os
import shutil
import stat
import subprocess
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

MAX_DEPTH = 100
MAX_PATH = 2000


@dataclass
class Listing:
    files: set[str] = field(default_factory=set)
    """Regular files and symlinks."""
    folders: list[str] = field(default_factory=list)
    """Parents come before their children."""
    repositories: list[str] = field(default_factory=list)
    """Every entry named .git."""
    unusable: list[str] = field(default_factory=list)
    """What git cannot hold: pipes, sockets, devices, and paths too deep to open."""


def walk(root: Path, skip: Container[str] = ()) -> Listing:
    listing = Listing()
    pending = [""]
    while pending:
        folder = pending.pop()
        open_up(root / folder)
        with os.scandir(root / folder) as entries:
            for entry in entries:
                path = folder + entry.name
                if path in skip:
                    continue
                if entry.name.lower() == ".git":
                    listing.repositories.append(path)
                elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                    listing.files.add(path)
                elif (
                    entry.is_dir(follow_symlinks=False)
                    and len(path) < MAX_PATH
                    and path.count("/") < MAX_DEPTH
                ):
                    listing.folders.append(path)
                    pending.append(f"{path}/")
                else:
                    listing.unusable.append(path)
    return listing


def remove(path: Path) -> None:
    try:
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        shutil.rmtree(path)
    except FileNotFoundError:
        return
    except (OSError, RecursionError):
        # Read-only folders (Go's module cache) and very deep ones. Neither tool follows a symlink.
        subprocess.run(["chmod", "-R", "u+rwX", path], check=False, capture_output=True)
        subprocess.run(["rm", "-rf", path], check=False, capture_output=True)


def clear(root: Path, keep: Container[str] = (), mode: int = 0, files: Container[str] = ()) -> None:
    """Empty a folder, but for `files`. The folders in `keep` stay if they still have this st_mode."""
    pending = [""]
    while pending:
        folder = pending.pop()
        remove_attributes(root / folder)
        with os.scandir(f"{root}/{folder}") as found:
            entries = list(found)
        for entry in entries:
            path = folder + entry.name
            if path in files and entry.is_file(follow_symlinks=False):
                continue
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry)  # noqa: PTH108
            elif path in keep and entry.stat().st_mode == mode:
                pending.append(f"{path}/")
            else:
                remove(Path(entry))


def remove_attributes(folder: Path) -> None:
    """The extended ones, which hold any data, and the access list that new files inherit."""
    with suppress(OSError, AttributeError):  # Not every file system has them, nor does macOS's Python.
        for name in os.listxattr(folder):
            with suppress(OSError):
                os.removexattr(folder, name)


def stamp(path: Path) -> tuple[int, int] | None:
    """Differs once the file is edited or gone."""
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def open_up(folder: Path) -> None:
    if folder.lstat().st_mode & 0o700 != 0o700:
        folder.chmod(0o755)
