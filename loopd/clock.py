"""The time of day. Everything asks here, so that a test or a simulation can supply its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

_source: Callable[[], datetime] = partial(datetime.now, UTC)


def now() -> datetime:
    return _source()


@contextmanager
def injected(source: Callable[[], datetime]) -> Iterator[None]:
    """Take the time from `source`, in every thread."""
    global _source
    before = _source
    _source = source
    try:
        yield
    finally:
        _source = before
