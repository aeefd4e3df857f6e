"""Findings as they stood when the period ended, and the dismissals that held in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from loopd.audit.duties import Duty
from loopd.audit.report.log import Logged
from loopd.audit.report.period import Period, end_in_utc
from loopd.audit.report.versions import Versions
from loopd.config.severity import SEVERITIES, Severity
from loopd.store.words import DismissedAs, Resolution

EVENTS = [
    f"findings.{event}"
    for event in (
        "opened",
        "revised",
        "rated",
        "renamed",
        "removed",
        "closed",
        "dismissed",
        "expired",
        "reopened",
    )
]


@dataclass(slots=True)
class Settled:
    resolution: Resolution
    at: datetime
    seq: int
    by: str = ""
    reason: str = ""
    until: str | None = None
    dismissed_as: DismissedAs | None = None
    by_author: bool = False
    """Whoever dismissed it had written or merged its commit."""
    ended: datetime | None = None
    """When a dismissal stopped holding."""


@dataclass(slots=True)
class Finding:
    """One opening. A finding that is fixed and comes back is a second."""

    loop: str
    repo: str
    key: str
    title: str
    opened: datetime
    seq: int
    id: int | None = None
    rule: str = ""
    severity: Severity | None = None
    is_removed: bool = False
    """It is a secret that has left the files."""
    settled: Settled | None = None
    deadline: datetime | None = None

    def age(self, end: datetime) -> timedelta:
        return (self.settled.at if self.settled else end) - self.opened

    def is_late(self, end: datetime) -> bool:
        return self.deadline is not None and self.opened + self.age(end) > self.deadline


class Findings:
    def __init__(self, versions: Versions, period: Period) -> None:
        self.versions = versions
        self.period = period
        self._latest: dict[tuple[str, str, str], Finding] = {}
        self._earlier: list[Finding] = []
        self._dismissals: list[tuple[Finding, Settled]] = []

    def take(self, entry: Logged) -> None:
        repo = entry.data["repo"]
        if entry.event == "findings.renamed":
            if finding := self._latest.pop((entry.loop, repo, entry.data["key"]), None):
                self._latest[entry.loop, repo, entry.data["to"]] = finding
            return
        # The release recorded only their keys.
        for fields in entry.data.get("findings") or [{"key": key} for key in entry.data["keys"]]:
            self._take_one(entry, (entry.loop, repo, fields["key"]), fields)

    def within(self, duties: Mapping[str, Duty]) -> list[Finding]:
        """Those of scans and monitors that were open at any time in the period, the worst first."""
        chosen = []
        for finding in self._all():
            duty = duties.get(finding.loop)
            is_current = finding.settled is None or finding.settled.at >= self.period.start
            if duty and duty.kind != "gate" and is_current:
                finding.deadline = self._deadline(finding, duty)
                chosen.append(finding)
        return sorted(chosen, key=lambda each: (SEVERITIES.index(each.severity or "low"), each.seq))

    def dismissals(self) -> list[tuple[Finding, Settled]]:
        """A rotation settles a secret once and for all, so it is only in its own period."""
        held = []
        for finding, how in self._dismissals:
            end = how.at if how.dismissed_as == "rotated" else how.ended
            if end is None or end >= self.period.start:
                held.append((finding, how))
        return held

    def _all(self) -> Iterator[Finding]:
        """A dismissal that has run out no longer holds, even if loopd was not up to say so."""
        yield from self._earlier
        for finding in self._latest.values():
            how = finding.settled
            if how and how.dismissed_as and how.until and end_in_utc(how.until) < self.period.end:
                _end_dismissal(finding, end_in_utc(how.until))
            yield finding

    def _take_one(self, entry: Logged, key: tuple[str, str, str], fields: dict[str, Any]) -> None:
        finding = self._latest.get(key)
        if finding is None or (finding.settled and entry.event == "findings.opened"):
            finding = self._open(entry, key)
        finding.id = fields.get("id")
        finding.title = fields.get("title", finding.title)
        finding.rule = f"{fields.get('rule', '')} {fields.get('scanner_rule', '')}".strip()
        finding.severity = fields.get("severity")
        finding.is_removed = fields.get("is_gone", False)
        if entry.event in ("findings.closed", "findings.dismissed"):
            _end_dismissal(finding, entry.at)
            finding.settled = _settled(entry, fields)
            if entry.event == "findings.dismissed":
                self._dismissals.append((finding, finding.settled))
        elif entry.event in ("findings.expired", "findings.reopened"):
            _end_dismissal(finding, entry.at)

    def _open(self, entry: Logged, key: tuple[str, str, str]) -> Finding:
        if (earlier := self._latest.get(key)) and earlier.settled:
            earlier.settled.ended = entry.at
            self._earlier.append(earlier)
        loop, repo, name = key
        self._latest[key] = Finding(loop, repo, name, name, entry.at, entry.seq)
        return self._latest[key]

    def _deadline(self, finding: Finding, last: Duty) -> datetime | None:
        """By the limits that held when it was settled or, if it is open, the last that its loop had."""
        duty: Duty | None = last
        if finding.settled:
            duty = (self.versions.at(finding.settled.seq).duties or {}).get(finding.loop)
        if duty is None or finding.severity not in duty.deadlines:
            return None
        return finding.opened + timedelta(seconds=duty.deadlines[finding.severity])


def _end_dismissal(finding: Finding, at: datetime) -> None:
    if finding.settled:
        finding.settled.ended = at
    finding.settled = None


def _settled(entry: Logged, fields: dict[str, Any]) -> Settled:
    details = {key: fields[key] for key in ("by", "reason", "until", "dismissed_as") if key in fields}
    by_author = entry.data.get("by_author", False)
    return Settled(fields.get("resolution", "unknown"), entry.at, entry.seq, by_author=by_author, **details)
