"""The states, stages, kinds and reasons that the tables hold."""

from typing import Literal, get_args

LiveState = Literal["queued", "running", "waiting"]
Ending = Literal["applied", "unchanged", "rejected", "expired", "cancelled", "failed"]
RunState = LiveState | Ending
LIVE: tuple[LiveState, ...] = get_args(LiveState)
ENDED: tuple[Ending, ...] = get_args(Ending)

# recheck: the policy changed. replay: the base moved.
Stage = Literal["work", "replay", "verify", "recheck", "gate", "apply"]
# hold: the loop is paused, removed or misconfigured. trouble: something outside loopd failed.
# base: a check fails without the change too.
WaitReason = Literal["person", "hold", "budget", "quota", "trouble", "base"]

JobKind = Literal[
    "tick",
    "attempt",
    "apply",
    "watch",
    "follow",
    "status",
    "comment",
    "admit",
    "timer",
    "expiry",
    "recount",
    "outbox",
    "housekeeping",
]
TickState = Literal["queued", "done", "inconclusive", "failed", "skipped", "missed"]
PullState = Literal["open", "merged", "closed"]
FindingState = Literal["open", "closed"]
# dropped: nothing looks for it any more. unknown: it closed before loopd recorded why.
Resolution = Literal["fixed", "dismissed", "excepted", "dropped", "unknown"]
DismissedAs = Literal["false-positive", "accepted", "rotated"]
Role = Literal["detect", "worker", "catalogue", "check", "reviewer", "classifier", "apply"]

ApprovalReason = Literal[
    "sensitive",
    "always",
    "retry-limit",
    "unverified",
    "unknown-outcome",
    "question",
    "over-budget",
    "max-rounds",
]
# The reasons for which approving says that the proposal may land.
TO_LAND: tuple[ApprovalReason, ...] = ("sensitive", "always", "retry-limit", "unverified")
ApprovalState = Literal["pending", "approved", "rejected", "revised", "expired", "withdrawn"]
# An unknown outcome is decided by done, again or reject; any other approval by the first three.
Choice = Literal["approve", "reject", "revise", "done", "again"]

RemarkSource = Literal["reviewer", "person", "catalogue", "import"]
# approval: bring its messages up to date. retry: a message with a button that retries its run.
# report: a message whose text is an agent's Markdown.
# digest: a message with a button that dismisses one of its findings.
# resume: a message with a button that resumes its loop.
NoticeKind = Literal["approval", "reminder", "message", "retry", "resume", "report", "digest"]
