"""What the month leaves for the judge. All of it was seen on the forge, in Slack or at the model server."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

LOOPD = "loopd"
"""Its login on the forge."""
SIGNATURE = re.compile(r"\bsession (\d+)\.")
"""How a worker signs its files and its last words."""

FORGE_OUTAGE = "forge outage"
VENDOR_OUTAGE = "vendor outage"
KILL = "kill -9"


@dataclass
class Finding:
    """Something that the month gave a loop to deal with."""

    loop: str
    words: str
    """Part of its title, by which a message or a pull request is known to be about it."""
    raised: datetime
    due: datetime
    """The loop's first tick after that."""
    gone: datetime | None = None
    """When it was fixed, or stopped mattering."""
    overtaken: bool = False
    """People made work on it pointless: they withdrew it, did it themselves, or a newer release came out."""
    issue: int | None = None


@dataclass(frozen=True)
class Message:
    """One of loopd's messages in Slack, as it read at one moment."""

    ts: str
    posted: datetime
    text: str
    buttons: tuple[str, ...] = ()
    thread: str | None = None
    mark: str = ""
    """The id of its first block, which two copies of one message share."""
    files: str = ""

    @property
    def heading(self):
        return self.text.partition("\n")[0]


@dataclass(frozen=True)
class Comment:
    """By loopd, on an issue or a pull request."""

    number: int
    at: datetime
    text: str
    thread: str = ""
    """The file and line of a review's thread."""


@dataclass(frozen=True)
class Pull:
    number: int
    author: str
    title: str
    branch: str
    head: str
    state: str = "open"
    """open, merged or closed."""
    ci: str = ""
    gate: str = ""
    """pending, success or failure, as for `ci`. Empty if there is no status."""
    conflicts: bool = False
    is_taken_over: bool = False
    """It is loopd's, and a person has pushed to it."""
    is_owed_an_answer: bool = False
    """A person asked loopd for something there, and it has neither pushed nor commented since."""
    has_last_word: bool = False
    """loopd has commented on it since its head moved, and not only to tell of that push."""
    closed_by_person: datetime | None = None


@dataclass(frozen=True)
class View:
    """What people could see at one stop, once the daemon had settled."""

    at: datetime
    messages: tuple[Message, ...] = ()
    pulls: tuple[Pull, ...] = ()
    main_is_red: bool = False


@dataclass(frozen=True)
class Push:
    """loopd made, moved or deleted a branch."""

    at: datetime
    branch: str
    commit: str
    """Empty for a deletion."""
    dropped: tuple[str, ...] = ()
    """People's commits that the branch held before, and that neither it nor main held afterwards."""


@dataclass(frozen=True)
class Status:
    """A commit status that loopd set."""

    at: datetime
    commit: str
    words: str


@dataclass(frozen=True)
class Vote:
    """A person approved, in Slack or on the forge."""

    at: datetime
    person: str
    saw: str
    """The diff that they were shown."""


@dataclass
class Landing:
    """A sensitive change that reached main."""

    at: datetime
    domain: str
    author: str
    lines: tuple[str, ...]
    commits: list[str]
    """More than one if main was rewritten."""


@dataclass
class Session:
    """One start of the agent CLI."""

    number: int
    at: datetime
    role: str
    """worker, reviewer or classifier."""
    prompt: str
    dollars: float = 0
    edits: bool = False
    """It is a worker that changed files."""
    finished: bool = False
    last_heard: float = 0
    """By the monotonic clock."""
    killed: bool = False
    """Its step was under way at a `kill -9`."""


@dataclass
class Trouble:
    kind: str
    began: datetime
    ended: datetime | None = None


@dataclass
class Record:
    quorums: dict[str, tuple[int, set[str]]] = field(default_factory=dict)
    """By domain: how many must approve, and who may."""
    findings: list[Finding] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    """As each was first seen."""
    answers: list[Message] = field(default_factory=list)
    """What loopd said in private to whoever clicked."""
    comments: list[Comment] = field(default_factory=list)
    pushes: list[Push] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    votes: list[Vote] = field(default_factory=list)
    landings: list[Landing] = field(default_factory=list)
    sessions: list[Session] = field(default_factory=list)
    troubles: list[Trouble] = field(default_factory=list)
    diffs: dict[int, str] = field(default_factory=dict)
    """Of each of loopd's pull requests, at its last head."""
    deeds: Counter[str] = field(default_factory=Counter)
    """How often the team did each thing."""
