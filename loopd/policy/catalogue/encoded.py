"""Encoded text in a file: JSON strings, as in a notebook, and base64, as in a Kubernetes Secret."""

import base64
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from loopd.config import pattern

_STRING_ON_ITS_OWN_LINE = r'^[ \t]*"(?P<text>(?:[^"\\]|\\.)*(?:=|: |\\[n"])(?:[^"\\]|\\.)*)",?$'
_STRING_WITH_QUOTES = r'[:,\[] ?"(?P<text>(?:[^"\\]|\\[^"])*\\"(?:[^"\\]|\\.)*)"'
_BASE64_SETTING = r"""^[ \t]*["']?([\w.-]+)["']?: +["']?([A-Za-z0-9+/]{11,}={0,2})["']?,?[ \t]*(?:#.*)?$"""
_SECRET_NAME = re.compile(rb"(?i)(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth)$")
_UNESCAPED = {b'\\"': b'"', b"\\n": b"\n"}


class _Piece(NamedTuple):
    start: int
    end: int
    """Of the encoded text, in the file."""
    text: bytes
    is_base64: bool


class Decoded:
    """All of a file's encoded text, as one text of its own, and the way back to the file."""

    def __init__(self, data: bytes) -> None:
        self._pieces = sorted({*_json_strings(data), *_base64_settings(data)})
        self._starts = [0]
        for piece in self._pieces:
            self._starts.append(self._starts[-1] + len(piece.text) + 1)
        self.text = b"\n".join(piece.text for piece in self._pieces)

    def in_file(self, start: int, end: int) -> tuple[int, int]:
        """Where the file holds this span of `text`."""
        first = bisect_right(self._starts, start) - 1
        last = bisect_right(self._starts, end) - 1
        if self._pieces[first].is_base64:
            return self._pieces[first].start, self._pieces[first].end
        return self._offset(first, start), self._offset(last, end)

    def _offset(self, index: int, offset: int) -> int:
        piece = self._pieces[index]
        if piece.is_base64:
            return piece.end
        length = offset - self._starts[index]
        backslashes = sum(piece.text.count(each, 0, length) for each in _UNESCAPED.values())
        return piece.start + length + backslashes


def _json_strings(data: bytes) -> Iterator[_Piece]:
    for shape in (_STRING_ON_ITS_OWN_LINE, _STRING_WITH_QUOTES):
        for found in pattern.regex(shape).finditer(data):
            text = re.sub(rb"\\.", lambda escape: _UNESCAPED.get(escape[0], escape[0]), found[1])
            yield _Piece(found.start(1), found.end(1), text, is_base64=False)


def _base64_settings(data: bytes) -> Iterator[_Piece]:
    for found in pattern.regex(_BASE64_SETTING).finditer(data):
        try:
            value = base64.b64decode(found[2]).decode().strip()
        except ValueError:
            continue
        if not "".join(value.split()).isprintable():
            continue
        text = f'{found[1].decode()}: "{value}"\n{value}'
        # Nobody encodes a harmless `key`, so more names mark a secret here than in plain text.
        if _SECRET_NAME.search(found[1]):
            text += f'\nsecret: "{value}"'
        yield _Piece(found.start(2), found.end(2), text.encode(), is_base64=True)
