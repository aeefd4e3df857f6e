"""Watching the user's folder."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Event

import watchfiles

from loopd.config.folder import SETTINGS, prompt_paths
from loopd.config.schema import path_from
from loopd.engine.activation import activate
from loopd.engine.context import Engine
from loopd.errors import LoopdError

log = logging.getLogger("loopd")

RESCAN = 60
"""Seconds between looks at every file, for the changes that no event announces (a network disk)."""

Marks = tuple[tuple[str, int, int], ...]
"""Each file's path, inode and time of change."""


def watch(engine: Engine, seen: object, stop: Event) -> None:
    """Activate the folder whenever it differs from `seen`, a `fingerprint`."""
    while not stop.is_set():
        try:
            for _ in _hints(_watched(engine), stop):
                if (current := fingerprint(engine)) != seen:
                    activate(engine)
                    engine.config()
                    seen = current
                    break  # to watch afresh: a watch dies with a folder that is replaced
        except (LoopdError, OSError, RuntimeError) as error:
            log.warning("The folder could not be read; trying again. %s", error)
            stop.wait(2)


def fingerprint(engine: Engine) -> Marks:
    marks = _marks(_files(engine))
    return marks + _marks(_prompts(engine, marks))


def _marks(paths: list[Path]) -> Marks:
    marks = []
    for path in paths:
        with suppress(OSError):
            stat = path.stat()
            marks.append((str(path), stat.st_ino, stat.st_ctime_ns))
    return tuple(marks)


def _folders(engine: Engine) -> list[Path]:
    names = ["loops", "policies", "evals", *engine.config().settings.loop_folders]
    return [path_from(engine.root, name) for name in names]


def _files(engine: Engine) -> list[Path]:
    folders = _folders(engine)
    settings = [engine.root / SETTINGS, engine.root / "loopd.yml"]
    return [*settings, *folders, *(path for folder in folders for path in folder.glob("*"))]


@lru_cache(maxsize=1)
def _prompts(engine: Engine, of_files: Marks) -> list[Path]:
    """And the folders on the way to each, which may have yet to be made.

    Finding them reads every loop, so it is done again only when `of_files` differs.
    """
    files = list(prompt_paths(engine.root, engine.config().settings.loop_folders))
    folders = [folder for file in files for folder in file.parents if engine.root in folder.parents]
    return files + folders


def _watched(engine: Engine) -> set[Path]:
    files = _files(engine)
    prompts = _prompts(engine, _marks(files))
    linked = [path.resolve().parent for path in files + prompts if path.is_symlink()]
    return {path for path in (engine.root, *_folders(engine), *prompts, *linked) if path.is_dir()}


def _hints(folders: set[Path], stop: Event) -> Iterator[None]:
    """Yields when something may have changed: at the start, on each event, and now and then."""
    events = watchfiles.watch(
        *folders,
        watch_filter=None,
        recursive=False,
        step=250,
        debounce=750,
        rust_timeout=1000,
        yield_on_timeout=True,
        stop_event=stop,
    )
    for count, changes in enumerate(events):
        if changes or count % RESCAN == 0:
            yield
