"""What a no covers: that opening and revision of the finding or, with no detector, that content."""

from sqlmodel import Session, col, select

from loopd.store.tables import Finding, Proposal, Run


def note(run: Run, finding: Finding) -> None:
    # The finding may have reopened or been revised since this run began.
    if finding.last_run == run.id and not finding.wanted:
        finding.quiet = True


def of_same_content(session: Session, run: Run) -> list[Run]:
    """The loop's rejected runs that proposed what this one does, and have not been retried."""
    if run.proposal_id is None:
        return []
    content = session.get_one(Proposal, run.proposal_id).content_digest
    rejected = select(Run).where(
        Run.loop == run.loop,
        Run.state == "rejected",
        Run.repo == run.repo,
        Finding.id == Run.finding_id,
        col(Finding.quiet),
        Proposal.id == Run.proposal_id,
        Proposal.content_digest == content,
    )
    return list(session.exec(rejected))


def forget(session: Session, run: Run, finding: Finding) -> None:
    """A person wants the run's work after all."""
    if finding.state == "closed":
        for rejected in of_same_content(session, run):
            session.get_one(Finding, rejected.finding_id).quiet = False
    finding.quiet = False
