"""Finding findings: filters, counts, deadlines, and what the audit log says of one."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, RowMapping, Select, case
from sqlmodel import Session, col, func, select

from loopd.config.folder import Config
from loopd.config.policy import repo_identity
from loopd.config.severity import SEVERITIES
from loopd.errors import LoopdError, choices
from loopd.store.tables import AuditEntry, Finding
from loopd.text import one_line

_RANK = case({each: rank for rank, each in enumerate(SEVERITIES)}, value=col(Finding.severity))
_KIND: list[Any] = [Finding.severity, Finding.resolution, Finding.rule, Finding.scanner_rule, Finding.repo]
"""In the order of the index `finding_by_kind`."""
_SEARCHED = col(Finding.title).concat(
    " " + col(Finding.key) + " " + Finding.repo + " " + Finding.scanner_rule + " " + Finding.reason
)


@dataclass(frozen=True)
class Filter:
    loop: str = ""
    repo: str = ""
    rule: str = ""
    """A catalogue entry, or a scanner's own rule."""
    severity: str = ""
    resolution: str = ""
    words: str = ""


@dataclass(frozen=True)
class Listing:
    """The findings in one state that pass a filter."""

    session: Session
    state: str
    conditions: list[ColumnElement[bool]]
    filters: dict[str, ColumnElement[bool]]
    """The conditions on columns that are counted, by column."""

    def rows(self, limit: int | None = None, offset: int = 0) -> list[Finding]:
        """Open ones worst first, and closed ones latest first."""
        query = select(Finding).where(*self.conditions, *self.filters.values())
        if self.state == "open":
            query = query.order_by(_RANK, col(Finding.opened).desc(), col(Finding.id))
        else:
            query = query.order_by(col(Finding.closed).desc(), col(Finding.id))
        return list(self.session.exec(query.limit(limit).offset(offset)))

    def counts(self, column: str) -> dict[str, int]:
        """How many have each value of a column. The worst or the commonest comes first."""
        return self._counts(column, self.filters.keys())

    def alternatives(self, column: str) -> dict[str, int]:
        """How many each value of a column would show, if it were chosen in place of the present one."""
        return self._counts(column, self.filters.keys() - {column})

    def _counts(self, column: str, filters: Collection[str]) -> dict[str, int]:
        found: Counter[str] = Counter()
        for kind in self._kinds:
            if kind[column] and all(kind[f"passes_{each}"] for each in filters):
                found[kind[column]] += kind["findings"]
        if column == "severity":
            return {each: found[each] for each in SEVERITIES if each in found}
        return dict(sorted(found.items(), key=lambda pair: (-pair[1], pair[0])))

    @cached_property
    def _kinds(self) -> Sequence[RowMapping]:
        """One pass over the findings serves every count."""
        passes = [condition.label(f"passes_{column}") for column, condition in self.filters.items()]
        query: Select[Any] = Select(*_KIND, *passes, func.count().label("findings"))
        query = query.where(*self.conditions).group_by(*_KIND)
        return self.session.connection().execute(query).mappings().all()


def listing(session: Session, config: Config, state: str, chosen: Filter) -> Listing:
    conditions = [col(Finding.state) == state]
    if chosen.loop:
        conditions.append(col(Finding.loop) == chosen.loop)
    for word in one_line(chosen.words).split():
        conditions.append(_SEARCHED.icontains(word, autoescape=True))
    filters = {}
    for column in ("severity", "resolution"):
        if value := getattr(chosen, column):
            filters[column] = getattr(Finding, column) == value
    if chosen.repo:
        filters["repo"] = col(Finding.repo).in_(_repos_named(session, config, chosen.repo))
    if chosen.rule:
        filters["rule"] = _has_rule(session, config, one_line(chosen.rule))
    return Listing(session, state, conditions, filters)


def _repos_named(session: Session, config: Config, given: str) -> list[str]:
    """By any spelling of its address, or by the end of it. A mistyped one must not look clean."""
    known = {*session.exec(select(Finding.repo).distinct())}
    for loop in config.loops.values():
        known.update(loop.repo)
    known.discard("")
    given = one_line(given, 2000)
    wanted = repo_identity(config.root, given)
    named = []
    for repo in known:
        identity = repo_identity(config.root, repo)
        if identity == wanted or identity.lower().endswith(f"/{given.lower()}"):
            named.append(repo)
    if not named:
        raise LoopdError(f"No loop has watched a repository named {given}. {choices(given, known)}")
    return named


def _has_rule(session: Session, config: Config, rule: str) -> ColumnElement[bool]:
    has_it = (col(Finding.rule) == rule) | (col(Finding.scanner_rule) == rule)
    if (
        rule not in config.policy.catalogue
        and not session.exec(select(Finding.id).where(has_it).limit(1)).first()
    ):
        raise LoopdError(f"No entry or finding has the rule {rule}. {choices(rule, config.policy.catalogue)}")
    return has_it


def deadline(config: Config, finding: Finding) -> datetime | None:
    """When an open finding that waits for people, and not for a worker, becomes overdue."""
    loop = config.loops.get(finding.loop)
    if loop is None or finding.state != "open" or not (loop.is_monitor or finding.is_gone):
        return None
    return finding.opened + timedelta(seconds=getattr(loop.limits.overdue, finding.severity))


def events(session: Session, finding: Finding) -> list[dict[str, Any]]:
    """Oldest first: when, who, what, and the finding as the entry shows it."""
    entries = select(AuditEntry).where(
        AuditEntry.loop == finding.loop,
        col(AuditEntry.event).startswith("findings."),
        col(AuditEntry.data).contains(f'"id": {finding.id},'),
    )
    found = []
    for entry in session.exec(entries.order_by(col(AuditEntry.seq))):
        for each in json.loads(entry.data)["findings"]:
            if each["id"] == finding.id:
                event = entry.event.removeprefix("findings.")
                found.append({"at": entry.at, "actor": entry.actor, "event": event, **each})
    return found
