"""Objections that recur, and whether the catalogue entry that answers each has helped."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from loopd.config.folder import Config
from loopd.engine.context import Engine
from loopd.policy.catalogue import is_teams, mask_secrets
from loopd.policy.grouping import Groups, words
from loopd.store import audit, facts
from loopd.store.tables import Remark
from loopd.text import clip, digest, scrub

MAX_REMARKS = 20_000
EXAMPLES = 5


@dataclass(frozen=True)
class Lesson:
    key: str
    """Also the name for its catalogue entry."""
    text: str
    examples: list[str]
    before: int
    """Runs, pull requests and added comments in which it was raised before it had a rule."""
    after: int
    """The same, since: each is a time that the rule did not spare a reviewer."""
    caught: int
    """Runs in which the rule caught it."""
    rule: str | None
    last: datetime


def lessons(session: Session, config: Config, at_least: int = 2) -> list[Lesson]:
    said = select(Remark.text, Remark.origin, Remark.at).where(
        Remark.source != "catalogue", Remark.rule == ""
    )
    rows = reversed(session.exec(said.order_by(col(Remark.id).desc()).limit(MAX_REMARKS)).all())
    groups = Groups()
    members: dict[int, list[tuple[str, str, datetime]]] = defaultdict(list)
    for text, origin, at in rows:
        if (group := groups.add(text)) is not None:
            members[group].append((text, origin, at))
    like = {
        groups.find(entry.message): name for name, entry in config.policy.catalogue.items() if is_teams(name)
    }
    recurring = {
        group: rows for group, rows in members.items() if len({origin for _, origin, _ in rows}) >= at_least
    }
    found = [_lesson(session, config, rows, like.get(group)) for group, rows in recurring.items()]
    return sorted(found, key=lambda each: (each.rule is not None, -each.before, each.key))


def _lesson(
    session: Session, config: Config, rows: list[tuple[str, str, datetime]], like: str | None
) -> Lesson:
    text = rows[0][0]
    key = "-".join([*(word[:20] for word in words(text)[:3]), digest(text)[:4]])
    named = (name for name, entry in config.policy.catalogue.items() if key in (name, *entry.tags))
    rule = next(named, like)
    since = facts.get(session, "rules", {}).get(rule)
    after = {origin for _, origin, at in rows if since and at > datetime.fromisoformat(since)}
    before = {origin for _, origin, _ in rows} - after
    caught = session.exec(select(Remark.origin).where(Remark.rule == rule).distinct()).all() if rule else []
    examples = list(dict.fromkeys(text for text, _, _ in rows))[:EXAMPLES]
    return Lesson(key, text, examples, len(before), len(after), len(caught), rule, rows[-1][2])


def add(engine: Engine, comments: Iterable[tuple[str, str]], actor: str) -> int:
    """Take in people's comments, each after where it came from. Gives how many were new."""
    policy = engine.config().policy
    clean = dict.fromkeys(
        (scrub(origin), clip(mask_secrets(scrub(text), policy).strip(), 2000)) for origin, text in comments
    )
    with engine.db.write() as session:
        known = set(session.exec(select(Remark.origin, Remark.text).where(Remark.source == "import")))
        new = [(origin, text) for origin, text in clean if text and (origin, text) not in known]
        session.add_all(Remark(source="import", origin=origin, text=text) for origin, text in new)
        audit.record(session, "lessons.added", actor=actor, count=len(new))
    return len(new)
