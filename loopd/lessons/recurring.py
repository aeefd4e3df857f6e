"""Objections that recur, and whether the catalogue entry that answers each has helped."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from threading import Lock
from typing import NamedTuple

from sqlmodel import Session, col, func, select

from loopd.config.folder import Config
from loopd.config.policy import Policy
from loopd.lessons.grouping import Groups, words
from loopd.policy.catalogue.entries import is_teams, mask_secrets
from loopd.store import audit, facts
from loopd.store.database import Database
from loopd.store.tables import Remark
from loopd.text import clip, digest, scrub

MAX_REMARKS = 20_000
DROPPED_AT_ONCE = 2_000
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


class _Said(NamedTuple):
    text: str
    origin: str
    at: datetime


class _Grouper:
    """Remembers its last answer, so that only new remarks need grouping."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.groups = Groups()
        self.texts: list[str] = []
        self.labels: list[int | None] = []

    def group(self, texts: list[str], messages: list[str]) -> tuple[list[int | None], list[int | None]]:
        """The group of each text, and the group that each rule's message is like."""
        with self.lock:
            if texts[: len(self.texts)] != self.texts:
                self.groups, self.texts, self.labels = Groups(), [], []
            self.labels = self.labels + [self.groups.add(text) for text in texts[len(self.texts) :]]
            self.texts = texts
            return self.labels, [self.groups.find(message) for message in messages]


_GROUPER = _Grouper()


def lessons(session: Session, config: Config, at_least: int = 2) -> list[Lesson]:
    entries = config.policy.catalogue
    teams = {name: entry.message for name, entry in entries.items() if is_teams(name)}
    remarks = _latest(session)
    labels, answered = _GROUPER.group([each.text for each in remarks], list(teams.values()))
    members: dict[int | None, list[_Said]] = defaultdict(list)
    for label, remark in zip(labels, remarks, strict=True):
        members[label].append(remark)
    like = dict(zip(answered, teams, strict=True))
    named = {label: name for name, entry in entries.items() for label in (name, *entry.tags)}
    since, caught = facts.get(session, "rules", {}), _catches(session)
    found = []
    for group, rows in members.items():
        if group is None or len(origins := {each.origin for each in rows}) < at_least:
            continue
        text = rows[0].text
        key = "-".join([*(word[:20] for word in words(text)[:3]), digest(text)[:4]])
        rule = named.get(key) or like.get(group)
        start = datetime.fromisoformat(since[rule]) if rule in since else None
        after = len({each.origin for each in rows if start and each.at > start})
        examples = list(dict.fromkeys(each.text for each in rows))[:EXAMPLES]
        counts = len(origins) - after, after, caught.get(rule, 0)
        found.append(Lesson(key, text, examples, *counts, rule, rows[-1].at))
    return sorted(found, key=lambda each: (each.rule is not None, -each.before, each.key))


def _latest(session: Session) -> list[_Said]:
    """A lesson is named after its first remark, so old ones drop out seldom, and many at a time."""
    unanswered = Remark.source != "catalogue", Remark.rule == ""
    total = session.exec(select(func.count(col(Remark.id))).where(*unanswered)).one()
    dropped = ceil(max(total - MAX_REMARKS, 0) / DROPPED_AT_ONCE) * DROPPED_AT_ONCE
    said = select(Remark.text, Remark.origin, Remark.at).where(*unanswered).order_by(col(Remark.id))
    return [_Said(*row) for row in session.connection().execute(said.offset(dropped)).all()]


def _catches(session: Session) -> dict[str | None, int]:
    runs = select(Remark.rule, func.count(col(Remark.origin).distinct())).where(Remark.rule != "")
    return dict(session.exec(runs.group_by(Remark.rule)).all())


def add(db: Database, policy: Policy, comments: Iterable[tuple[str, str]], actor: str) -> int:
    """Take in people's comments, each after where it came from. Gives how many were new."""
    clean = dict.fromkeys(
        (scrub(origin), clip(mask_secrets(scrub(text), policy).strip(), 2000)) for origin, text in comments
    )
    with db.write() as session:
        known = set(session.exec(select(Remark.origin, Remark.text).where(Remark.source == "import")))
        new = [(origin, text) for origin, text in clean if text and (origin, text) not in known]
        session.add_all(Remark(source="import", origin=origin, text=text) for origin, text in new)
        audit.record(session, "lessons.added", actor=actor, count=len(new))
    return len(new)
