"""A monitor's one message for a tick. It leads with the worst."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlmodel import Session, col

from loopd.clock import now
from loopd.config.folder import Config
from loopd.config.loop import Loop
from loopd.config.severity import SEVERITIES
from loopd.engine.state import findings, notices
from loopd.store.tables import Finding
from loopd.text import one_line

LISTED = 15
RULES_NAMED = 5

_HEADINGS = {"removed": "removed but not rotated", "expired": "open again as a dismissal expired"}


def send(session: Session, config: Config, name: str, news: Mapping[findings.Event, list[Finding]]) -> None:
    """Sends nothing if no finding changed, and none is newly overdue."""
    loop = config.loop(name)
    sections = _sections(loop, news)
    overdue = _overdue(session, name, loop)
    if not sections and all(each.overdue for each in overdue):
        return
    for finding in overdue:
        finding.overdue = True
    if overdue:
        sections["overdue"] = overdue

    lines = []
    listed = []
    for heading in sorted(sections, key=lambda heading: _urgency(sections[heading])):
        ordered = worst_first(sections[heading])
        lines.append(f"{heading.capitalize()}:")
        lines += [_line(finding, loop) for finding in ordered[:LISTED]]
        if rest := ordered[LISTED:]:
            lines.append(f"…and {len(rest):,} more ({_kinds(rest)}): loopd findings {name}")
        listed += [each.id for each in ordered[:LISTED] if each.state == "open"]
    notices.digest(session, config, name, _title(name, sections), "\n".join(lines), listed)


def worst_first(changed: Sequence[Finding]) -> list[Finding]:
    """Within a severity the rules take turns, so that a noisy one hides no other."""
    turns: Counter[tuple[str, ...]] = Counter()
    ranks = {}
    for each in changed:
        kind = (each.severity, each.rule, each.scanner_rule)
        turns[kind] += 1
        ranks[each.id] = (SEVERITIES.index(each.severity), turns[kind])
    return sorted(changed, key=lambda each: ranks[each.id])


def _sections(loop: Loop, news: Mapping[findings.Event, list[Finding]]) -> dict[str, list[Finding]]:
    sections: dict[str, list[Finding]] = {}
    for event, changed in news.items():
        for finding in changed:
            # A worker's runs speak for its findings, but no run can rotate a secret.
            if not loop.is_monitor and not (finding.is_gone and finding.state == "open"):
                continue
            heading = finding.resolution or _HEADINGS.get(event, event)
            sections.setdefault(heading, []).append(finding)
    return sections


def _overdue(session: Session, name: str, loop: Loop) -> list[Finding]:
    watched = findings.open_in(name).order_by(col(Finding.opened))
    if not loop.is_monitor:
        watched = watched.where(col(Finding.is_gone))
    return list(session.exec(watched.where(findings.is_overdue(loop, now()))))


def _urgency(changed: list[Finding]) -> int:
    ranks = [SEVERITIES.index(each.severity) for each in changed if each.state == "open"]
    return min(ranks, default=len(SEVERITIES))


def _title(name: str, sections: dict[str, list[Finding]]) -> str:
    title = f"{name}: " + ", ".join(f"{len(changed):,} {heading}" for heading, changed in sections.items())
    still_open: dict[int, str] = {}
    for changed in sections.values():
        still_open |= {each.id: each.severity for each in changed if each.state == "open"}
    counts = Counter(still_open.values())
    worst = [f"{counts[each]:,} {each}" for each in ("critical", "high") if counts[each]]
    return f"{title} ({', '.join(worst)})" if worst else title


def _line(finding: Finding, loop: Loop) -> str:
    repo = f"{finding.repo}: " if len(loop.repo) > 1 else ""
    return f"• {finding.severity} #{finding.id} {repo}{one_line(finding.title, 140)}"


def _kinds(rest: list[Finding]) -> str:
    """`rest` is worst first."""
    counts = Counter(f"{each.severity} {each.scanner_rule or each.rule}".strip() for each in rest)
    named = [f"{count:,} {kind}" for kind, count in counts.items()]
    if len(named) > RULES_NAMED:
        named[RULES_NAMED:] = ["…"]
    return ", ".join(named)
