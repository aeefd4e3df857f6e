"""Posting loopd's comments on issues, each once, and taking a trusted reply as the answer to a question."""

from functools import cache
from itertools import dropwhile

from sqlmodel import Session

from loopd.config.folder import Config
from loopd.engine.gate import decisions
from loopd.engine.state import holds, issues, notices
from loopd.engine.state.jobs import Claim
from loopd.errors import LoopdError, Unavailable
from loopd.forges import hosting
from loopd.forges.forge import Forge
from loopd.forges.markdown import is_loopds, mark, visible, without_command
from loopd.forges.values import Comment
from loopd.store import audit
from loopd.store.issue_tables import IssueComment, LabelledIssue
from loopd.store.tables import Approval


def comment_job(claim: Claim) -> None:
    """Each tick asks for this again, for whatever is left."""
    name = claim.job.subject
    with claim.engine.db.read() as session:
        config = claim.engine.config(session)
        is_held = holds.reason(session, config, name)
        waiting = [] if is_held else issues.unfinished(session, name)
    outages = []
    for comment, issue in waiting:
        try:
            _attend(claim, config, comment, issue)
        except Unavailable as outage:
            outages.append(outage)
        except LoopdError as refusal:
            with claim.transaction() as session:
                _note_refusal(session, config, session.get_one(IssueComment, comment.mark), issue, refusal)
    if outages:
        raise outages[0]
    with claim.commit():
        pass


def _attend(claim: Claim, config: Config, comment: IssueComment, issue: LabelledIssue) -> None:
    with claim.engine.db.read() as session:
        is_moot = comment.question and session.get_one(Approval, comment.question).state != "pending"
    answer = []
    if not is_moot:
        host = hosting.require(issue.repo, config.settings)
        with claim.waiting_on_remote():
            answer = _post_or_listen(claim, host, comment)

    with claim.transaction() as session:
        comment = session.get_one(IssueComment, comment.mark)
        if comment.state == "due" and not is_moot:
            audit.record(session, "issue.commented", loop=issue.loop, issue=issue.url, text=comment.text)
        comment.state = "asking" if comment.question and not is_moot else "done"
        comment.reads = issue.reads
        if answer:
            _take_answer(session, claim.engine.config(session), comment, issue, answer)


def _post_or_listen(claim: Claim, host: Forge, comment: IssueComment) -> list[Comment]:
    """Gives the answer, if this is a question that has one."""
    its_mark = mark(comment.mark)
    since = list(dropwhile(lambda each: its_mark not in each.text, host.issue_comments(comment.number)))
    # A question that someone has deleted is not asked again.
    if not since and comment.state == "due":
        claim.check()
        host.comment_on_issue(comment.number, f"{comment.text}\n\n{its_mark}")
    return _answer_among(host, since[1:]) if comment.question else []


def _answer_among(host: Forge, replies: list[Comment]) -> list[Comment]:
    """All that the first person with write access has said."""
    can_write = cache(host.can_write)
    by_people = [each for each in replies if not (each.author.is_bot or is_loopds(each.text))]
    with_words = [each for each in by_people if _words(each)]
    for reply in with_words:
        if can_write(reply.author):
            return [each for each in with_words if each.author == reply.author]
    return []


def _words(reply: Comment) -> str:
    return without_command(visible(reply.text)).strip()


def _take_answer(
    session: Session, config: Config, comment: IssueComment, issue: LabelledIssue, answer: list[Comment]
) -> None:
    text = "\n\n".join(map(_words, answer))
    where = f"{issue.url} {answer[0].id}"
    decisions.answer_from_forge(session, config, comment.question, answer[0].author.login, text, where)
    comment.state = "done"


def _note_refusal(
    session: Session, config: Config, comment: IssueComment, issue: LabelledIssue, refusal: LoopdError
) -> None:
    """It may be locked, or the token may lack a right. loopd tries on while the issue has its label."""
    if not comment.refused:
        comment.refused = True
        audit.record(session, "issue.refused", loop=issue.loop, issue=issue.url, detail=str(refusal))
        notices.send(
            session, config, f"{issue.loop} cannot comment on {issue.url}", str(refusal), loop=issue.loop
        )
    if issue.state == "gone":
        comment.state = "done"
