"""What loopd remembers about the issues that its loops work from."""

from datetime import datetime
from typing import Literal

from sqlalchemy import Index
from sqlmodel import Field

from loopd.clock import now
from loopd.store.columns import Row, new_id, word

# refused: its label does not count. gone: it was closed, or lost its label.
IssueState = Literal["accepted", "refused", "gone"]
# due: to be posted. asking: posted, and its answer is awaited.
CommentState = Literal["due", "asking", "done"]


class LabelledIssue(Row, table=True):
    """An issue as it was when it last got a loop's label."""

    loop: str = Field(primary_key=True)
    repo: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    url: str = ""
    state: IssueState = word("refused")
    labelling: str | None = None
    """The forge's id for that event."""
    labeller: str = ""
    title: str = ""
    text: str = ""
    digest: str = ""
    """Of the title and text, with what the page hides."""
    told_of_edit: bool = False
    watermark: datetime
    """It need not be read again until it has changed since."""
    reads: int = 0


class IssueComment(Row, table=True):
    """One that loopd has made, or will."""

    __table_args__ = (Index("issue_comment_by_loop", "loop", "state"),)

    mark: str = Field(default_factory=new_id, primary_key=True)
    """Goes into the comment, so that after a crash the forge shows whether it was posted."""
    loop: str
    repo: str
    number: int
    text: str
    state: CommentState = word("due")
    about: str = Field(default="", index=True)
    """What is to be said only once, such as one ending of one run."""
    question: str = ""
    """The approval that a reply to it answers."""
    reads: int = 0
    """The issue's, when the replies were last looked at."""
    refused: bool = False
    """The forge would not take it, and people have been told."""
    created: datetime = Field(default_factory=now)
