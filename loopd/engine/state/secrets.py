"""Deleting the stored commits that hold a secret. What people read of them is masked, and stays."""

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select, update

from loopd.store import audit
from loopd.store.database import note_erasure
from loopd.store.tables import Content, Proposal, Run


def erase_at_end(session: Session, run: Run) -> None:
    which = col(Proposal.run_id) == run.id
    # An exception let it land, and its pull request may need it again.
    if run.state == "applied":
        which &= col(Proposal.id) != run.proposal_id
    erase(session, run, which)


def erase(session: Session, run: Run, which: ColumnElement[bool]) -> None:
    holding = select(Proposal.id).where(which, Content.proposal_id == Proposal.id, col(Content.holds_secret))
    ids = list(session.exec(holding))
    if not ids:
        return
    emptied = update(Content).values(bundle=b"", handoff=b"", holds_secret=False)
    session.exec(emptied.where(col(Content.proposal_id).in_(ids)))
    audit.record(session, "secret.erased", loop=run.loop, run=run.id, proposals=ids)
    note_erasure(session)
