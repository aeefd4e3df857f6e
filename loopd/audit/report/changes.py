"""Sensitive changes: who decided each, and who was entitled to at that moment."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, cast

from loopd.audit.report.log import Logged
from loopd.audit.report.period import Period
from loopd.audit.report.versions import Entitled, Versions
from loopd.store.words import ENDED, TO_LAND, ApprovalReason, ApprovalState, Ending, PullState

_ENDINGS = {f"run.{ending}": ending for ending in ENDED}
_DECISIONS = [f"approval.{state}" for state in ("approved", "rejected", "revised", "expired", "withdrawn")]
_PULL_STATES = ["pull-request.open", "pull-request.merged", "pull-request.closed"]
EVENTS = [
    *("run.queued", "proposal.verified", "approval.requested", "vote.cast", "vote.refused", "vote.lapsed"),
    *("apply.begun", *_DECISIONS, *_ENDINGS, *_PULL_STATES),
]


@dataclass(slots=True)
class Vote:
    person: str
    at: datetime
    choice: str
    reason: str
    """Theirs or, if it was refused or has lapsed, loopd's."""
    standing: Literal["cast", "refused", "lapsed"] = "cast"
    groups: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Approval:
    run: str
    reason: ApprovalReason
    domains: list[str]
    at: datetime
    seq: int
    """Of its decision or, until then, of the request."""
    entitled: list[Entitled] | None
    state: ApprovalState = "pending"
    approved_by: list[str] = field(default_factory=list)
    votes: list[Vote] = field(default_factory=list)


@dataclass(slots=True)
class Change:
    """A run, or a commit or forced push that was found on the branch."""

    at: datetime
    seq: int
    last: datetime
    run: str = ""
    loop: str = ""
    title: str = ""
    repo: str = ""
    url: str = ""
    commit: str = ""
    domains: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    asked_by: list[str] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    reviewer: str = ""
    """Who approved it on the forge."""
    is_theirs: bool = False
    """It is somebody else's pull request."""
    is_forced_push: bool = False
    is_covered: bool = False
    ending: Ending | None = None
    detail: str = ""
    result: str = ""
    pull_request: PullState | None = None
    on_branch: str = ""
    """The commit as which it was later seen there. For a forced push, OLD..NEW."""

    @property
    def is_unapproved(self) -> bool:
        """It went through, and nobody had said yes."""
        return bool(self.domains) and self.ending == "applied" and not self.is_covered

    @property
    def is_approved(self) -> bool:
        return bool(self.reviewer) or any(each.state == "approved" for each in self.approvals)

    @property
    def is_waiting(self) -> bool:
        return any(each.state == "pending" for each in self.approvals)


