"""Everything that loopd remembers about loops and runs."""

from datetime import date, datetime
from typing import Any

from sqlalchemy import BigInteger, Index, UniqueConstraint
from sqlmodel import JSON, Field

from loopd.clock import now
from loopd.config.severity import UNRATED, Severity
from loopd.results import CheckResult, FileSummary, Hit, Measurement, Objection, Reading, Verdict
from loopd.store.columns import Row, json_dict, json_list, new_id, records, word
from loopd.store.words import (
    ApprovalReason,
    ApprovalState,
    Choice,
    DismissedAs,
    FindingState,
    JobKind,
    NoticeKind,
    PullState,
    RemarkSource,
    Resolution,
    Role,
    RunState,
    Stage,
    TickState,
    WaitReason,
)


class Fact(Row, table=True):
    """One named value, such as the audit log's head or when a quota comes back."""

    name: str = Field(primary_key=True)
    value: Any = Field(sa_type=JSON)


class Snapshot(Row, table=True):
    """A loop or a policy as it once was, by its hash."""

    hash: str = Field(primary_key=True)
    text: str


class ConfigFile(Row, table=True):
    """The last good version of a file in the user's folder."""

    path: str = Field(primary_key=True)
    data: bytes


class LoopState(Row, table=True):
    name: str = Field(primary_key=True)
    paused: bool = False
    paused_why: str = ""
    """Set if it paused itself."""
    resumed: datetime | None = None
    schedule: str = ""
    accounted: datetime = Field(default_factory=now)
    """Every tick of `schedule` that was due up to this time is recorded."""
    tick_trouble: str = ""
    run_trouble: str = ""


