"""Keeping what a worker has done so far, for the step that carries it on. Such files never land."""

import io
import zipfile
from pathlib import Path
from typing import NamedTuple

from loopd.engine.open_run import OpenRun
from loopd.engine.state import runs
from loopd.engine.work import proposals
from loopd.git import tree
from loopd.git.proposal import Unproposable
from loopd.git.staging import MAX_BYTES
from loopd.store.tables import Content
from loopd.text import clip


class Progress(NamedTuple):
    next_step: int
    """Which of the worker's steps runs next, from 0."""
    output: str = ""
    last_words: str = ""


def handoff(opened: OpenRun) -> Path:
    return opened.space.root / "handoff"


def lay_out(opened: OpenRun, next_step: int) -> Progress:
    """Check out the latest work, finished or not, or else the base."""
    latest = opened.kept or opened.proposal
    opened.runner.checkout(latest.commit if latest else opened.space.base)
    tree.remove(handoff(opened))
    handoff(opened).mkdir()
    if opened.kept is None:
        return Progress(next_step)
    with opened.claim.engine.db.read() as session:
        packed = session.get_one(Content, opened.kept.id).handoff
    if packed:
        zipfile.ZipFile(io.BytesIO(packed)).extractall(handoff(opened))
    return Progress(next_step, opened.kept.output, opened.kept.summary)


def why_stopped(opened: OpenRun) -> str:
    return opened.kept.unfinished if opened.kept else ""


def keep(opened: OpenRun, progress: Progress, why: str, *, files: bool = True) -> None:
    """Store the tree. Without `files`, or if they cannot be a commit, those kept before stand."""
    latest = opened.kept or opened.proposal
    draft = None
    if files:
        try:
            draft = proposals.from_tree(opened, progress.output, progress.last_words)
        except Unproposable as objection:
            why = f"{why} Its latest files could not be kept. {objection}"
    if draft is None:
        commit = latest.commit if latest else opened.space.base
        draft = proposals.from_commit(opened, commit, progress.output, progress.last_words)
    keep_draft(opened, draft, progress.next_step, why)


def keep_draft(opened: OpenRun, draft: proposals.Draft, next_step: int, why: str) -> None:
    content = proposals.content_of(opened, draft)
    content.handoff = _packed(handoff(opened))

    opened.claim.wait_for_database()
    with opened.saving() as session:
        kept = proposals.add(session, opened, draft, content)
        kept.unfinished = clip(opened.runner.masked(why), 2000)
        proposals.drop_kept(session, opened.run)
        opened.run.kept_id = kept.id
        opened.run.next_step = next_step
        runs.record(session, opened.run, "work.kept", commit=kept.commit, detail=kept.unfinished)
    opened.kept = kept


def _packed(folder: Path) -> bytes:
    """Its plain files, as far as a proposal's limit of size allows."""
    if folder.is_symlink() or not folder.is_dir():
        return b""
    packed = io.BytesIO()
    room = MAX_BYTES
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in sorted(tree.walk(folder).files):
            file = folder / name
            size = file.lstat().st_size
            if not file.is_symlink() and size <= room:
                archive.write(file, name)
                room -= size
    return packed.getvalue() if archive.namelist() else b""
