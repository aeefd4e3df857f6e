"""A clock that runs as usual, and that a test can move."""

from datetime import UTC, datetime, timedelta


class Clock:
    def __init__(self):
        self.offset = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self.offset

    def advance(self, **span):
        self.offset += timedelta(**span)

    def move_to(self, moment):
        self.offset = moment - datetime.now(UTC)
