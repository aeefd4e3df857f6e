"""The parts of the daemon that settings switch on, started and stopped as the settings change."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from loopd.errors import LoopdError

log = logging.getLogger("loopd")


class Service:
    def __init__(self, start: Callable[[], AbstractContextManager[object]]) -> None:
        self._start, self._running = start, ExitStack()
        self._setting: object = None
        self.failure = ""

    def follow(self, setting: object) -> None:
        """Run under this setting, or not at all if it is None. A failed start is tried again next time."""
        if setting == self._setting and not self.failure:
            return
        self._running.close()
        self._setting, said, self.failure = setting, self.failure, ""
        try:
            if setting is not None:
                self._running.enter_context(self._start())
        except LoopdError as error:
            self.failure = str(error)
            if self.failure != said:
                log.warning("%s", error)
