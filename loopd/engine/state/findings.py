"""Findings open, change and close as detectors report them."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlmodel import Session, col, select

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state import notices, runs
from loopd.store import audit
from loopd.store.tables import Finding
from loopd.text import inert, one_line

LISTED = 15


@dataclass
class News:
    opened: list[Finding] = field(default_factory=list)
    revised: list[Finding] = field(default_factory=list)
    closed: list[Finding] = field(default_factory=list)


def reconcile(
    session: Session, config: Config, loop: str, repo: str, detection: Detection, news: News
) -> None:
    """Bring one repository's findings into line with a detection that succeeded."""
    reported = {inert(found.key): found for found in reversed(detection.found)}
    mine = select(Finding).where(Finding.loop == loop, Finding.repo == repo)
    known = {each.key: each for each in session.exec(mine.where(Finding.state == "open"))}
    if others := reported.keys() - known.keys():
        known |= {each.key: each for each in session.exec(mine.where(col(Finding.key).in_(others)))}
    for key in dict.fromkeys(inert(found.key) for found in detection.found):
        _report(
            session, config, known.get(key) or Finding(loop=loop, repo=repo, key=key), reported[key], news
        )
    for key, finding in known.items():
        if key not in reported and not detection.is_unsure_of(key):
            close(session, config, finding, news)


def _report(session: Session, config: Config, finding: Finding, found: Found, news: News) -> None:
    revision = inert(found.revision)
    if finding not in session:
        session.add(finding)
        news.opened.append(finding)
    elif finding.state == "closed":
        cooldown = timedelta(seconds=config.loop(finding.loop).limits.cooldown)
        finding.not_before = finding.closed + cooldown if finding.last_run and finding.closed else None
        finding.state, finding.opened, finding.closed, finding.wanted = "open", now(), None, True
        finding.overdue = False
        news.opened.append(finding)
    elif finding.revision != revision:
        _cancel_run(session, config, finding, "Its finding has a new revision.")
        finding.wanted = True
        news.revised.append(finding)
    finding.title, finding.revision = one_line(found.title or found.key), revision
    finding.data = found.fields


def close(session: Session, config: Config, finding: Finding, news: News) -> None:
    finding.state, finding.closed = "closed", now()
    news.closed.append(finding)
    _cancel_run(session, config, finding, "Its finding has closed.")


def _cancel_run(session: Session, config: Config, finding: Finding, detail: str) -> None:
    # Once its effect has begun, a run must find out how that went. It may be what closed the finding.
    if (run := runs.live_run(session, finding)) and not run.intent:
        runs.cancel(session, config, run, detail)


def record(session: Session, loop: str, news: News) -> None:
    for event, findings in vars(news).items():
        for repo in dict.fromkeys(each.repo for each in findings):
            keys = [each.key for each in findings if each.repo == repo]
            audit.record(session, f"findings.{event}", loop=loop, repo=repo, keys=keys)


def digest(session: Session, config: Config, name: str, news: News) -> None:
    """A monitor's one message for a tick, or none if nothing changed."""
    loop = config.loop(name)
    deadline = now() - timedelta(seconds=loop.limits.overdue)
    late = select(Finding).where(
        Finding.state == "open", Finding.loop == name, col(Finding.opened) < deadline
    )
    overdue = session.exec(late.order_by(col(Finding.opened))).all()
    if not any(vars(news).values()) and all(each.overdue for each in overdue):
        return
    for finding in overdue:
        finding.overdue = True
    parts = {label: found for label, found in {**vars(news), "overdue": overdue}.items() if found}
    lines = []
    for label, found in parts.items():
        lines.append(f"{label.capitalize()}:")
        lines += [
            f"• {f'{each.repo}: ' if len(loop.repo) > 1 else ''}{each.title}" for each in found[:LISTED]
        ]
        lines += [f"…and {len(found) - LISTED:,} more: loopd findings {name}"] * (len(found) > LISTED)
    title = f"{name}: " + ", ".join(f"{len(found):,} {label}" for label, found in parts.items())
    notices.send(session, config, title, "\n".join(lines), loop=name)
