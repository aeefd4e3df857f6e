"""All that a report says, worked out from the audit log alone."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement

from loopd.audit.duties import Duty
from loopd.audit.report import changes, coverage, findings, gaps
from loopd.audit.report.changes import Change, Changes
from loopd.audit.report.coverage import Control, Coverage, Day, Place
from loopd.audit.report.findings import Finding, Findings, Settled
from loopd.audit.report.gaps import Gap
from loopd.audit.report.log import EVENT, LOOP, Log, before
from loopd.audit.report.outages import Outage, Outages
from loopd.audit.report.period import Period
from loopd.audit.report.versions import Entitled, Excepted, GateChange, Versions


@dataclass
class Contents:
    period: Period
    calendars: dict[Control, dict[Place, dict[date, Day]]]
    gaps: list[Gap]
    interruptions: list[Gap]
    outages: list[Outage]
    rules: dict[Control, set[str]]
    duties: dict[str, Duty]
    ended_before: list[tuple[Control, Place]]
    unwatched: list[str]
    """Controls that the policy names, and that no scan had in the period."""
    changes: list[Change]
    overdue: list[Finding]
    open: list[Finding]
    """Those that are not overdue."""
    settled: list[Finding]
    dismissals: list[tuple[Finding, Settled]]
    by_key: dict[tuple[str, str], Finding]
    """By repository and key. An unapproved commit's key is its id."""
    exceptions: list[Excepted]
    gate_changes: list[GateChange]
    approvers_at_start: list[Entitled]
    has_unknown_versions: bool
    messages: dict[str, str]
    """What each rule asks."""
    meanings: dict[str, str]
    """What each domain in `changes` is."""


def gather(log: Log, versions: Versions, period: Period) -> Contents:
    sensitive = Changes(versions)
    for entry in log.entries(EVENT.in_(changes.EVENTS), log.is_of_a_gated_run, before(period.end)):
        sensitive.take(entry)

    covered = Coverage(log, versions, period)
    stopped = Outages(versions, period)
    found = Findings(versions, period)
    for entry in log.entries(_ticks_and_findings(log, versions, period)):
        if entry.event in findings.EVENTS:
            found.take(entry)
            continue
        covered.take(entry)
        stopped.take(entry)
        if entry.at in period:
            sensitive.take_commits(entry)

    calendars = covered.calendars()
    listed = found.within(covered.duties)
    still_open = [each for each in listed if each.settled is None]
    chosen = sensitive.within(period)
    spans = [version for version, end in versions.spans(period.end) if end > period.start]
    catalogue: dict[str, Any] = {}
    domains: dict[str, Any] = {}
    for version in spans:
        catalogue |= (version.policy or {}).get("catalogue", {})
        domains |= (version.policy or {}).get("domains", {})
    named = {control for entry in catalogue.values() for control in entry.get("control", [])}
    touched = sorted({domain for change in chosen for domain in change.domains})
    at_start = [each for each in spans if each.entry.at < period.start]
    return Contents(
        period,
        calendars,
        gaps=gaps.listed(calendars, "gap"),
        interruptions=gaps.listed(calendars, "interrupted"),
        outages=stopped.within(),
        rules=covered.rules,
        duties=covered.duties,
        ended_before=covered.ended_before(),
        unwatched=sorted(named - {control.name for control in calendars}),
        changes=chosen,
        overdue=[each for each in still_open if each.is_late(period.end)],
        open=[each for each in still_open if not each.is_late(period.end)],
        settled=[each for each in listed if each.settled],
        dismissals=found.dismissals(),
        by_key={(each.repo, each.key): each for each in listed},
        exceptions=[*covered.exceptions.values(), *versions.exceptions(period)],
        gate_changes=[each for each in versions.changes if each.entry.at in period],
        approvers_at_start=list((at_start[-1].approvers or {}).values()) if at_start else [],
        has_unknown_versions=any(each.duties is None for each in spans),
        messages={name: entry.get("message", "") for name, entry in catalogue.items()},
        meanings={name: domains.get(name, {}).get("description") or "" for name in touched},
    )


def _ticks_and_findings(log: Log, versions: Versions, period: Period) -> ColumnElement[bool]:
    """Loops that only do work write most of the log, so they are left out where they are known."""
    is_tick = EVENT.in_(coverage.TICKS) & ~before(period.start) & before(period.end + coverage.LATE)
    # Why a tick was missed is recorded when loopd comes back, which may be after the period.
    is_tick |= (EVENT == "tick.missed") & ~before(period.start)
    monitors = {
        loop for each in versions.all for loop, duty in (each.duties or {}).items() if duty.kind != "gate"
    }
    is_tick |= (EVENT == "tick.queued") & LOOP.in_(monitors) & ~before(period.start)
    is_finding = EVENT.in_(findings.EVENTS) & before(period.end)
    if any(each.duties is None for each in versions.all):
        return is_tick | is_finding
    watching = {loop for each in versions.all for loop in each.duties or {}}
    dismissing = {each.loop for each in log.entries(EVENT == "findings.dismissed")}
    return (is_tick & LOOP.in_(watching)) | (is_finding & LOOP.in_(watching | dismissing))
