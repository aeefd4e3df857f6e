"""Where an entry matches a file."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache

import re2

from loopd.config import pattern
from loopd.config.entry import Entry
from loopd.config.pattern import Match
from loopd.policy import identifiers
from loopd.policy.catalogue.encoded import Decoded

# Reading every line for identifiers is slow, and few lines have so many digits.
_MAY_HOLD_A_CARD = r".*[2-6]\d{3}[ -]?\d{4,6}[ -]?\d{4}.*"
_MAY_HOLD_ANY_IDENTIFIER = r".*(?:\d[ .A-Z+-]{0,7}){7}.*"

_decoded = lru_cache(maxsize=2)(Decoded)


def matches(entry: Entry, path: str, data: bytes) -> list[Match]:
    """What is wrong in a file that the entry covers."""
    if entry.identifiers:
        return list(_identifiers(entry, data))
    if entry.is_secret and entry.forbid:
        return list(pattern.by_line(sorted(set(secret_spans(entry, data))), data))
    return entry.matches(path, data)


def standing(entry: Entry, path: str, data: bytes) -> list[Match]:
    """What is wrong in a file as it stands, whoever wrote it."""
    found = matches(entry, path, data)
    if not found:
        return []
    tolerated: set[int] = set()
    for each in entry.tolerate:
        for span in pattern.matches(each, [], data):
            tolerated.update(range(span.first, span.last + 1))
    return [each for each in found if each.first not in tolerated]


def secret_spans(entry: Entry, data: bytes) -> Iterator[tuple[int, int]]:
    decoded = _decoded(data)
    for each in entry.forbid or ():
        yield from pattern.spans(each, entry.unless, data)
        if decoded.text:
            for start, end in pattern.spans(each, entry.unless, decoded.text):
                yield decoded.in_file(start, end)


def _identifiers(entry: Entry, data: bytes) -> Iterator[Match]:
    shape = _MAY_HOLD_A_CARD if entry.identifiers == ["card"] else _MAY_HOLD_ANY_IDENTIFIER
    for line in pattern.matches(shape, [], data):
        for found in identifiers.find(line.text):
            if found.kind not in (entry.identifiers or ()) or found.is_sample:
                continue
            bare = "".join(filter(str.isalnum, found.text))
            if not any(pattern.regex(each).search(bare.encode()) for each in entry.unless):
                yield Match(line.first, line.first, bare)


def sieve(entries: Mapping[str, Entry]) -> Callable[[bytes], Collection[str]]:
    """Names the entries that a file may violate, in one pass over it for all their `forbid` patterns."""
    owners = [(name, each) for name, entry in entries.items() for each in entry.forbid or ()]
    others = {name for name, entry in entries.items() if not entry.forbid}
    seeks_secrets = any(entry.is_secret for entry in entries.values())
    patterns = re2.Set.SearchSet(pattern.options(max_mem=48 << 20))
    try:
        for _, each in owners:
            patterns.Add(f"(?m){each}")
        # A set that runs out of memory answers "no match". This always matches, and so tells the two apart.
        patterns.Add(r"\z")
        patterns.Compile()
    except re2.error:
        return lambda data: entries

    def in_text(data: bytes) -> set[str]:
        found = patterns.Match(data) or ()
        if len(owners) not in found:
            return set(entries)
        return others | {owners[index][0] for index in found if index < len(owners)}

    def suspects(data: bytes) -> Collection[str]:
        if seeks_secrets and (decoded := _decoded(data).text):
            return in_text(data) | in_text(decoded)
        return in_text(data)

    return suspects
