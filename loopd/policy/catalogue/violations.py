"""What each kind of entry finds wrong in a file, a change or a command's output."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import re2

from loopd.change import Change
from loopd.config import pattern
from loopd.config.entry import Entry
from loopd.config.pattern import Match, plain
from loopd.config.policy import Policy
from loopd.policy.catalogue.entries import SECRETS, Entries, Violation, mask_secrets
from loopd.text import REDACTED, digest, one_line, scrub

_LOCATED = re.compile(r"(?m)^(?:\./)?([^:\n]{1,500}):(\d{1,9})\b(?::\d+)?:?(.*)")


@dataclass
class Source:
    """A file's text, which names and quotes the violations in it."""

    path: str
    data: bytes
    policy: Policy
    seen: Counter[tuple[str, str]] = field(default_factory=Counter)

    @cached_property
    def lines(self) -> list[str]:
        return self.data.decode().split("\n")

    @cached_property
    def masked(self) -> list[str]:
        return mask_secrets(self.data.decode(), self.policy).split("\n")

    def violations(self, name: str, entry: Entry, matches: Iterable[Match]) -> list[Violation]:
        if entry.require:
            return [self.violation(name, entry, 1, f"lacks {each.text}") for each in matches]
        return [self._quoting(name, entry, line) for line in sorted({each.first for each in matches})]

    def _quoting(self, name: str, entry: Entry, line: int) -> Violation:
        text, masked = self.lines[line - 1], self.masked[line - 1]
        if text == masked:
            return self.violation(name, entry, line, REDACTED if SECRETS in entry.tags else text)
        # Secrets come in pairs, of which a pattern may know only one: show none of the line.
        return self.violation(name, entry, line, masked)._replace(excerpt=REDACTED)

    def violation(self, name: str, entry: Entry, line: int, text: str) -> Violation:
        identity = "".join(text.split())
        self.seen[name, identity] += 1
        key = f"{name}:{self.path}:{digest(f'{self.seen[name, identity]} {identity}')[:10]}"
        return Violation(name, self.path, line, entry.message, one_line(scrub(text.strip()[:2000])), key)


def sieve(entries: Entries) -> Callable[[bytes], Collection[str]]:
    """Names the entries that a file may violate, in one pass over it for all their `forbid` patterns."""
    owners = [(name, each) for name, entry in entries.items() for each in entry.forbid or ()]
    others = {name for name, entry in entries.items() if not entry.forbid}
    patterns = re2.Set.SearchSet(pattern.options(max_mem=48 << 20))
    try:
        for _, each in owners:
            patterns.Add(f"(?m){each}")
        # A set that runs out of memory answers "no match". This always matches, and so tells the two apart.
        patterns.Add(r"\z")
        patterns.Compile()
    except re2.error:
        return lambda data: entries

    def suspects(data: bytes) -> Collection[str]:
        found = patterns.Match(data) or ()
        if len(owners) not in found:
            return entries
        return others | {owners[index][0] for index in found if index < len(owners)}

    return suspects


def introduced(name: str, entry: Entry, change: Change, source: Source) -> list[Violation]:
    """The violations on a change's own lines, or that it caused by removing some."""
    matches = entry.matches(source.path, source.data)
    if not matches:
        return []
    added = set() if entry.require else set(change.added)
    old = [] if change.old is None else entry.matches(source.path, plain(change.old))
    known = {each.text for each in old}
    new = [m for m in matches if m.text not in known or not added.isdisjoint(range(m.first, m.last + 1))]
    if entry.require:
        return source.violations(name, entry, new)
    lines = {each.first for each in new}
    # Keys are given out over the whole file, so that they equal those of a tree scan.
    return [each for each in source.violations(name, entry, matches) if each.line in lines]


def removed(name: str, entry: Entry, changes: Sequence[Change], policy: Policy) -> Iterator[Violation]:
    """Matches that are gone: neither moved to another file, nor replaced in their own."""
    lost, gained = {}, {}
    for change in changes:
        old, new = (entry.matches(change.path, plain(text or "")) for text in (change.old, change.new))
        lost[change.path], gained[change.path] = _without(old, _texts(new)), _without(new, _texts(old))
    left, arrived = _texts(*lost.values()), _texts(*gained.values())
    for change in changes:
        gone = _without(lost[change.path], arrived)
        if len(gone) > len(_without(gained[change.path], left)):
            yield from Source(change.path, plain(change.old or ""), policy).violations(name, entry, gone)


def _texts(*matches: list[Match]) -> Counter[str]:
    return Counter(each.text for found in matches for each in found)


def _without(matches: list[Match], spare: Counter[str]) -> list[Match]:
    """The matches that find no twin in `spare`. Each twin is used up."""
    alone = []
    for each in matches:
        spare[each.text] -= 1
        if spare[each.text] < 0:
            alone.append(each)
    return alone


def reported(name: str, entry: Entry, output: str, paths: Collection[str], policy: Policy) -> list[Violation]:
    """A command's `path:line: message` lines."""
    rows = _LOCATED.findall(mask_secrets(scrub(output), policy))
    located = {printed: _locate(printed.strip(), paths) for printed in {row[0] for row in rows}}
    sources = {path: Source(path, b"", policy) for path in located.values() if path}
    return [
        sources[path].violation(name, entry, max(int(line), 1), REDACTED if SECRETS in entry.tags else text)
        for printed, line, text in rows
        if (path := located[printed])
    ]


def _locate(printed: str, paths: Collection[str]) -> str | None:
    """The file that a command means. It may start from the sandbox's root, or from a subfolder."""
    if printed.startswith("/"):
        tails = (printed[at + 1 :] for at, character in enumerate(printed) if character == "/")
        return next((tail for tail in tails if tail in paths), None)
    if printed in paths:
        return printed
    unlisted = printed if re.fullmatch(r"\w[\w./@-]*\.[A-Za-z]\w*", printed) else None
    return next((path for path in paths if path.endswith(f"/{printed}")), unlisted)
