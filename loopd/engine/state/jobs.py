"""The job table. All work is a row here, and its result commits only while its lease still holds."""

import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from threading import Event

from sqlalchemy import ColumnElement, bindparam
from sqlmodel import Session, SQLModel, col, delete, select, update

from loopd import holder
from loopd.clock import now
from loopd.engine.context import Engine
from loopd.errors import Unavailable
from loopd.store.tables import Job
from loopd.store.words import JobKind, WaitReason

LEASE = timedelta(seconds=30)
# Not the present time, which a clock that is set back would turn into the future.
AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)
HELD = datetime(9000, 1, 1, tzinfo=UTC)
QUIET_FAILURES = 3
"""How often a job may fail in a row before people hear of it, or loopd gives up on its own fault."""

_THIS = col(Job.id) == bindparam("job")
_TAKE = (
    update(Job)
    .where(_THIS, col(Job.lease).is_(None), col(Job.not_before) <= bindparam("now"))
    .values(
        not_before=None,
        lease=bindparam("lease"),
        holder=bindparam("holder"),
        lease_until=bindparam("lease_until"),
    )
    .returning(Job)
)
_LEASE = select(Job.lease).where(_THIS)
_DONE = delete(Job).where(_THIS, col(Job.not_before).is_(None))


class Interrupted(Exception):
    """The job was cancelled or taken over, or the daemon is stopping."""


class Wait(Exception):
    """The job cannot go on yet, and costs nothing meanwhile."""

    def __init__(self, reason: WaitReason, detail: str, until: datetime, service: str = "") -> None:
        super().__init__(detail)
        self.reason = reason
        self.until = until
        self.service = service
        """As for `Unavailable`."""


class Setback(Wait):
    """A wait that follows a try that failed, and so counts towards `QUIET_FAILURES`."""


@dataclass
class Claim:
    engine: Engine
    job: Job
    stop: Event = field(default_factory=Event)
    unsaved: list[SQLModel] = field(default_factory=list)
    """Rows that go in with the next transaction."""
    remote_since: float | None = None
    """When it began to wait for a remote, by the monotonic clock."""
    out_of_lane: bool = False
    """The dispatcher has given its place to another job, since that wait is long."""

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        with self.engine.db.write() as session:
            lease = session.connection().execute(_LEASE, {"job": self.job.id}).scalar()
            if lease != self.job.lease:
                raise Interrupted
            session.add_all(self.unsaved)
            self.unsaved.clear()
            yield session

    @contextmanager
    def commit(self) -> Iterator[Session]:
        """The job's last transaction."""
        with self.transaction() as session:
            yield session
            self.finish(session)

    def finish(self, session: Session, failures: int = 0) -> None:
        """Delete the job or, if it has been asked for again, let go of it."""
        session.flush()
        deleted = session.connection().execute(_DONE, {"job": self.job.id}).rowcount
        job = None if deleted else session.exec(select(Job).where(Job.id == self.job.id)).first()
        if job:
            job.lease = None
            job.failures = failures
            job.crashes = 0
            announce(session)

    def check(self) -> None:
        if self.stop.is_set():
            raise Interrupted

    @contextmanager
    def waiting_on_remote(self) -> Iterator[None]:
        """A silent server must not hold up the other jobs in this lane."""
        self.remote_since = time.monotonic()
        try:
            yield
        finally:
            self.remote_since = None
        while self.out_of_lane:
            self.stop.wait(0.1)
            self.check()

    def wait_for(self, subject: str, kind: JobKind) -> None:
        """Until that job is not under way. It must be of another lane, and short."""
        with self.waiting_on_remote():
            while True:
                with self.engine.db.read() as session:
                    if not is_under_way(session, subject, kind):
                        return
                self.stop.wait(0.1)
                self.check()

    def wait_for_database(self) -> None:
        """Before storing what was paid for, which an outage must not throw away."""
        while not self.stop.is_set():
            with suppress(Unavailable), self.engine.db.write():
                return
            self.stop.wait(1)


