"""How audit entries are hashed together, and checking that they still are. It needs no database."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from loopd.errors import Refused
from loopd.text import digest

LINK = ("seq", "at", "loop", "run", "prev")
BODY = ("actor", "event", "data")

Entry = Mapping[str, Any]

_compact = json.JSONEncoder(separators=(",", ":")).encode


def body_hash(entry: Entry) -> str:
    """Hashed apart, so that an export can withhold an entry's body and still prove the chain through it."""
    return _hash([entry[key] for key in BODY]) if entry.get("event") else str(entry["body"])


def entry_hash(entry: Entry) -> str:
    return _hash([*(entry[key] for key in LINK), body_hash(entry)])


def _hash(values: list[Any]) -> str:
    return digest(_compact(values))


def verify(
    entries: Iterable[Entry], start: tuple[int, str], heads: Iterable[tuple[int, str]]
) -> tuple[int, str]:
    """Walk from `start`, an entry's number and hash, through each of `heads` to the last, or refuse."""
    (seq, last), wanted = start, sorted(heads, reverse=True)
    for entry in entries:
        wanted = _pass_heads(wanted, seq, last)
        if entry["seq"] != seq + 1:
            raise Refused(
                f"Entry {seq + 1} is missing or out of order: entry {entry['seq']} is in its place."
            )
        if entry["hash"] != entry_hash(entry):
            raise Refused(f"Entry {entry['seq']} has been edited or moved: it does not match its hash.")
        if entry["prev"] != last:
            raise Refused(f"Entry {entry['seq']} does not follow entry {seq}: one of them has been replaced.")
        seq, last = entry["seq"], entry["hash"]
    if wanted := _pass_heads(wanted, seq, last):
        raise Refused(f"The entries end at {seq}, short of {wanted[0][0]}: the last ones have been removed.")
    return seq, last


def _pass_heads(wanted: list[tuple[int, str]], seq: int, last: str) -> list[tuple[int, str]]:
    while wanted and wanted[-1][0] <= seq:
        number, expected = wanted.pop()
        if number < seq:
            raise Refused(f"Entry {number} comes before these entries, so it proves nothing about them.")
        if expected != last:
            raise Refused(f"Entry {seq} does not have the hash that it had: the log has been rewritten.")
    return wanted
