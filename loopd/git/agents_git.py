"""The `.git` in a checkout. It is a copy for steps to play with, and shares no file with the mirror."""

import os
import shutil
from pathlib import Path

from loopd.git import tree
from loopd.locks import locked

FOLDERS = ("info", "objects", "objects/info", "objects/pack", "refs", "refs/heads", "refs/tags")

Copies = dict[str, list[int]]
"""The packs that were copied from the mirror, each with its inode and when that last changed."""


def clear(folder: Path, mode: int, copies: Copies, objects: Path | None) -> Copies:
    """Empty it, but for the packs that no step has touched. History is large, and seldom changes."""
    if not os.path.lexists(folder) or folder.lstat().st_mode != mode:
        tree.remove(folder)
        return {}
    intact = {}
    for path, stamp in copies.items():
        if objects and (objects.parent / path).exists() and _stamp(folder / path) == stamp:
            intact[path] = stamp
    tree.clear(folder, FOLDERS, mode, intact)
    return {path: stamp for path, stamp in intact.items() if _stamp(folder / path) == stamp}


def copy_history(folder: Path, objects: Path, copies: Copies) -> Copies:
    """Copy what it lacks of the mirror."""

    def copy_if_missing(source: str, target: str) -> None:
        if os.path.relpath(target, folder) not in copies:
            shutil.copy2(source, target)

    with locked(objects, shared=True):
        shutil.copytree(objects, folder / "objects", copy_function=copy_if_missing, dirs_exist_ok=True)
        for name in ("shallow", "refs/tags"):
            copy_from_mirror(objects, name, folder)
    packs = [str(path.relative_to(folder)) for path in folder.glob("objects/pack/*")]
    return {path: _stamp(folder / path) for path in packs}


def copy_from_mirror(objects: Path, name: str, git_dir: Path) -> None:
    source = objects.parent / name
    if source.is_dir():
        shutil.copytree(source, git_dir / name, dirs_exist_ok=True)
    elif source.exists():
        shutil.copyfile(source, git_dir / name)


def _stamp(path: Path) -> list[int]:
    try:
        status = path.lstat()
    except OSError:
        return []
    return [status.st_ino, status.st_ctime_ns]
