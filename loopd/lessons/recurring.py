"""Objections that recur, and whether the catalogue entry that answers each has helped."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from threading import Lock
from typing import NamedTuple

from sqlmodel import Session, col, func, select

from loopd.config.folder import Config
from loopd.config.policy import Policy
from loopd.lessons.by_words import Groups, words
from loopd.policy.catalogue.entries import is_teams, mask_secrets
from loopd.store import audit, facts
from loopd.store.database import Database
from loopd.store.pull_tables import Pull
from loopd.store.tables import Point, Remark
from loopd.text import clip, digest, one_line, scrub

MAX_REMARKS = 20_000
DROPPED_AT_ONCE = 2_000
EXAMPLES = 5
MAX_TRIED = 20


@dataclass(frozen=True)
class Lesson:
    key: str
    """Also the name for its catalogue entry."""
    text: str
    examples: list[str]
    remarks: list[int]
    """The ids of the latest, one from each run or pull request."""
    before: int
    """Runs, pull requests and added comments in which it was raised before it had a rule."""
    after: int
    """The same, since: each is a time that the rule did not spare a reviewer."""
    caught: int
    """Runs in which the rule caught it."""
    rule: str | None
    last: datetime


class _Said(NamedTuple):
    id: int
    text: str
    origin: str
    at: datetime


_SAID = (col(Remark.id), col(Remark.text), col(Remark.origin), col(Remark.at))


class _Group(NamedTuple):
    key: str
    text: str
    remarks: list[_Said]
    like_rule: str | None = None
    """A rule whose message has much the same words."""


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


def loop_with_an_agent(config: Config, preferred: str = "") -> str | None:
    """The one whose agent groups remarks. With none, they are grouped by their words."""
    names = [name for name, loop in sorted(config.loops.items()) if loop.agent_steps]
    if preferred in names:
        return preferred
    return names[0] if names else None


def lessons(session: Session, config: Config, at_least: int = 2) -> list[Lesson]:
    groups = _by_agent(session) if loop_with_an_agent(config) else _by_words(session, config)
    catalogue = config.policy.catalogue
    named = {label: name for name, entry in catalogue.items() for label in (name, *entry.tags)}
    since = facts.get(session, "rules", {})
    caught = _catches(session)
    # A comment on a run's pull request is heard by the run, and may be imported too.
    run_of = dict(session.exec(select(Pull.url, Pull.run_id)).all())
    found = []
    for group in groups:
        latest = {run_of.get(each.origin, each.origin): each for each in group.remarks}
        if len(latest) < at_least:
            continue
        rule = named.get(group.key) or group.like_rule
        start = datetime.fromisoformat(since[rule]) if rule in since else None
        after = sum(1 for each in latest.values() if start and each.at > start)
        lesson = Lesson(
            key=group.key,
            text=group.text,
            examples=list(dict.fromkeys(each.text for each in group.remarks))[:EXAMPLES],
            remarks=sorted(each.id for each in latest.values())[-MAX_TRIED:],
            before=len(latest) - after,
            after=after,
            caught=caught.get(rule, 0),
            rule=rule,
            last=group.remarks[-1].at,
        )
        found.append(lesson)
    return sorted(found, key=lambda each: (each.rule is not None, -each.before, each.key))


def ungrouped(session: Session, config: Config) -> int:
    """How many remarks wait for an agent."""
    if not loop_with_an_agent(config):
        return 0
    return session.exec(select(func.count()).where(*unanswered(), col(Remark.lesson).is_(None))).one()


def unanswered() -> tuple[bool, bool]:
    """The remarks that no rule is behind."""
    return Remark.source != "catalogue", Remark.rule == ""


def key_for(text: str) -> str:
    return "-".join([*(word[:20] for word in words(text)[:3]), digest(text)[:4]])


def _by_agent(session: Session) -> list[_Group]:
    groups: dict[str, _Group] = {}
    grouped = select(*_SAID).add_columns(col(Point.key), col(Point.text))
    grouped = grouped.where(col(Remark.lesson) == Point.key).order_by(col(Remark.id))
    for *said, key, text in session.connection().execute(grouped):
        groups.setdefault(key, _Group(key, text, [])).remarks.append(_Said(*said))
    return list(groups.values())


def _by_words(session: Session, config: Config) -> list[_Group]:
    teams = {name: entry.message for name, entry in config.policy.catalogue.items() if is_teams(name)}
    remarks = _latest(session)
    labels, answered = _GROUPER.group([each.text for each in remarks], list(teams.values()))
    like = dict(zip(answered, teams, strict=True))
    groups: dict[int, _Group] = {}
    for label, remark in zip(labels, remarks, strict=True):
        if label is None:
            continue
        if label not in groups:
            groups[label] = _Group(key_for(remark.text), remark.text, [], like.get(label))
        groups[label].remarks.append(remark)
    return list(groups.values())


def _latest(session: Session) -> list[_Said]:
    """A lesson is named after its first remark, so old ones drop out seldom, and many at a time."""
    total = session.exec(select(func.count(col(Remark.id))).where(*unanswered())).one()
    dropped = ceil(max(total - MAX_REMARKS, 0) / DROPPED_AT_ONCE) * DROPPED_AT_ONCE
    said = select(*_SAID).where(*unanswered()).order_by(col(Remark.id))
    return [_Said(*row) for row in session.connection().execute(said.offset(dropped)).all()]


def _catches(session: Session) -> dict[str | None, int]:
    runs = select(Remark.rule, func.count(col(Remark.origin).distinct())).where(Remark.rule != "")
    return dict(session.exec(runs.group_by(Remark.rule)).all())


def add(db: Database, policy: Policy, comments: Iterable[tuple[str, ...]], actor: str) -> int:
    """Take in people's comments. Gives how many were new.

    Each is where it came from and its text, and then its path and hunk if it has them.
    """

    def clean(text: str) -> str:
        return clip(mask_secrets(scrub(text), policy).strip(), 2000)

    remarks = {}
    for origin, text, *place in comments:
        remark = Remark(source="import", origin=scrub(origin), text=clean(text))
        if place:
            remark.path = one_line(place[0], 500)
            remark.hunk = clean(place[1])
        remarks[remark.origin, remark.text] = remark
    with db.write() as session:
        known = set(session.exec(select(Remark.origin, Remark.text).where(Remark.source == "import")))
        new = [remark for key, remark in remarks.items() if remark.text and key not in known]
        session.add_all(new)
        audit.record(session, "lessons.added", actor=actor, count=len(new))
    return len(new)
