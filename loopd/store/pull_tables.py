"""What loopd remembers about its pull requests."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Index
from sqlmodel import Field

from loopd.clock import now
from loopd.store.columns import Row, json_list, new_id, records, word
from loopd.store.words import PullState


@dataclass(frozen=True)
class Thread:
    """Where an answer goes: under a line comment or, with no id, into the conversation."""

    id: str = ""
    path: str = ""
    line: int | None = None
    review: str = ""


@dataclass(frozen=True)
class Reply:
    mark: str
    """Goes into the comment, so that after a crash the forge shows whether it was posted."""
    text: str
    thread_id: str = ""
    path: str = ""
    line: int | None = None
    review: str = ""


class Pull(Row, table=True):
    """One pull request. It outlives a run: a new revision of its finding takes it over."""

    __table_args__ = (Index("pull_by_loop", "loop", "state"),)

    id: str = Field(default_factory=new_id, primary_key=True)
    loop: str
    repo: str
    finding_id: int = Field(index=True)
    run_id: str
    """The run whose proposal was pushed last."""
    branch: str
    url: str = ""
    """Empty until the forge is known to have it."""
    state: PullState = word("open")
    pushed: str = ""
    """The commit that loopd pushed last."""
    pushing: str = ""
    """One that it has begun to push, and that may have arrived."""
    pushed_at: datetime = Field(default_factory=now)
    title: str = ""
    description: str = ""
    """Both as loopd last wrote them. Whatever else the forge shows is a person's."""
    reviews: list[str] = json_list()
    """What people had asked for when loopd pushed last."""
    taken_over: bool = False
    """A person has pushed to it, so loopd no longer does."""
    closing: str = ""
    """Why loopd is to close it, or did."""
    rounds: int = 0
    """Since it was opened, or a person last said to go on."""
    heard: list[str] = json_list()
    """The reviews, comments and red builds that have been dealt with."""
    to_answer: list[Thread] = records(Thread)
    """Where the round that is under way was asked for."""
    replies: list[Reply] = records(Reply)
    """Comments that are yet to be posted."""
    seen_green: datetime | None = None
    """When it was found green at `pushed`, and the run was sent to merge it."""
    target_seen: str = ""
    """The tip of the branch that it is for, when that was last seen to move."""
    next_look: datetime = Field(default_factory=now)
    """CI and deletions do not show as changes, so it is looked at by then in any case."""
    created: datetime = Field(default_factory=now)
