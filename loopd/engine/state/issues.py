"""What loopd has to say on an issue. Anyone may read that, so why a run ended as it did stays off it."""

from sqlmodel import Session, col, select

from loopd.engine.state import jobs, snapshots
from loopd.forges.markdown import code, harmless
from loopd.store.issue_tables import IssueComment, LabelledIssue
from loopd.store.tables import Approval, Run

_ENDINGS = {
    "unchanged": "changed nothing",
    "failed": "failed",
    "rejected": "was rejected",
    "expired": "waited for a person until its time ran out",
}


def behind(session: Session, run: Run) -> LabelledIssue | None:
    """The issue that is the run's finding."""
    detect = snapshots.loop_of(session, run).detect
    if not (detect and detect.issues and run.finding.isdecimal()):
        return None
    return session.get(LabelledIssue, (run.loop, run.repo, int(run.finding)))


def comment(issue: LabelledIssue, text: str, about: str = "", question: str = "") -> IssueComment:
    """`text` is Markdown, in which outside text has been made inert."""
    return IssueComment(
        loop=issue.loop, repo=issue.repo, number=issue.number, text=text, about=about, question=question
    )


def tell_of_ending(session: Session, run: Run) -> None:
    if run.state == "applied":
        _say_once(session, run, _where_it_landed(session, run), f"{run.id}:applied")
    # Once there is a pull request, that is where people hear of it.
    elif run.state in _ENDINGS and not run.pull_request:
        text = (
            f"Run `{run.id}` {_ENDINGS[run.state]}. `loopd show {run.id}` says why. "
            "To have me try again, remove the label and add it again."
        )
        _say_once(session, run, text, f"{run.id}:{run.state}")


def _where_it_landed(session: Session, run: Run) -> str:
    if run.pull_request:
        return f"Run `{run.id}` has made the change in {run.result}"
    if snapshots.loop_of(session, run).destination == "branch":
        return f"Run `{run.id}` has made the change on the branch {code(run.result)}."
    return f"Run `{run.id}` is done."


def ask(session: Session, run: Run, approval: Approval) -> None:
    text = (
        f"Run `{run.id}` has a question:\n\n{harmless(approval.why)}\n\n---\n\n"
        "I will take the next comment by someone with write access as the answer."
    )
    _say_once(session, run, text, approval.id, question=approval.id)


def _say_once(session: Session, run: Run, text: str, about: str, question: str = "") -> None:
    issue = behind(session, run)
    if issue and not session.exec(select(IssueComment.mark).where(IssueComment.about == about)).first():
        session.add(comment(issue, text, about, question))
        attend_soon(session, run.loop)


def unfinished(session: Session, loop: str) -> list[tuple[IssueComment, LabelledIssue]]:
    """Comments to post, and questions whose issue has changed since the replies were read."""
    is_due = col(IssueComment.state) == "due"
    may_be_answered = (col(IssueComment.state) == "asking") & (col(IssueComment.reads) != LabelledIssue.reads)
    found = select(IssueComment, LabelledIssue).where(
        IssueComment.loop == loop,
        is_due | may_be_answered,
        LabelledIssue.loop == loop,
        LabelledIssue.repo == IssueComment.repo,
        LabelledIssue.number == IssueComment.number,
    )
    return list(session.exec(found.order_by(col(IssueComment.created))))


def attend_soon(session: Session, loop: str) -> None:
    if unfinished(session, loop):
        jobs.enqueue(session, "comment", loop, loop)
