"""The request that a proposal answers: an approver's, or one from its pull request."""

import json
from typing import NamedTuple

from sqlmodel import Session, col, select

from loopd.engine.queries import options
from loopd.store.tables import Approval, AuditEntry, Proposal, Vote


class Request(NamedTuple):
    heading: str
    words: str
    proposal: Proposal
    """The one that was sent back."""
    attempts: int
    """How many the run had made by then."""
    is_answer: bool = False
    """To the worker's question."""


def latest(session: Session, proposal: Proposal) -> Request | None:
    """An answer to a later question does not stand in for a request."""
    requests = _by_approvers(session, proposal) + _from_the_pull_request(session, proposal)
    return max(requests, key=lambda each: (not each.is_answer, each.attempts), default=None)


def _by_approvers(session: Session, proposal: Proposal) -> list[Request]:
    """Newest first."""
    votes = select(Approval, Vote, Proposal).where(
        Approval.run_id == proposal.run_id,
        Approval.proposal_id < proposal.id,
        Proposal.id == Approval.proposal_id,
        Vote.approval_id == Approval.id,
        Vote.choice == "revise",
    )
    requests = []
    for approval, vote, then in session.exec(votes.order_by(col(Vote.id).desc())):
        heading = f"{vote.person} {options.chosen(approval.reason, vote.choice).past}"
        is_answer = approval.reason == "question"
        requests.append(Request(heading, vote.reason, then, then.attempt, is_answer))
    return requests


def _from_the_pull_request(session: Session, proposal: Proposal) -> list[Request]:
    """Newest first."""
    rounds = select(AuditEntry.data).where(
        AuditEntry.run == proposal.run_id, AuditEntry.event == "pull-request.objected"
    )
    requests = []
    for data in map(json.loads, session.exec(rounds.order_by(col(AuditEntry.seq).desc())).all()):
        if data["attempt"] < proposal.attempt:
            then = session.get_one(Proposal, data["proposal"])
            words = "\n".join(data["objections"])
            requests.append(Request("Sent back", words, then, data["attempt"]))
    return requests