class Job(Row, table=True):
    __table_args__ = (
        UniqueConstraint("subject", "kind", name="one_job_for_a_subject"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(default=None, primary_key=True)
    kind: JobKind = word()
    subject: str
    loop: str = Field(default="", index=True)
    not_before: datetime | None = Field(index=True)
    """None while it is being done, unless it is wanted again afterwards."""
    lease: str | None = Field(default=None, index=True)
    holder: str | None = None
    lease_until: datetime | None = None
    failures: int = 0
    crashes: int = 0


class Tick(Row, table=True):
    __table_args__ = (
        UniqueConstraint("loop", "due", name="one_tick_for_a_due_time"),
        Index("tick_by_state", "state", "loop"),
    )

    id: int = Field(default=None, primary_key=True)
    loop: str
    due: datetime
    state: TickState = word("queued")
    detail: str = ""
    findings: int = 0
    evidence: list[dict[str, Any]] = json_list()
    asked_by: list[str] = json_list()
    only: str = ""
    """The key of the one finding that it may change."""


class Finding(Row, table=True):
    __table_args__ = (
        UniqueConstraint("loop", "repo", "key", name="one_finding_for_a_key"),
        Index("finding_by_state", "state", "loop", "wanted"),
        Index("finding_by_age", "state", "opened"),
        Index("finding_by_loop_and_age", "state", "loop", "opened"),
        Index("finding_by_closing", "state", "closed"),
        Index("finding_by_kind", "state", "severity", "resolution", "rule", "scanner_rule", "repo"),
    )

    id: int = Field(default=None, primary_key=True)
    loop: str
    repo: str
    key: str
    title: str = ""
    revision: str = ""
    data: dict[str, Any] = json_dict()
    """All that the detector said, for the prompt."""
    rule: str = ""
    """The catalogue entry that found it."""
    scanner_rule: str = ""
    severity: Severity = word(UNRATED)
    is_secret: bool = False
    """It has leaked, so removing it does not fix it."""
    is_gone: bool = False
    """It is a secret or is dismissed, and the branch's files no longer hold it."""
    state: FindingState = word("open")
    opened: datetime = Field(default_factory=now)
    closed: datetime | None = None
    resolution: Resolution | None = word(None)
    dismissed_as: DismissedAs | None = word(None)
    resolved_by: str = ""
    """Who dismissed it, or owns its exception."""
    reason: str = ""
    until: date | None = None
    """The last day of its dismissal or exception, in UTC."""
    wanted: bool = True
    """It has had no run since it opened or was revised."""
    not_before: datetime | None = None
    quiet: bool = False
    """A person rejected its run. It gets no other until it reopens, is revised, or is retried."""
    overdue: bool = False
    """People have been told that it has stayed open too long."""
    last_run: str | None = None
    asked_by: list[str] = json_list()
    """The people who asked for its next run."""
    retried_by: str = ""
    """Who gave it the try that has not yet ended."""
    retries: int = 0
    """That have ended, in a row."""
    by_hand: bool = False
    """A person gave it as input, so no detector will report it, or report it gone."""


class Run(Row, table=True):
    __table_args__ = (
        Index("run_by_loop", "loop", "created"),
        Index("run_by_open", "open", "loop"),
        Index("run_by_state", "state", "created"),
        Index("run_by_loop_and_state", "loop", "state", "created"),
    )

    id: str = Field(default_factory=new_id, primary_key=True)
    loop: str
    finding_id: int
    finding: str
    """The finding's key."""
    title: str
    data: dict[str, Any] = json_dict()
    repo: str
    branch: str | None = None
    base: str = ""
    loop_hash: str
    policy_hash: str
    state: RunState = word("queued")
    """Only `engine/state/transitions.py` changes this, `stage` and `waits_for`."""
    stage: Stage = word("work")
    waits_for: WaitReason | None = word(None)
    detail: str = ""
    attempts: int = 0
    attempt_limit: int
    proposal_id: int | None = None
    kept_id: int | None = None
    """Unfinished work, later than the proposal, that the worker goes on from."""
    next_step: int = 0
    """Which of the worker's steps goes on from it."""
    answers: list[str] = json_list()
    """The worker's questions, each with a person's answer."""
    reviews: list[str] = json_list()
    """What people asked for on its pull request, which holds for every later attempt."""
    their_head: str = Field(default="", index=True)
    """The commit that it judges, if its proposal is somebody else's pull request."""
    pull_request: PullState | None = word(None)
    dollars: float = 0
    dollars_approved: float = 0
    """What it had cost when a person last let it go on."""
    failed_outside: bool = False
    """It failed for a cause outside the change, such as a bad key or a refused push."""
    feedback: list[str] = json_list()
    """What the next attempt must answer."""
    requests: list[str] = json_list()
    """Changes that people asked for, which hold for every later attempt."""
    domains: list[str] = json_list()
    asked_by: list[str] = json_list()
    """The people who asked for it. They do not count where approvers are `independent`."""
    by_hand: bool = False
    """As its finding."""
    intent: bool = False
    """APPLY's effect has begun, and may have happened."""
    result: str = ""
    """Where it landed: a branch, a commit, or a pull request's URL."""
    passed_at_once: bool | None = None
    """Its first attempt drew no objection. None until VERIFY has judged one."""
    merged: bool = False
    """Its change has been seen on the branch that it was made for."""
    reverted: str = ""
    """The commit that undid it there."""
    open: bool = True
    """Live, or its pull request is open."""
    created: datetime = Field(default_factory=now, index=True)
    ended: datetime | None = None


class Proposal(Row, table=True):
    id: int = Field(default=None, primary_key=True)
    run_id: str = Field(index=True)
    attempt: int
    base: str
    commit: str
    """The same as `base` where no file changed."""
    digest: str
    """Of each touched path's blobs before and after, and of the output: what an approval is about."""
    content_digest: str = ""
    """The same, without the output if any file changed: what a rejection is about."""
    files: list[FileSummary] = records(FileSummary)
    output: str = ""
    summary: str = ""
    """The worker's last words."""
    unfinished: str = ""
    """Why the worker stopped before its end. Such files are kept for the next step, and never land."""
    left_out: list[str] = json_list()
    """The worker's new paths that the base ignores."""
    hits: list[Hit] = records(Hit)
    checks: list[CheckResult] = records(CheckResult)
    measurements: list[Measurement] = records(Measurement)
    verdicts: list[Verdict] = records(Verdict)
    objections: list[Objection] = records(Objection)
    readings: list[Reading] = records(Reading.from_json)
    """What the classifier said, part by part. Its hits that stand are in `hits` too."""
    not_run: list[str] = json_list()
    """The checks and reviewers that have not seen it, since an earlier objection stopped VERIFY."""
    judged_under: str = ""
    created: datetime = Field(default_factory=now)


class Content(Row, table=True):
    """The bulk of a proposal, kept apart so that lists and decisions never read it."""

    proposal_id: int = Field(primary_key=True)
    bundle: bytes
    diff: str
    """For reading: inert, and with secrets masked. The bundle is what lands."""
    handoff: bytes = b""
    """For unfinished work: $LOOPD_HANDOFF, as a zip file."""
    holds_secret: bool = False
    """Then `bundle` and `handoff` are emptied when the run ends."""


class StepLog(Row, table=True):
    id: int = Field(default=None, primary_key=True)
    loop: str
    run_id: str | None = Field(index=True)
    attempt: int
    role: Role = word()
    name: str
    outcome: str
    exit_code: int | None = None
    seconds: float
    tokens: int = Field(default=0, sa_type=BigInteger)
    cost: float | None = None
    model: str | None = None
    version: str | None = None
    commands: list[str] = json_list()
    denied: list[str] = json_list()
    ended: datetime = Field(default_factory=now, index=True)
    transcript: str = ""
    """As the step printed it."""
    readable: str = ""
    """As it was shown live. Empty where `transcript` serves."""
    lines_cut: int = 0
    """How many lines came before `readable`."""
    live_id: str = ""


class LiveStep(Row, table=True):
    """A step that is running, or was when its node died. Its `StepLog` replaces it."""

    id: str = Field(default_factory=new_id, primary_key=True)
    run_id: str
    lease: str
    """Of the job that runs it."""
    attempt: int
    role: Role = word()
    name: str
    started: datetime = Field(default_factory=now)
    dollars: float = 0
    readable: str = ""
    lines_cut: int = 0


class Spend(Row, table=True):
    """Running totals, so that a budget costs one row to check."""

    day: str = Field(primary_key=True)
    loop: str = Field(primary_key=True)
    runs: int = 0
    tokens: int = Field(default=0, sa_type=BigInteger)
    cost: float = 0
    unpriced: int = 0
    """Steps whose model had no known price. They are in `cost` at a high one."""


class Approval(Row, table=True):
    # Without it, SQLite looks for each run's pending approval among all that are pending.
    __table_args__ = (Index("approval_by_run_and_state", "run_id", "state"),)

    id: str = Field(default_factory=new_id, primary_key=True)
    run_id: str = Field(index=True)
    proposal_id: int
    digest: str
    reason: ApprovalReason = word()
    why: str
    """The reason, as a sentence."""
    domains: list[str] = json_list()
    objections: list[str] = json_list()
    """The names of those in `shown`."""
    shown: list[Objection] = records(Objection)
    """The objections that approving overrules, as they stood when it was asked."""
    shortfall: str = ""
    """Why too few people are left to meet its quorum."""
    state: ApprovalState = word("pending", index=True)
    created: datetime = Field(default_factory=now)
    expires: datetime
    decided: datetime | None = None


class Vote(Row, table=True):
    id: int = Field(default=None, primary_key=True)
    approval_id: str = Field(index=True)
    person: str
    slack: str = ""
    login: str = ""
    groups: list[str] = json_list()
    owner: bool = False
    """The account owns the state folder."""
    asked_for_run: bool = False
    choice: Choice = word()
    reason: str = ""
    at: datetime = Field(default_factory=now)


class Remark(Row, table=True):
    """One objection in someone's words, or one catch by the catalogue: what lessons are made of."""

    id: int = Field(default=None, primary_key=True)
    source: RemarkSource = word()
    origin: str
    """The run's id, or where an imported comment came from."""
    loop: str = ""
    text: str
    rule: str = Field(default="", index=True)
    proposal_id: int | None = None
    path: str = ""
    hunk: str = ""
    """For a comment on somebody else's pull request."""
    lesson: str | None = None
    """The key of its point, once an agent has read it. Empty if it makes none."""
    failed_tries: int = 0
    """How often an agent was asked for its point, and gave no sound answer."""
    at: datetime = Field(default_factory=now)


class Point(Row, table=True):
    """What some remarks all ask for, in an agent's words."""

    key: str = Field(primary_key=True)
    text: str


class Notice(Row, table=True):
    """The outbox. A row is deleted once it is delivered."""

    id: int = Field(default=None, primary_key=True)
    kind: NoticeKind = word()
    subject: str = ""
    """An approval's id or, for a message, the id of the run that it is about."""
    loop: str = ""
    """A message goes to the channel that this loop names when it is delivered."""
    findings: list[int] = json_list()
    """The open ones that a digest lists."""
    former_slack: str = ""
    """`slack` as it was, in JSON, for the message that says that it has changed."""
    title: str = ""
    text: str = ""
    created: datetime = Field(default_factory=now)


class AuditEntry(Row, table=True):
    seq: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    at: str = Field(index=True)
    actor: str
    event: str
    loop: str = Field(index=True)
    run: str = Field(index=True)
    data: str
    prev: str
    hash: str
