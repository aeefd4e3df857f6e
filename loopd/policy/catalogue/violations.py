"""What each kind of entry finds wrong in a file, a change or a command's output."""

import hmac
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from loopd.change import Change
from loopd.config.entry import Entry
from loopd.config.pattern import Match, plain
from loopd.config.policy import Policy
from loopd.config.severity import UNRATED
from loopd.policy.catalogue import matching
from loopd.policy.catalogue.entries import Violation, mask_secrets
from loopd.policy.catalogue.reports import Complaint
from loopd.text import REDACTED, digest, one_line, plural, scrub

# A scanner may quote a password that no pattern of ours knows.
_QUOTED_SECRET = re.compile(r"""(?i)((?:password|secret|token|credential|key)\b[^'"]{0,40})(['"]).*\2""")


@dataclass
class Source:
    """A file's text, which names and quotes the violations in it."""

    path: str
    data: bytes
    policy: Policy
    salt: str = ""
    """Without one, violations have no seal."""
    seen: Counter[tuple[str, str]] = field(default_factory=Counter)

    @cached_property
    def lines(self) -> list[str]:
        return self.data.decode().split("\n")

    @cached_property
    def masked(self) -> list[str]:
        return mask_secrets(self.data.decode(), self.policy).split("\n")

    def violations(self, name: str, entry: Entry, matches: Sequence[Match]) -> list[Violation]:
        if entry.require:
            return [self.violation(name, entry, 1, f"lacks {each.text}") for each in matches]
        if entry.identifiers:
            return [self._counting(name, entry, matches)] if matches else []
        seals = self.seals(name, matches) if entry.is_secret else {}
        lines = sorted({each.first for each in matches})
        return [self._quoting(name, entry, line)._replace(seal=seals.get(line, "")) for line in lines]

    def seals(self, name: str, matches: Iterable[Match]) -> dict[int, str]:
        """Of the secrets that start on each line."""
        secrets = defaultdict(set)
        for each in matches:
            secrets[each.first].add("".join(each.text.split()))
        return {line: self._seal(name, *sorted(texts)) for line, texts in secrets.items()}

    def _seal(self, *parts: str) -> str:
        text = ascii((self.path, *parts)).encode()
        return self.salt and hmac.new(self.salt.encode(), text, "sha256").hexdigest()[:12]

    def _quoting(self, name: str, entry: Entry, line: int) -> Violation:
        text, masked = self.lines[line - 1], self.masked[line - 1]
        if text == masked:
            return self.violation(name, entry, line, REDACTED if entry.is_secret else text)
        # Secrets come in pairs, of which a pattern may know only one: show none of the line.
        return self.violation(name, entry, line, masked)._replace(excerpt=REDACTED)

    def _counting(self, name: str, entry: Entry, matches: Sequence[Match]) -> Violation:
        """A file of such numbers is one violation, and none of them is shown."""
        numbers = sorted({each.text for each in matches})
        violation = self.violation(name, entry, matches[0].first, REDACTED)
        return violation._replace(excerpt=plural(len(numbers), "number"), seal=self._seal(name, *numbers))

    def reported(self, name: str, entry: Entry, complaint: Complaint) -> Violation:
        """Known secrets must have been masked in the complaint."""
        rule = one_line(complaint.scanner_rule, 100)
        text = _QUOTED_SECRET.sub(rf"\1{REDACTED}", complaint.text[:2000])
        code = ""
        if 0 < complaint.first <= len(self.lines):
            code = "".join(self.lines[complaint.first - 1].split())
        if entry.is_secret:
            text = REDACTED
        # A scanner's wording changes with its version, so its rule and the code say which result this is.
        identity = (name, rule, code) if rule and code else (name, rule, text, code)
        self.seen["", ascii(identity)] += 1
        violation = self.violation(name, entry, max(complaint.first, 1), f"{rule}: {text}" if rule else text)
        return violation._replace(
            severity=entry.severity or complaint.severity or UNRATED,
            scanner_rule=rule,
            seal=self._seal(*identity, str(self.seen["", ascii(identity)])),
        )

    def violation(self, name: str, entry: Entry, line: int, text: str) -> Violation:
        identity = "".join(text.split())
        self.seen[name, identity] += 1
        key = f"{name}:{self.path}:{digest(f'{self.seen[name, identity]} {identity}')[:10]}"
        excerpt = one_line(scrub(text.strip()[:2000]))
        return Violation(name, self.path, line, entry.message, excerpt, key, entry.severity or UNRATED)


def introduced(name: str, entry: Entry, change: Change, source: Source) -> list[Violation]:
    """The violations on a change's own lines, or that it caused by removing some."""
    matches = matching.matches(entry, source.path, source.data)
    if not matches:
        return []
    added = set() if entry.require else set(change.added)
    old = [] if change.old is None else matching.matches(entry, source.path, plain(change.old))
    known = {each.text for each in old}
    new = [m for m in matches if m.text not in known or not added.isdisjoint(range(m.first, m.last + 1))]
    if entry.require or entry.identifiers:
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