def unlisted(engine: Engine, subject: str) -> Claim:
    """For a command's own steps: a claim on a job that is in no table."""
    return Claim(engine, Job(kind="tick", subject=subject, not_before=None))


def announce(session: Session) -> None:
    """Wake the dispatchers once this transaction has committed."""
    session.info["new work"] = True


def enqueue(session: Session, kind: JobKind, subject: str, loop: str = "", at: datetime = AT_ONCE) -> None:
    """Ask for a job no later than `at`. One that is under way is done again afterwards."""
    job = session.exec(select(Job).where(Job.subject == subject, Job.kind == kind)).first()
    if job is None:
        session.add(Job(kind=kind, subject=subject, loop=loop, not_before=at))
    else:
        job.not_before = min(at, job.not_before or at)
    announce(session)


def remove(session: Session, subject: str, kinds: Collection[JobKind]) -> None:
    """Drop a subject's jobs. Whoever is doing one finds its lease gone, and stops."""
    session.exec(delete(Job).where(col(Job.subject) == subject, col(Job.kind).in_(kinds)))
    announce(session)


def release_held(session: Session) -> None:
    """Attempts look again whatever they wait for, since a budget may have been raised."""
    is_held = col(Job.not_before) == HELD
    is_waiting_attempt = (col(Job.kind) == "attempt") & col(Job.not_before).is_not(None)
    _make_due(session, is_held | is_waiting_attempt)


def look_again(session: Session) -> None:
    """After the clock is set back, times that were chosen under the old one lie too far ahead."""
    # These act whenever they run. The rest look first, and wait again if it is too soon.
    is_alarm = col(Job.kind).in_(["timer", "housekeeping"])
    _make_due(session, (col(Job.not_before) < HELD) & ~is_alarm)


def _make_due(session: Session, which: ColumnElement[bool]) -> None:
    session.exec(update(Job).where(which).values(not_before=AT_ONCE))
    announce(session)


def take(engine: Engine, job_ids: Collection[int]) -> list[Claim]:
    """Claim those of the jobs that are still free and due."""
    if not job_ids:
        return []
    claims = []
    with engine.db.write() as session:
        for job_id in job_ids:
            values = {
                "job": job_id,
                "lease": secrets.token_hex(8),
                "holder": holder.me(),
                "lease_until": now() + LEASE,
                "now": now(),
            }
            for row in session.connection().execute(_TAKE, values):
                claims.append(Claim(engine, Job(**row._asdict())))
    return claims


def renew(engine: Engine, leases: Collection[str]) -> None:
    with engine.db.write() as session:
        session.exec(update(Job).where(col(Job.lease).in_(leases)).values(lease_until=now() + LEASE))


def is_under_way(session: Session, subject: str, kind: JobKind) -> bool:
    leased = select(Job).where(Job.subject == subject, Job.kind == kind, col(Job.lease).is_not(None))
    return any(not is_abandoned(job.holder, job.lease_until) for job in session.exec(leased))


def is_any_under_way(session: Session, loop: str) -> bool:
    leased = select(Job).where(Job.loop == loop, col(Job.lease).is_not(None))
    return any(not is_abandoned(job.holder, job.lease_until) for job in session.exec(leased))


def is_abandoned(job_holder: str | None, lease_until: datetime | None) -> bool:
    if lease_until is None or holder.is_dead(job_holder or ""):
        return True
    # No lease is this long, unless it was given before the clock was set back.
    return not now() <= lease_until <= now() + 4 * LEASE


def take_back(engine: Engine, which: ColumnElement[bool]) -> None:
    """Free the jobs whose holder has died or fallen silent."""
    with engine.db.write() as session:
        for job in session.exec(select(Job).where(which, col(Job.lease).is_not(None))).all():
            if is_abandoned(job.holder, job.lease_until):
                job.lease = None
                job.not_before = AT_ONCE
                job.crashes += 1
        announce(session)
