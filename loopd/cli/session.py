"""What the commands that change things share: who is asking, and doing jobs when no daemon will."""

import os
import pwd
import signal
from contextlib import suppress
from pathlib import Path

from sqlalchemy import ColumnElement
from sqlmodel import col

from loopd.cli.output import say
from loopd.config.folder import Config
from loopd.engine import activation, nodes
from loopd.engine.context import Engine
from loopd.engine.quorum import Voter
from loopd.errors import Exit
from loopd.store.tables import Job, Run

_NO_LOGIN = 2**32 - 1


def open_engine(root: Path) -> tuple[Engine, Config]:
    engine = Engine(root)
    return engine, activation.for_command(engine, f"login:{_account(os.getuid())}")


def voter(engine: Engine, config: Config) -> Voter:
    """The account that runs this or, under sudo, the one that logged in. No variable can change it."""
    accounts = [_account(os.getuid())]
    with suppress(OSError, ValueError):
        if (first := int(Path("/proc/self/loginuid").read_text())) != _NO_LOGIN:
            accounts.append(_account(first))
    listed = {person.login for person in config.settings.people.values()}
    login = next((each for each in accounts if each in listed), accounts[-1])
    return Voter(login=login, owner=os.getuid() in (0, engine.state.stat().st_uid))


def actor(engine: Engine, config: Config) -> str:
    return config.settings.person(login=voter(engine, config).login)


def _account(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def work_here(engine: Engine, scope: ColumnElement[bool]) -> None:
    from loopd.engine.dispatch import carry_on

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    carry_on(engine, scope)


def carry_run_on(engine: Engine, run_id: str) -> Run:
    """With no daemon up, take the run as far as it goes."""
    if not nodes.alive(engine):
        work_here(engine, col(Job.subject) == run_id)
    with engine.db.read() as session:
        return session.get_one(Run, run_id)


def tell_outcome(run: Run) -> None:
    say(f"Run {run.id} is {run.state}{': ' if run.detail or run.result else '.'}{run.detail or run.result}")


def exit_code(runs: list[Run]) -> Exit:
    return Exit.FAILED if any(run.state == "failed" for run in runs) else Exit.FINE