class Changes:
    def __init__(self, versions: Versions) -> None:
        self.versions = versions
        self._runs: dict[str, Change] = {}
        self._commits: dict[tuple[str, str], Change] = {}
        self._approvals: dict[str, Approval] = {}

    def take(self, entry: Logged) -> None:
        data = entry.data
        if entry.run not in self._runs:
            self._runs[entry.run] = Change(entry.at, entry.seq, entry.at, entry.run, entry.loop)
        change = self._runs[entry.run]
        change.last = entry.at
        change.commit = data.get("commit", change.commit)
        if entry.event == "run.queued":
            _describe(change, data)
        elif entry.event == "proposal.verified":
            change.domains = data["domains"]
            change.paths = data.get("paths", [])
        elif entry.event == "approval.requested":
            self._request(change, entry)
        elif entry.event == "apply.begun":
            self._apply(change, data["approval"])
        elif entry.event in _ENDINGS:
            change.ending = _ENDINGS[entry.event]
            change.detail = data["detail"]
            change.result = data["result"]
        elif entry.event in _PULL_STATES:
            change.pull_request = cast(PullState, entry.event.partition(".")[2])
        elif approval := self._approvals.get(data["approval"]):
            self._decide(approval, entry)

    def take_commits(self, tick: Logged) -> None:
        """Those that `detect.unapproved` saw on a branch. Call it once the runs have been taken."""
        for seen in tick.data.get("evidence") or []:
            for each in seen.get("forced", []):
                self._commits.setdefault((seen["repo"], each["key"]), _forced_push(tick, seen["repo"], each))
            for each in seen.get("changes", []):
                if approval := self._approvals.get(each["approval"]):
                    self._runs[approval.run].on_branch = each["commit"]
                    self._runs[approval.run].last = tick.at
                else:
                    self._commits.setdefault(
                        (seen["repo"], each["commit"]), _commit(tick, seen["repo"], each)
                    )

    def within(self, period: Period) -> list[Change]:
        chosen = []
        for change in [*self._runs.values(), *self._commits.values()]:
            is_current = change.last >= period.start or change.ending is None
            if is_current and (change.domains or change.approvals):
                chosen.append(change)
        return sorted(chosen, key=lambda change: change.seq)

    def _request(self, change: Change, entry: Logged) -> None:
        if entry.data["reason"] in TO_LAND:
            domains = entry.data["domains"]
            entitled = self.versions.at(entry.seq).entitled(domains)
            approval = Approval(entry.run, entry.data["reason"], domains, entry.at, entry.seq, entitled)
            self._approvals[entry.data["approval"]] = approval
            change.approvals.append(approval)
            change.ending = None

    def _apply(self, change: Change, approval_id: str | None) -> None:
        approval = self._approvals.get(approval_id or "")
        change.is_covered = approval is not None
        # One that was given for the same content in an earlier run carries over.
        if approval and approval not in change.approvals:
            change.approvals.append(approval)

    def _decide(self, approval: Approval, entry: Logged) -> None:
        data = entry.data
        if entry.event == "vote.cast":
            groups = data.get("groups", [])
            approval.votes.append(Vote(entry.actor, entry.at, data["choice"], data["reason"], groups=groups))
        elif entry.event == "vote.refused":
            approval.votes.append(Vote(entry.actor, entry.at, data["choice"], data["why"], "refused"))
        elif entry.event == "vote.lapsed":
            for vote in approval.votes:
                if vote.person == data["person"] and vote.standing == "cast":
                    vote.standing = "lapsed"
                    vote.reason = f"{vote.person} {data['why']}."
        else:
            approval.state = cast(ApprovalState, entry.event.partition(".")[2])
            approval.at = entry.at
            approval.seq = entry.seq
            approval.entitled = self.versions.at(entry.seq).entitled(approval.domains)
            counted = [person for each in data.get("quorums", {}).values() for person in each["by"]]
            approval.approved_by = list(dict.fromkeys(counted))


def _describe(change: Change, queued: dict[str, Any]) -> None:
    """A run is queued again for each stage, and only the first time says what it is."""
    if "finding" in queued:
        change.title = queued.get("title") or queued["finding"]
        change.repo = queued["repo"]
        change.asked_by = queued.get("asked_by", [])
        change.url = queued.get("url", "")
        change.is_theirs = bool(change.url)


def _commit(tick: Logged, repo: str, seen: dict[str, Any]) -> Change:
    return Change(
        tick.at,
        tick.seq,
        last=tick.at,
        loop=tick.loop,
        title=f"By {seen['author']}: {seen['subject']}",
        repo=repo,
        url=seen["url"],
        domains=seen["domains"],
        paths=seen["paths"],
        reviewer=seen["reviewer"],
        is_covered=bool(seen["reviewer"] or seen["approval"]),
        ending="applied",
        on_branch=seen["commit"],
    )


def _forced_push(tick: Logged, repo: str, seen: dict[str, Any]) -> Change:
    return Change(
        tick.at,
        tick.seq,
        last=tick.at,
        loop=tick.loop,
        title=seen["title"],
        repo=repo,
        domains=seen["domains"],
        paths=seen["paths"],
        is_forced_push=True,
        ending="applied",
        on_branch=seen["key"],
    )
