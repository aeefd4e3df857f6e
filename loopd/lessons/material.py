"""What each remark was about: a file, and its changed lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlmodel import Session, col, select

from loopd.change import Change
from loopd.store.tables import Content, Proposal, Remark, Run
from loopd.text import clip

MAX_HUNK = 1500


class Objected(NamedTuple):
    """A change that a remark objected to."""

    text: str
    patches: dict[str, str]
    """By path: the file that the remark is about or, if it names none, all of them."""
    repo: str

    def for_a_draft(self) -> str:
        if not self.patches:
            return self.text
        path, patch = next(iter(self.patches.items()))
        return f"{self.text}\nIn {path}:\n{clip(patch, MAX_HUNK)}".rstrip()

    def changes(self) -> list[Change]:
        return [_as_change(path, patch) for path, patch in self.patches.items() if patch]


def objected(session: Session, remark_id: int) -> Objected:
    remark = session.get_one(Remark, remark_id)
    proposal = _proposal_of(session, remark)
    repo = session.get_one(Run, proposal.run_id).repo if proposal else ""
    if remark.hunk or proposal is None:
        return Objected(remark.text, {remark.path: remark.hunk} if remark.path else {}, repo)
    diff = session.exec(select(Content.diff).where(Content.proposal_id == proposal.id)).one()
    patches = dict(_patches(diff, [each.path for each in proposal.files]))
    named = {
        path: patch
        for path, patch in patches.items()
        if path == remark.path or path.rpartition("/")[2] in remark.text
    }
    return Objected(remark.text, named or patches, repo)


def _proposal_of(session: Session, remark: Remark) -> Proposal | None:
    """Older remarks name only their run. They are about what it had proposed last."""
    if remark.proposal_id:
        return session.get(Proposal, remark.proposal_id)
    earlier = select(Proposal).where(Proposal.run_id == remark.origin, Proposal.created <= remark.at)
    return session.exec(earlier.order_by(col(Proposal.id).desc()).limit(1)).first()


def _patches(diff: str, paths: list[str]) -> Iterator[tuple[str, str]]:
    by_heading = {f"diff --git a/{path} b/{path}": path for path in paths}
    for section in re.split(r"(?m)^(?=diff --git )", diff):
        heading = section.partition("\n")[0]
        _, marker, hunks = section.partition("\n@@")
        if heading in by_heading and marker:
            yield by_heading[heading], f"@@{hunks}"


def _as_change(path: str, patch: str) -> Change:
    """As far as its hunks show the file."""
    old: list[str] = []
    new: list[str] = []
    removed = []
    added = []
    for line in patch.split("\n"):
        sign = line[:1]
        if sign in (" ", "-"):
            old.append(line[1:])
        if sign in (" ", "+"):
            new.append(line[1:])
        if sign == "-":
            removed.append(len(old))
        elif sign == "+":
            added.append(len(new))
    return Change(path, "\n".join(old) + "\n", "\n".join(new) + "\n", removed, added)
