"""Keeping a mirror sound. It is a cache, so whatever is damaged is thrown away and fetched again.

A check of every object is too slow for each use. So a sound mirror is sealed with a list of its files,
and checked only when they differ from that list, or after git has failed on it.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from loopd.git import directory, tree
from loopd.git.command import Git
from loopd.locks import locked
from loopd.text import digest

log = logging.getLogger("loopd")

_SEAL = "loopd-seal"
_SETTINGS = ("HEAD", "config", "info")
_REFS = ("refs", "packed-refs")


def git_in(mirror: Path) -> Git:
    return Git(mirror, {"GIT_DIR": str(mirror)}, on_failure=partial(unseal, mirror))


@contextmanager
def opened(mirror: Path, like: str) -> Iterator[None]:
    """Hold the mirror, made or mended as needed, for writing. `like` is any of its object ids."""
    for folder in (mirror, mirror / "objects"):
        if os.path.lexists(folder) and not folder.is_dir():
            tree.remove(folder)
        folder.mkdir(parents=True, exist_ok=True)
    with locked(mirror / "objects"):
        if not is_sealed(mirror):
            _mend(mirror, like)
            seal(mirror)
        yield


def is_sealed(mirror: Path) -> bool:
    try:
        return (mirror / _SEAL).read_bytes() == _fingerprint(mirror)
    except OSError:
        return False


def seal(mirror: Path) -> None:
    unseal(mirror)
    (mirror / _SEAL).write_bytes(_fingerprint(mirror))


def unseal(mirror: Path) -> None:
    with suppress(OSError):
        tree.remove(mirror / _SEAL)


def _clear_leftovers(mirror: Path) -> None:
    """What a git that was killed leaves behind."""
    for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):
        for path in list(mirror.glob(pattern)):
            tree.remove(path)


def _fingerprint(mirror: Path) -> bytes:
    paths = [mirror / name for name in ("HEAD", "config", "packed-refs", "shallow")]
    for name in ("info", "refs", "objects"):
        paths += [mirror / name, *(mirror / name).rglob("*")]
    rows = []
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.lstat()
            # Git touches a pack whenever a workspace makes an object that is in it.
            changed = 0 if path.suffix == ".pack" else status.st_mtime_ns
            rows.append((str(path.relative_to(mirror)), status.st_mode, status.st_size, changed))
    return digest(ascii(sorted(rows))).encode()


def _mend(mirror: Path, like: str) -> None:
    """Objects go last, since runs that are under way are reading them."""
    _clear_leftovers(mirror)
    if _is_sound_without(mirror, like, *_SETTINGS):
        return
    log.warning("The mirror %s is damaged, and will be fetched again.", mirror)
    if _is_sound_without(mirror, like, *_REFS):
        return
    for path in [*mirror.iterdir(), *(mirror / "objects").iterdir()]:
        if path != mirror / "objects":  # which holds the lock
            tree.remove(path)
    directory.create(mirror, like)


def _is_sound_without(mirror: Path, like: str, *names: str) -> bool:
    for name in names:
        tree.remove(mirror / name)
    try:
        directory.create(mirror, like)
    except (FileExistsError, NotADirectoryError):
        return False
    return git_in(mirror).succeeds("fsck", "--no-dangling", "--no-progress")
