"""On PostgreSQL, Procrastinate tells each node of new work. The work itself stays in the job table."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from threading import Thread
from typing import Any

import procrastinate
import psycopg
from procrastinate.exceptions import ProcrastinateException
from procrastinate.schema import SchemaManager
from sqlmodel import Session

from loopd.store.database import Database
from loopd.text import digest

log = logging.getLogger("loopd")

# Its jobs are only wake-up calls, so a new release gets new tables in place of a migration.
SCHEMA = "loopd_wakeup_" + "_".join(version("procrastinate").split(".")[:2])
_CALLER = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())


def _queue(node: str) -> str:
    return digest(node)[:16]


def _options(db: Database) -> dict[str, Any]:
    url = db.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
    return {"conninfo": url, "kwargs": {"options": f"-c search_path={SCHEMA}"}, "min_size": 1, "max_size": 2}


def install(db: Database, alive: Collection[str]) -> None:
    with db.write() as session:
        raw: Any = session.connection().connection.driver_connection
        raw.execute(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}; SET LOCAL search_path = {SCHEMA}")
        if not raw.execute("SELECT to_regclass('procrastinate_jobs')").fetchone()[0]:
            raw.execute(SchemaManager.get_schema())
        raw.execute("DELETE FROM procrastinate_jobs WHERE queue_name <> ALL(%s)", [list(map(_queue, alive))])


def call(session: Session, nodes: Collection[str]) -> None:
    """A call that is lost only delays the work: every node also looks for itself now and then."""
    with suppress(psycopg.Error, ProcrastinateException):
        raw: Any = session.connection().connection.driver_connection
        raw.execute(f"SET LOCAL search_path = {SCHEMA}; SET LOCAL synchronous_commit = off")
        for node in nodes:
            _CALLER.configure_task("wake", queue=_queue(node), connection=raw).defer()
        session.commit()


@contextmanager
def listening(db: Database, node: str, wake: Callable[[], None]) -> Iterator[None]:
    logging.getLogger("procrastinate").setLevel(logging.CRITICAL)
    logging.getLogger("psycopg").setLevel(logging.CRITICAL)
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(
        lambda _, context: log.warning("A wake-up call failed. %r", context.get("exception"))
    )
    task = loop.create_task(_listen(db, node, wake))
    thread = Thread(target=loop.run_until_complete, args=[asyncio.wait([task])], daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join(5)


async def _listen(db: Database, node: str, wake: Callable[[], None]) -> None:
    async def on_call() -> None:
        wake()

    while True:
        app = procrastinate.App(connector=procrastinate.PsycopgConnector(**_options(db)))
        app.task(name="wake")(on_call)
        try:
            async with app.open_async():
                await app.run_worker_async(
                    queues=[_queue(node)],
                    delete_jobs="always",
                    install_signal_handlers=False,
                    fetch_job_polling_interval=30,
                    abort_job_polling_interval=3600,
                )
        except (psycopg.Error, ProcrastinateException) as error:
            log.warning("Wake-up calls were cut off; listening again. %r", error)
        await asyncio.sleep(1)
        wake()
