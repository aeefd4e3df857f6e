"""The settings as they were: who could approve, what was watched and excepted, and each change to that."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from loopd.audit import duties
from loopd.audit.duties import Duty
from loopd.audit.report.log import EVENT, Log, Logged
from loopd.audit.report.period import Period, end_in_utc
from loopd.config.settings import Approvers, Settings

_parsed = lru_cache(maxsize=16)(json.loads)
_duties = lru_cache(maxsize=16)(duties.from_text)


class Entitled(NamedTuple):
    """Who could approve in one domain. With nobody listed, the owner of loopd's folder could."""

    domain: str
    people: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    quorum: int = 1
    independent: bool = False

    @property
    def listed(self) -> tuple[str, ...]:
        return self.people + self.groups


@dataclass
class Version:
    """The release kept no versions, so for its entries all but `entry` are None."""

    entry: Logged
    approvers: dict[str, Entitled] | None = None
    duties: dict[str, Duty] | None = None
    policy: dict[str, Any] | None = None
    zone: str = "UTC"

    def entitled(self, domains: list[str]) -> list[Entitled] | None:
        if self.approvers is None:
            return None
        otherwise = self.approvers["default"]
        return [self.approvers.get(each, otherwise)._replace(domain=each) for each in domains or ["default"]]


@dataclass
class Excepted:
    rule: str
    paths: list[str]
    repos: list[str]
    reason: str
    owner: str
    expires: str
    added: Logged
    removed: datetime | None = None

    @classmethod
    def of(cls, written: dict[str, Any], added: Logged) -> "Excepted":
        paths = [each for each in written.get("paths", []) if each != "**"]
        repos = written.get("repo", [])
        return cls(
            written["rule"], paths, repos, written["reason"], written["owner"], written["expires"], added
        )

    @property
    def end(self) -> datetime:
        expiry = end_in_utc(self.expires)
        return min(self.removed or expiry, expiry)


class ApproverChange(NamedTuple):
    who: str
    is_group: bool
    domain: str
    is_added: bool


@dataclass
class GateChange:
    entry: Logged
    is_first: bool = False
    is_upgrade: bool = False
    loosened: list[str] = field(default_factory=list)
    approvers: list[Entitled] = field(default_factory=list)
    """All of them afterwards, if any changed."""
    approver_changes: list[ApproverChange] = field(default_factory=list)
    new_duties: dict[str, Duty] = field(default_factory=dict)
    """By loop."""


class Versions:
    def __init__(self, log: Log) -> None:
        self.all: list[Version] = []
        self.changes: list[GateChange] = []
        events = ["config.changed", "config.loosened", "loop.paused", "loop.resumed"]
        for entry in log.entries(EVENT.in_(events)):
            if entry.event == "config.changed":
                self._add(_version(log, entry))
            elif entry.event == "config.loosened":
                self.changes[-1].loosened = entry.data["changes"]
            else:
                self.changes.append(GateChange(entry))
        self._numbers = [each.entry.seq for each in self.all]

    def at(self, seq: int) -> Version:
        return self.all[max(bisect_right(self._numbers, seq) - 1, 0)]

    def until(self, end: datetime) -> list[Version]:
        return [each for each in self.all if each.entry.at < end]

    def spans(self, end: datetime) -> Iterator[tuple[Version, datetime]]:
        """Each version, with the time at which the next replaced it."""
        versions = self.until(end)
        ends = [each.entry.at for each in versions[1:]]
        return zip(versions, [*ends, end], strict=False)

    def exceptions(self, period: Period) -> list[Excepted]:
        """Those that held at any time in the period."""
        found = []
        standing: dict[str, Excepted] = {}
        for version in self.until(period.end):
            listed = (version.policy or {}).get("exceptions", [])
            written = {json.dumps(each, sort_keys=True): each for each in listed}
            for key in standing.keys() - written.keys():
                standing.pop(key).removed = version.entry.at
            for key, each in written.items():
                if key not in standing:
                    standing[key] = Excepted.of(each, version.entry)
                    found.append(standing[key])
        return [each for each in found if each.end > max(period.start, each.added.at)]

    def _add(self, version: Version) -> None:
        change = GateChange(version.entry, is_first=not self.all)
        if version.approvers and (change.is_first or version.approvers != self.all[-1].approvers):
            change.approvers = list(version.approvers.values())
        if self.all:
            change.approver_changes = list(_approver_changes(self.all[-1], version))
        before = self.all[-1].duties if self.all else {}
        if version.duties and before is not None:
            change.new_duties = {loop: duty for loop, duty in version.duties.items() if loop not in before}
        if self.all and not version.entry.data["files"]:
            change.is_upgrade = version.policy != self.all[-1].policy
        self.changes.append(change)
        self.all.append(version)


def _approver_changes(before: Version, after: Version) -> Iterator[ApproverChange]:
    if before.approvers is None or after.approvers is None:
        return
    domains = list(before.approvers | after.approvers)
    for old, new in zip(before.entitled(domains) or [], after.entitled(domains) or [], strict=True):
        for who in dict.fromkeys(old.listed + new.listed):
            if (who in old.listed) != (who in new.listed):
                yield ApproverChange(who, who in old.groups + new.groups, new.domain, who in new.listed)


def _version(log: Log, entry: Logged) -> Version:
    version = Version(entry)
    if "settings" in entry.data:
        written = _parsed(log.text(entry.data["settings"]))
        version.zone = written.get("timezone", "UTC")
        version.approvers = _approvers(written)
        version.policy = _parsed(log.text(entry.data["policy"]))
    if "duties" in entry.data:
        version.duties = _duties(log.text(entry.data["duties"]))
    return version


def _approvers(written: dict[str, Any]) -> dict[str, Entitled]:
    # The rest has had its secrets taken out, and may no longer be valid.
    settings = Settings.model_validate({key: written.get(key, {}) for key in ("people", "approvers")})
    listed = {domain: _entitled(settings, domain, each) for domain, each in settings.approvers.items()}
    otherwise = listed.pop("default", Entitled("default"))
    return listed | {"default": otherwise}


def _entitled(settings: Settings, domain: str, approvers: Approvers) -> Entitled:
    groups = tuple(who for who in approvers.who if settings.is_group(who))
    people = tuple(settings.person(slack=who) for who in approvers.who if who not in groups)
    return Entitled(domain, people, groups, approvers.quorum, approvers.independent)
