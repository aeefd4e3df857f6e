"""What the commands that change things share: who is asking, and doing jobs when no daemon will."""

import logging
import os
import pwd
import signal
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy import ColumnElement
from sqlmodel import col, select

from loopd.audit.export import entries
from loopd.cli.output import say
from loopd.clock import now
from loopd.config.folder import Config, own_state
from loopd.engine import activation
from loopd.engine.context import Engine
from loopd.engine.gate.quorum import Voter
from loopd.engine.gate.voters import Directory
from loopd.engine.state import nodes, runs
from loopd.errors import Exit, LoopdError, Refused
from loopd.sandbox.machine import is_linux, require_linux
from loopd.store import audit
from loopd.store.tables import AuditEntry, Job, Run

log = logging.getLogger("loopd")

_NO_LOGIN = 2**32 - 1


def open_engine(root: Path) -> tuple[Engine, Config]:
    engine = Engine(root)
    return engine, activation.for_command(engine, f"login:{_account(os.getuid())}")


def voter(engine: Engine, config: Config) -> Voter:
    """Whoever runs this, with the Slack user groups that they would decide through."""
    local, settings = _local_voter(engine, config), config.settings
    person = settings.people.get(settings.person(login=local.login))
    has_groups = any(settings.is_group(who) for each in settings.approvers.values() for who in each.who)
    if not (settings.slack and has_groups and person and person.slack):
        return local
    from loopd.slack import people

    try:
        return replace(local, groups=people.voter(settings, person.slack, settings.approvers).groups)
    except LoopdError as error:
        say(f"Your Slack user groups do not count here. {error}", err=True)
        return local


def directory(config: Config) -> Directory | None:
    if not config.settings.slack:
        return None
    from loopd.slack import people

    return people.Directory(config.settings)


def _local_voter(engine: Engine, config: Config) -> Voter:
    """The account that runs this or, under sudo, the one that logged in. No variable can change it."""
    accounts = [_account(os.getuid())]
    with suppress(OSError, ValueError):
        if (first := int(Path("/proc/self/loginuid").read_text())) != _NO_LOGIN:
            accounts.append(_account(first))
    listed = {person.login for person in config.settings.people.values()}
    login = next((each for each in reversed(accounts) if each in listed), accounts[-1])
    return Voter(login=login, owner=os.getuid() in (0, engine.state.stat().st_uid))


def actor(engine: Engine, config: Config) -> str:
    return config.settings.person(login=_local_voter(engine, config).login)


def _account(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def prepare_to_run(engine: Engine) -> int:
    """Refuses if nothing could do the work. Gives the number of the audit log's last entry."""
    if not nodes.alive(engine):
        require_linux("Running a loop")
        own_state(engine.root)
    with engine.db.read() as session:
        return audit.head(session)[0]


def see_through(engine: Engine, loop: str, told: int, only: str = "") -> None:
    """Wait until the loop's jobs end or wait. A daemon does them if it can: it has the secrets.

    `told` is the last audit entry not to log. With `only`, other findings' runs are left alone.
    """
    scope = col(Job.loop) == loop
    if only:
        its_runs = select(Run.id).where(Run.loop == loop, Run.finding == only)
        scope &= col(Job.kind).not_in(["admit", *runs.JOBS]) | col(Job.subject).in_(its_runs)
    while nodes.alive(engine):
        with engine.db.read() as session:
            under_way = col(Job.lease).is_not(None) | (col(Job.not_before) <= now())
            busy = session.exec(select(Job.id).where(scope, under_way)).first()
            for entry in entries(session, col(AuditEntry.seq) > told, AuditEntry.loop == loop):
                log.info("%s", entry["event"], extra={"entry": entry})
                told = entry["seq"]
        if not busy:
            return
        time.sleep(0.1)
    _work_here(engine, scope)


def _work_here(engine: Engine, scope: ColumnElement[bool]) -> None:
    from loopd.engine.dispatch import carry_on

    if not is_linux():
        say("The run is left for `loopd serve`, since running it is Linux only.", err=True)
        return
    try:
        own_state(engine.root)
    except Refused:
        say("The run is left for `loopd serve`, since .loopd/ belongs to another account.", err=True)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    engine.db.pin(engine.state)
    carry_on(engine, scope)
    if "SLACK_BOT_TOKEN" in os.environ and not nodes.alive(engine):
        from loopd.slack.outbox import flush

        flush(engine)


def carry_run_on(engine: Engine, run_id: str) -> Run:
    """With no daemon up, take the run as far as it goes."""
    if not nodes.alive(engine):
        _work_here(engine, col(Job.subject) == run_id)
    with engine.db.read() as session:
        return session.get_one(Run, run_id)


def tell_outcome(run: Run) -> None:
    said = f". {run.detail}" if run.detail else f": {run.result}" if run.result else "."
    say(f"Run {run.id} is {run.state}{said}")


def exit_code(outcomes: list[Run]) -> Exit:
    if any(run.state == "failed" for run in outcomes):
        return Exit.FAILED
    if any(run.waits_for == "trouble" for run in outcomes):
        return Exit.INCONCLUSIVE
    return Exit.FINE
