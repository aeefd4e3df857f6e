"""A report as one HTML file. The same log and stamp give the same bytes, which is how it is verified."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zoneinfo import ZoneInfo

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from sqlmodel import Session

from loopd.audit import export
from loopd.audit.report import gaps
from loopd.audit.report.contents import Contents, gather
from loopd.audit.report.log import Log
from loopd.audit.report.period import Period
from loopd.audit.report.versions import Versions
from loopd.clock import now
from loopd.config import schedule
from loopd.errors import Refused
from loopd.store import audit
from loopd.store.tables import AuditEntry
from loopd.text import inert, one_line, plural

_STAMP = re.compile(rb'<meta name="loopd-report" content="(\S+) (\S+) (\S+) ([1-9]\d{0,17}) (\w+) (\S+)">')
_DAYS_IN_A_ROW = 31
_UNCOMMITTED = timedelta(minutes=2)
"""An entry this much older than a report may not have been committed when the report was made."""


class Stamp(NamedTuple):
    """All that a report depends on."""

    start: datetime
    end: datetime
    made: datetime
    seq: int
    hash: str
    loopd: str


def make(
    session: Session, since: datetime | None, until: datetime | None
) -> tuple[Contents, Iterator[bytes]]:
    """A time with no zone is in the team's."""
    seq, last = audit.head(session)
    log = Log(session, seq)
    versions = Versions(log)
    if not versions.all:
        raise Refused("The audit log is empty, so there is nothing to report. Run a loop first.")
    zone = ZoneInfo(versions.all[-1].zone)
    made = now()
    start = since or datetime.combine(versions.all[0].entry.at.astimezone(zone), time())
    end = min(_in_utc(until or made, zone), made)
    stamp = Stamp(_in_utc(start, zone), end, made, seq, last, version("loopd-daemon"))
    return _write(log, versions, stamp)


def verify(session: Session, file: BinaryIO, heads: Sequence[tuple[int, str]]) -> tuple[int, str]:
    """Check the log, and then that it gives this very file."""
    stamp = _stamp_in(file.read(1000))
    end = export.verify_log(session, [(stamp.seq, stamp.hash), *heads])
    following = session.get(AuditEntry, stamp.seq + 1)
    if following and datetime.fromisoformat(following.at) < stamp.end - _UNCOMMITTED:
        raise Refused(f"The report stops at entry {stamp.seq}, and its period goes on after that.")
    log = Log(session, stamp.seq)
    _, parts = _write(log, Versions(log), stamp)
    file.seek(0)
    if all(file.read(len(part)) == part for part in parts) and not file.read(1):
        return end
    if stamp.loopd != version("loopd-daemon"):
        raise Refused(f"This loopd does not give the same report. Verify it with loopd {stamp.loopd}.")
    raise Refused("The report has been edited: it is not what the log says.")


def _stamp_in(opening: bytes) -> Stamp:
    if found := _STAMP.search(opening):
        with suppress(ValueError, OverflowError):
            *times, seq, last, loopd = (each.decode() for each in found.groups())
            start, end, made = (datetime.fromisoformat(each).astimezone(UTC) for each in times)
            return Stamp(start, end, made, int(seq), last, one_line(loopd, 40))
    raise Refused(
        "This is not as `loopd audit report` wrote it. Verify the original, not a copy that a browser saved."
    )


def _in_utc(moment: datetime, zone: ZoneInfo) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def _write(log: Log, versions: Versions, stamp: Stamp) -> tuple[Contents, Iterator[bytes]]:
    period = Period(stamp.start, stamp.end, ZoneInfo(versions.at(stamp.seq).zone))
    contents = gather(log, versions, period)
    template = _environment(contents).get_template("report.html")
    stream = template.stream(vars(contents), stamp=stamp)
    stream.enable_buffering(2000)
    return contents, (part.encode() for part in stream)


def _environment(contents: Contents) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: inert(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    period = contents.period
    names = _short_names(contents)
    environment.globals |= {
        "calendar_rows": _calendar_rows(period.days),
        "explain": schedule.explain,
        "days_in": gaps.days_in,
        "count": Counter,
        "repositories": names,
    }
    environment.filters |= {
        "day": partial(_day, period),
        "when": lambda moment: f"{moment.astimezone(period.zone):%-d %b %Y, %H:%M}",
        "repo": lambda repo: names.get(repo, repo) or "(no repository)",
        "person": lambda name: re.sub(r"^login:", "the account ", name),
        "in_calendar": lambda day, days: days[day].mark,
        "by_message": partial(_by_message, contents.messages),
        "duration": _duration,
        "line": one_line,
        "plural": plural,
    }
    return environment


def _short_names(contents: Contents) -> dict[str, str]:
    """Each repository goes by the last part of its address, unless another has the same."""
    repos = {place.repo for places in contents.calendars.values() for place in places}
    repos |= {each.repo for each in contents.changes}
    repos |= {each.repo for each in (*contents.overdue, *contents.open, *contents.settled)}
    names = {repo: repo.rstrip("/").removesuffix(".git").rpartition("/")[2] for repo in sorted(repos) if repo}
    uses = Counter(names.values())
    return {repo: name if uses[name] == 1 else repo for repo, name in names.items()}


def _by_message(messages: dict[str, str], rules: list[str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for rule in rules:
        grouped.setdefault(messages.get(rule, ""), []).append(rule)
    return grouped


def _calendar_rows(days: list[date]) -> list[list[date]]:
    if len(days) <= _DAYS_IN_A_ROW:
        return [days]
    return [list(month) for _, month in groupby(days, key=lambda day: day.month)]


def _day(period: Period, moment: datetime | date | str) -> str:
    if isinstance(moment, str):
        moment = date.fromisoformat(moment)
    elif isinstance(moment, datetime):
        moment = period.day_of(moment)
    return f"{moment:%-d %b %Y}"


def _duration(span: timedelta | float) -> str:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    for size, unit in (86400, "day"), (3600, "hour"):
        if seconds >= size:
            return plural(int(seconds // size), unit)
    return "under an hour"
