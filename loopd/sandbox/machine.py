"""What every step needs of the machine: Linux, and room to start in."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from loopd.errors import LoopdError, Unavailable

_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EAGAIN, errno.EMFILE, errno.ENFILE)


def is_linux() -> bool:
    return sys.platform == "linux"


def require_linux(what: str) -> None:
    if not is_linux():
        raise LoopdError(f"{what} is Linux only. Use a Linux machine, virtual machine or container.")


@contextmanager
def shortages_reported() -> Iterator[None]:
    """A lack of disk, memory, processes or open files passes, so it becomes Unavailable."""
    try:
        yield
    except OSError as error:
        if error.errno not in _SHORTAGES:
            raise
        raise Unavailable(f"This machine has no room for a step: {error}.") from None


def names_a_shortage(message: str) -> bool:
    """For a program that gives no error number, only the system's words for it."""
    return any(os.strerror(number) in message for number in _SHORTAGES)
