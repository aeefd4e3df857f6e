"""The daemon: a scheduler, a watcher and a dispatcher, until it is told to stop."""

import logging
import os
import signal
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from threading import Event, Thread

from loopd import holder
from loopd.config.folder import SETTINGS, own_state
from loopd.daemon import health, reload, systemd
from loopd.daemon.scheduler import Scheduler, settle_clock
from loopd.daemon.services import Service
from loopd.engine import housekeeping
from loopd.engine.activation import activate
from loopd.engine.context import Engine
from loopd.engine.dispatch import Dispatcher
from loopd.engine.handlers import HANDLERS, Handler
from loopd.engine.state import nodes, retries
from loopd.engine.state.jobs import Claim
from loopd.errors import ConfigError, LoopdError, Unavailable
from loopd.locks import locked
from loopd.store import facts
from loopd.store.database import note_whereabouts
from loopd.text import plural

log = logging.getLogger("loopd")

PULSE = 15


class Daemon:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.stopping = Event()
        self.changed = Event()
        self.scheduler = Scheduler(engine)
        handlers = HANDLERS.copy()
        handlers["outbox"] = Handler(_deliver, "clerk")
        handlers["recount"] = Handler(_recount, "clerk")
        self.dispatcher = Dispatcher(engine, handlers)
        self.slack = Service(self._connect_slack)
        self.web = Service(self._serve_web)
        self._noted: str | None = None
        self._last: dict[Callable[[Engine], None], float] = {}
        engine.on_new_config = self.changed.set

    def stop(self, *_: object) -> None:
        self.stopping.set()
        self.changed.set()

    def abort(self) -> None:
        """Stop, and give no time to an effect that is under way."""
        self.dispatcher.stop()
        for running in list(self.dispatcher.running.values()):
            running.claim.stop.set()
        self.stop()

    def run(self, seen: object, ready: Callable[[], None]) -> None:
        with ExitStack() as stack:
            stack.callback(self._sign_off)
            stack.callback(self.web.follow, None)
            stack.callback(self.slack.follow, None)
            self._follow()
            self._spawn(stack, self.dispatcher.run, self.dispatcher.stop)
            self._spawn(stack, lambda: reload.watch(self.engine, seen, self.stopping), self.stop)
            stack.callback(self.scheduler.stop)
            systemd.notify("READY=1")
            log.info("Serving %s from %s", plural(len(self.engine.config().loops), "loop"), self.engine.root)
            ready()
            while self._pulse():
                pass
            systemd.notify("STOPPING=1")

    def _spawn(self, stack: ExitStack, work: Callable[[], None], stop: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except BaseException:
                # A daemon with a dead part would look alive and do nothing. Let systemd start it again.
                log.exception("loopd has a fault, and is stopping")
                os._exit(1)

        thread = Thread(target=run)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop)

    def _pulse(self) -> bool:
        self.changed.wait(PULSE)
        self.changed.clear()
        if self.stopping.is_set():
            return False
        if not health.stalled(self.scheduler, self.dispatcher):
            systemd.notify("WATCHDOG=1")
        try:
            self._follow()
        except (Unavailable, OSError) as error:
            log.warning("%s", error)
        return True

    def _follow(self) -> None:
        self._every(nodes.HEARTBEAT.total_seconds(), nodes.announce)
        config = self.engine.config()
        self.scheduler.follow(config)
        self.web.follow(None if config.settings.web == "off" else config.settings.web)
        self.slack.follow(config.settings.slack)
        if self.web.failure != self._noted:
            with self.engine.db.write() as session:
                facts.put(session, "dashboard", self.web.failure)
            self._noted = self.web.failure
        self._every(86400, housekeeping.tidy_node)

    def _every(self, seconds: float, chore: Callable[[Engine], None]) -> None:
        if time.monotonic() - self._last.get(chore, -seconds) >= seconds:
            chore(self.engine)
            self._last[chore] = time.monotonic()

    def _sign_off(self) -> None:
        with suppress(Unavailable):
            nodes.announce(self.engine, up=False)

    def _connect_slack(self) -> AbstractContextManager[object]:
        from loopd.slack.link import listening

        return listening(self.engine)

    def _serve_web(self) -> AbstractContextManager[object]:
        from loopd.web.server import serving

        address = self.engine.config().settings.web
        return serving(
            self.engine, address, lambda: health.check(self.engine, self.scheduler, self.dispatcher)
        )


def serve(engine: Engine, ready: Callable[[], None] = lambda: None) -> None:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(own_state(engine.root), shared=not engine.db.is_sqlite, wait=False))
        except BlockingIOError:
            raise LoopdError(f"A daemon is already serving {engine.root}.") from None
        seen = reload.fingerprint(engine)
        config = activate(engine)
        if unread := [
            each for each in config.problems if each.file == SETTINGS and SETTINGS not in config.files
        ]:
            raise ConfigError(*unread)
        note_whereabouts(engine.root, engine.db)
        for problem in config.problems:
            log.warning("%s", problem)
        settle_clock(engine)
        with engine.db.write() as session:
            # A restart is how a new key or token arrives.
            retries.retry_failed(session, config, config.loops, only_outside=True)
        daemon = Daemon(engine)
        if engine.db.is_sqlite:
            daemon.dispatcher.bells.append(_open_bell(engine))
        else:
            from loopd.store import wakeup

            wakeup.install(engine.db, nodes.alive(engine))
            stack.enter_context(wakeup.listening(engine.db, holder.me(), daemon.dispatcher.wake))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            # In a thread: the handler could interrupt the main one while it holds an event's lock.
            signal.signal(number, lambda *_: Thread(target=daemon.stop).start())
        engine.db.pin(engine.state, daemon.abort)
        daemon.run(seen, ready)
        engine.db.check_pin()


def _recount(claim: Claim) -> None:
    from loopd.slack.people import recount_job

    recount_job(claim)


def _deliver(claim: Claim) -> None:
    from loopd.slack.outbox import deliver

    deliver(claim)


def _open_bell(engine: Engine) -> int:
    engine.bell.unlink(missing_ok=True)
    os.mkfifo(engine.bell, 0o600)
    return os.open(engine.bell, os.O_RDWR | os.O_NONBLOCK | os.O_CLOEXEC)
