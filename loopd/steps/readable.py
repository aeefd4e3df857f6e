"""What a running step has printed so far: readable, bounded, and with no secret in it.

Only whole lines are shown, since the rest of a secret may come with the next read.
"""

from collections.abc import Callable, Collection
from threading import Lock
from typing import NamedTuple

from loopd.agents.narration import Entry, Narrate, Narrator
from loopd.sandbox.launch import Stream
from loopd.text import REDACTED, scrub, secret_values

MAX_KEPT = 1_000_000
MAX_UNREAD = 4 << 20
"""In bytes: of one line, and of the lines that come between two looks."""
_CONTEXT = 16_000
"""How far before a line the start of a secret is looked for, as with a private key."""
_LEFT_OUT = b"[Some output is left out here.]\n"
_SHORTEST_PART = 8


class Tail(NamedTuple):
    text: str
    lines_cut: int = 0
    """How many lines came before it."""


class ReadableOutput:
    def __init__(
        self,
        mask: Callable[[str], str],
        variables: Collection[str],
        narrate: Narrate | None = None,
        workspace: str = "",
    ) -> None:
        """`mask` hides the catalogue's secrets, and keeps every line. `variables` are those passed on."""
        self._mask = mask
        self._variables = variables
        self._narrator = None
        if narrate:
            self._narrator = Narrator(narrate, lambda text: mask(self._scrubbed(text)), workspace)
        self._lock = Lock()
        self._unended: dict[Stream, bytearray] = {"stdout": bytearray(), "stderr": bytearray()}
        self._too_long: set[Stream] = set()
        self._unread = bytearray()
        self._kept = Tail("")

    def add(self, stream: Stream, chunk: bytes) -> None:
        """Called by the thread that reads the step, so it only sorts bytes."""
        if stream in self._too_long:
            _, ended, chunk = chunk.partition(b"\n")
            if not ended:
                return
            self._too_long.remove(stream)
        unended = self._unended[stream]
        lines, ended, rest = chunk.rpartition(b"\n")
        if ended:
            self._queue(bytes(unended) + lines + ended)
            unended.clear()
        unended += rest
        if len(unended) > MAX_UNREAD:
            unended.clear()
            self._too_long.add(stream)
            self._queue(_LEFT_OUT)

    def catch_up(self) -> bool:
        """Whether there is anything new to show."""
        with self._lock:
            printed = self._unread.decode(errors="replace")
            self._unread.clear()
        if self._narrator:
            return self._keep(self._narrator.read(printed))
        return self._keep(self._scrubbed(printed))

    def end(self, cause: str = "") -> None:
        """`cause` is why the step did not finish."""
        for stream, unended in self._unended.items():
            if unended:
                self.add(stream, b"\n")
        self.catch_up()
        if self._narrator:
            self._keep(self._narrator.end())
            self._keep(self._narrator.marked(Entry("problem", cause)))
        elif cause:
            self._keep(self._scrubbed(f"{cause}\n"))

    def tail(self, size: int = MAX_KEPT) -> Tail:
        text, lines_cut = _last(self._kept, size + _CONTEXT)
        return _last(Tail(self._mask(text), lines_cut), size)

    def _queue(self, lines: bytes) -> None:
        with self._lock:
            self._unread += lines
            if len(self._unread) > 2 * MAX_UNREAD:
                self._unread[: self._unread.index(b"\n", MAX_UNREAD) + 1] = _LEFT_OUT

    def _keep(self, lines: str) -> bool:
        if lines:
            self._kept = _last(Tail(self._kept.text + lines, self._kept.lines_cut), MAX_KEPT + _CONTEXT)
        return bool(lines)

    def _scrubbed(self, text: str) -> str:
        if not text:
            return ""
        text = scrub(text, self._variables)
        # A secret of several lines may come a line at a time.
        for secret in secret_values(self._variables):
            for part in secret.splitlines():
                if part != secret and len(part.strip()) >= _SHORTEST_PART:
                    text = text.replace(part.strip(), REDACTED)
        return text


def _last(tail: Tail, size: int) -> Tail:
    """The last whole lines that fit."""
    if len(tail.text) <= size:
        return tail
    start = tail.text.index("\n", len(tail.text) - size - 1) + 1
    return Tail(tail.text[start:], tail.lines_cut + tail.text.count("\n", 0, start))
