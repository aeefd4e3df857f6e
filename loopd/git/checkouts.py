"""The folders that workspaces are made in, and the checkouts that are left there for the next job."""

import itertools
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path

from loopd.errors import LoopdError
from loopd.git import agents_git, tree
from loopd.git.remote import Remote
from loopd.git.workspace import Spare, Waiting, Workspace
from loopd.locks import locked

MAX_SPARES = 16
_SPARE = "spare.json"
_IN_EVERY_WORKSPACE = {
    *("tree", "git", "tree/.git"),
    *(f"git/{name}" for name in agents_git.FOLDERS),
    *(f"tree/.git/{name}" for name in agents_git.FOLDERS),
}


@contextmanager
def workspace(
    parent: Path, objects: Path | None = None, base: str = "", *, keep_folders: bool = False
) -> Iterator[Workspace]:
    """A workspace in the first free numbered folder. Paths recur, so a virtual environment can be reused.

    `keep_folders` leaves the empty folders that every workspace has to the next one. On a busy disk,
    removing them takes longer than all else in a quick trial.
    """
    empty = _remove_contents if keep_folders else _empty
    with _free_folder(parent) as root:
        empty(root)
        try:
            yield Workspace(root, objects, base)
        finally:
            empty(root)


@contextmanager
def workspace_on(
    parent: Path, remote: Remote | None, base: str, waiting: Waiting = nullcontext
) -> Iterator[Workspace]:
    """A workspace whose checkouts are as a developer's clone of `remote` would be.

    A large one is left for the next job on that remote, which then writes only what differs.
    """
    with _free_folder(parent, f"{remote.mirror.name}-" if remote else "") as root:
        spare = _claim_spare(root)
        space = Workspace(root, remote.objects if remote else None, base)
        space.remote = remote
        space.waiting_on_remote = waiting
        if spare:
            space.take_over(spare)
        try:
            yield space
        finally:
            _put_away(space, spare)
            _clear_oldest_spares(parent)


@contextmanager
def _free_folder(parent: Path, prefix: str = "") -> Iterator[Path]:
    with ExitStack() as stack:
        for number in itertools.count():
            root = parent.resolve() / f"{prefix}{number}"
            root.mkdir(parents=True, exist_ok=True)
            with suppress(BlockingIOError):
                stack.enter_context(locked(root, wait=False))
                break
        yield root


def _claim_spare(root: Path) -> Spare | None:
    """Its note goes first, so that what a crash leaves is never taken for clean."""
    try:
        spare = Spare(**json.loads((root / _SPARE).read_bytes()))
    except (OSError, ValueError, TypeError):
        _empty(root)
        return None
    (root / _SPARE).unlink()
    return spare


def _put_away(space: Workspace, spare: Spare | None) -> None:
    with suppress(LoopdError, OSError):
        if space.is_worth_keeping():
            spare = space.leave()
        elif spare and not space.has_used_its_tree:
            space.tidy()
        else:
            spare = None
        if spare:
            (space.root / _SPARE).write_text(json.dumps(asdict(spare)))
            return
    _empty(space.root)


def _clear_oldest_spares(parent: Path) -> None:
    """Or a loop over hundreds of repositories would keep a checkout of each."""
    with suppress(FileNotFoundError):  # Another job has just taken one.
        notes = sorted(parent.glob(f"*/{_SPARE}"), key=lambda note: note.stat().st_mtime_ns)
        for note in notes[:-MAX_SPARES]:
            _empty_if_free(note.parent)


def clear_abandoned(parent: Path) -> None:
    for root in parent.glob("*"):
        _empty_if_free(root)


def _empty_if_free(root: Path) -> None:
    with suppress(BlockingIOError), locked(root, wait=False):
        _empty(root)


def _remove_contents(root: Path) -> None:
    tree.clear(root, _IN_EVERY_WORKSPACE, root.stat().st_mode)


def _empty(root: Path) -> None:
    # First, or a crash would leave half a checkout that passes for whole.
    tree.remove(root / _SPARE)
    for path in list(root.iterdir()) if root.exists() else ():
        tree.remove(path)
