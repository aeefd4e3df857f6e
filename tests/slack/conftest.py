from contextlib import contextmanager
from threading import Thread

import pytest
from sqlmodel import col

from loopd.engine.activation import activate
from loopd.engine.dispatch import Dispatcher, carry_on
from loopd.engine.handlers import HANDLERS, Handler
from loopd.slack import api, link, outbox
from loopd.store.tables import Job
from tests.support.slack import FakeSlack
from tests.support.team import PAYMENTS, eventually

OUTBOX = {"outbox": Handler(outbox.deliver, "clerk")}


@pytest.fixture
def slack(team, monkeypatch):
    """The stand-in, and a team that uses it, with a loop whose change needs approval."""
    with FakeSlack() as slack:
        for name, value in slack.env.items():
            monkeypatch.setenv(name, value)
        api._client.cache_clear()
        team.settings(**slack.settings())
        team.loop(worker=PAYMENTS)
        yield slack


@pytest.fixture
def deliver(team):
    """One pass over the outbox, now. Gives what `status` then says is wrong."""

    def once():
        activate(team.engine)
        outbox.wake(team.engine)
        carry_on(team.engine, col(Job.kind) == "outbox", OUTBOX)
        return warnings(team)

    return once


def warnings(team):
    from loopd.engine.queries.status import status

    return " ".join(status(team.engine).warnings)


@pytest.fixture
def serving(team, slack):
    """The daemon's link and dispatcher, in this process."""

    @contextmanager
    def serve(connected=True):
        activate(team.engine)
        dispatcher = Dispatcher(team.engine, HANDLERS | OUTBOX)
        thread = Thread(target=dispatcher.run)
        thread.start()
        try:
            with link.listening(team.engine):
                eventually(lambda: slack.sockets or not connected)
                yield lambda: warnings(team)
        finally:
            dispatcher.stop()
            thread.join()

    return serve
