"""Keeping a Socket Mode connection up. It is judged by Slack's hello and its pongs, which cannot mislead."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread, Timer

from slack_sdk.socket_mode.websocket_client import SocketModeClient

from loopd import holder
from loopd.engine.context import Engine
from loopd.engine.state import nodes
from loopd.errors import LoopdError, Unavailable
from loopd.slack import inbox, outbox, trouble
from loopd.slack.api import APP, TIMEOUT, connect
from loopd.text import one_line, scrub

log = logging.getLogger("loopd")

PING = 10.0
MISSED_PONGS = 3
CHECK_EVERY = 300
"""Seconds between checks of the bot token, so that a revoked one shows before it is needed."""
MAX_BACKOFF = 30
SHARED = "Another installation uses this Slack app, and takes some clicks. Give each its own."


class Connection(SocketModeClient):
    def __init__(self, engine: Engine, url: str, changed: Event) -> None:
        # A thread for each request, so that none waits to be acknowledged behind a slow one.
        super().__init__("", auto_reconnect_enabled=False, ping_interval=PING, concurrency=500)
        self.wss_uri, self._changed = url, changed
        self.peers = 0
        """How many connections the app had at this one's hello; 0 before it."""
        self.ended = ""
        self.on_open_listeners.append(lambda _: self._stop_dialling())
        self.on_message_listeners.append(lambda _, raw: self._read(raw))
        self.on_error_listeners.append(lambda _, error: self._end(one_line(scrub(str(error)))))
        self.on_close_listeners.append(lambda _: self._end("closed"))
        self.socket_mode_request_listeners.append(lambda client, request: inbox.hear(engine, client, request))

    def connect_to_new_endpoint(self, force: bool = False) -> None:
        """The SDK would hang up first, losing clicks, and come straight back even when told to stay away."""

    def _stop_dialling(self) -> None:
        """An address is good for one socket, and the SDK would try it again twice a second."""
        self.current_session_runner.event.set()

    def _read(self, raw: str) -> None:
        frame = json.loads(raw)
        if frame.get("type") == "hello":
            self.peers = frame.get("num_connections") or 1
            self._changed.set()
        elif frame.get("type") == "disconnect":
            self._end(one_line(str(frame.get("reason"))))

    def _end(self, why: str) -> None:
        self.ended = self.ended or why or "closed"
        self._changed.set()


class Link:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.stopping, self.changed = Event(), Event()
        self.current: Connection | None = None

    def keep(self) -> None:
        failures = 0
        while not self.stopping.is_set():
            try:
                connection, crowded = self._open()
                failures = 0
                outbox.wake(self.engine)
                self._watch(connection, crowded)
            except Exception as error:
                if not isinstance(error, LoopdError):
                    log.exception("loopd has a fault in its link to Slack")
                self._note(f"Clicks cannot reach loopd. {error}")
                self.stopping.wait(min(2**failures, MAX_BACKOFF))
                failures += 1
        if self.current:
            self.current.close()

    def _open(self) -> tuple[Connection, bool]:
        """The old connection stays until the new one is greeted, and its last clicks are acknowledged."""
        app, old = connect(self.engine.config().settings, APP), self.current
        url = app.call("apps_connections_open", app_token=app.token)["url"]
        new = Connection(self.engine, url, self.changed)
        new.connect()
        self._wait(lambda: new.peers or new.ended, TIMEOUT)
        if not new.peers:
            new.close()
            raise Unavailable(f"The socket did not open: {new.ended or 'no greeting came'}.")
        self.current = new
        if old:
            retire = Timer(inbox.PATIENCE, old.close)
            retire.daemon = True
            retire.start()
        return new, new.peers - bool(old) > max(len(nodes.alive(self.engine)), 1)

    def _watch(self, connection: Connection, crowded: bool) -> None:
        """Until it is time for a new connection."""
        opened, checked, pong, missed, fine = time.monotonic(), 0.0, 0.0, 0, False
        while not (connection.ended or self.stopping.is_set()):
            if not fine or time.monotonic() - checked > CHECK_EVERY:
                checked, fine = time.monotonic(), self._note(SHARED if crowded else "")
            self._wait(lambda: connection.ended, PING)
            heard = connection.current_session.last_pong_tm if connection.current_session else 0.0
            pong, missed = heard, missed + 1 if heard == pong else 0
            if missed > MISSED_PONGS:
                raise Unavailable("The socket fell silent.")
            if crowded and time.monotonic() - opened > 6 * PING:
                return  # only a new greeting tells whether the other has gone
        if connection.ended == "link_disabled":
            raise Unavailable("Socket Mode is switched off in the app's settings. Switch it on.")

    def _wait(self, condition: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not (condition() or self.stopping.is_set()) and self.changed.wait(deadline - time.monotonic()):
            self.changed.clear()

    def _note(self, socket_trouble: str) -> bool:
        """Record how the socket and the bot token are. Gives whether both are fine."""
        cause = socket_trouble
        try:
            slack = connect(self.engine.config().settings)
            slack.call("users_info", user=slack.me["user_id"])  # as each click will
        except LoopdError as error:
            cause = cause if str(error) in cause else f"{cause} {error}".strip()
        with suppress(Unavailable):
            if not self.stopping.is_set():
                trouble.note(self.engine, holder.me(), cause)
            return not cause
        return False


@contextmanager
def listening(engine: Engine) -> Iterator[None]:
    """Starts at once, whatever state Slack is in."""
    outbox.wake(engine)
    link = Link(engine)
    thread = Thread(target=link.keep, name="slack", daemon=True)
    thread.start()
    try:
        yield
    finally:
        link.stopping.set()
        link.changed.set()
        thread.join(5)
        with suppress(Unavailable):
            trouble.note(engine, holder.me(), "")
