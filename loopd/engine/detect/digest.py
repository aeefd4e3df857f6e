"""A monitor's one message for a tick."""

from datetime import timedelta

from sqlmodel import Session, col

from loopd.clock import now
from loopd.config.folder import Config
from loopd.engine.detect.reconcile import News
from loopd.engine.state import findings, notices
from loopd.store.tables import Finding

LISTED = 15


def send(session: Session, config: Config, name: str, news: News) -> None:
    """Sends nothing if no finding changed, and none is newly overdue."""
    loop = config.loop(name)
    deadline = now() - timedelta(seconds=loop.limits.overdue)
    late = findings.open_in(name).where(col(Finding.opened) < deadline)
    overdue = list(session.exec(late.order_by(col(Finding.opened))))
    sections = news.by_event()
    if not sections and all(each.overdue for each in overdue):
        return
    for finding in overdue:
        finding.overdue = True
    if overdue:
        sections["overdue"] = overdue

    lines = []
    for event, changed in sections.items():
        lines.append(f"{event.capitalize()}:")
        for finding in changed[:LISTED]:
            repo = f"{finding.repo}: " if len(loop.repo) > 1 else ""
            lines.append(f"• {repo}{finding.title}")
        if len(changed) > LISTED:
            lines.append(f"…and {len(changed) - LISTED:,} more: loopd findings {name}")
    counts = ", ".join(f"{len(changed):,} {event}" for event, changed in sections.items())
    notices.send(session, config, f"{name}: {counts}", "\n".join(lines), loop=name)
