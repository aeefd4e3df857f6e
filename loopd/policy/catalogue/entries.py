"""Choosing catalogue entries, putting them to workers and reviewers, and masking secrets."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from loopd.change import Change
from loopd.config.entry import Entry
from loopd.config.policy import Policy, built_in
from loopd.config.severity import UNRATED, Severity
from loopd.errors import LoopdError, Unavailable, choices
from loopd.policy.catalogue import matching
from loopd.text import REDACTED, inert

Entries = Mapping[str, Entry]


class Violation(NamedTuple):
    rule: str
    path: str
    line: int
    message: str
    excerpt: str
    """Never holds a secret."""
    key: str
    """rule:path:hash. It survives moved lines and re-indentation."""
    severity: Severity = UNRATED
    scanner_rule: str = ""
    """A scanner's own name for what it found, such as B602."""
    commit: str = ""
    """For a secret that was found in history, the commit that added it."""
    seal: str = ""
    """A salted hash of what `key` must not tell, such as the secret. It tells this from a later one here."""

    def fields(self) -> dict[str, object]:
        """What people and prompts are shown."""
        return {name: value for name, value in self._asdict().items() if name != "seal"}


def select(policy: Policy, tags: Sequence[str]) -> dict[str, Entry]:
    """The entries with these tags or names; all of them if there are none."""
    known = {label for name, entry in policy.catalogue.items() for label in (name, *entry.tags)}
    for tag in tags:
        if tag not in known:
            raise LoopdError(
                f"No catalogue entry has the tag or name {tag or repr(tag)}. {choices(tag, known)}"
            )
    return {name: entry for name, entry in policy.catalogue.items() if not tags or _has(name, entry, tags)}


def for_proposals(policy: Policy, tags: Sequence[str]) -> dict[str, Entry]:
    """All the team's entries, and the built-in ones with these tags or names."""
    entries = policy.catalogue.items()
    return {name: entry for name, entry in entries if is_teams(name) or _has(name, entry, tags)}


def is_teams(name: str) -> bool:
    return name not in built_in().catalogue


def _has(name: str, entry: Entry, tags: Sequence[str]) -> bool:
    return name in tags or any(tag in tags for tag in entry.tags)


def printable(path: str) -> str:
    """Git allows any bytes in a name. A line feed or a stray byte must not slip past a path pattern."""
    return inert(path.replace("\n", "\\n"))


def applies(name: str, entry: Entry, policy: Policy, path: str) -> bool:
    return entry.covers(path) and not policy.excepts(name, path)


def briefing(entries: Entries, paths: Sequence[str]) -> str:
    """What to mind when editing these files. With no paths, any file may be edited."""
    lines = [
        f"- {' '.join(entry.message.split())}{_scope(name, entry)}"
        for name, entry in entries.items()
        if not paths or any(entry.covers(printable(path)) for path in paths)
    ]
    return "\n".join(["Your change is checked against these rules:", *dict.fromkeys(lines)]) if lines else ""


def _scope(name: str, entry: Entry) -> str:
    # The built-in entries say where they apply, and their lists of paths are long.
    return f" ({', '.join(entry.paths)})" if entry.paths and is_teams(name) else ""


def questions(entries: Entries, policy: Policy, changes: Sequence[Change]) -> dict[str, str]:
    """The `ask` entries that a change touches."""
    paths = [printable(change.path) for change in changes]
    return {
        name: entry.ask
        for name, entry in entries.items()
        if entry.ask and any(applies(name, entry, policy, path) for path in paths)
    }


def mask_secrets(text: str, policy: Policy) -> str:
    """Blank what the secret entries match, whatever their paths and exceptions. Lines and diff marks stay."""
    data = text.encode(errors="replace")
    # The same offsets, but ^ and $ match inside a diff's marks and carriage returns.
    unmarked = re.sub(rb"(?m)^[-+ ]|\r$", b"\n", data)
    pieces, done = [], 0
    for start, end in sorted(span for view in {data, unmarked} for span in secret_spans(view, policy)):
        if end > done:
            start = max(start, done)
            blanked = re.sub(rb"(\A|\n[-+ ]?+)[^\r\n]+", rb"\1" + REDACTED.encode(), data[start:end])
            pieces += [data[done:start], blanked]
            done = end
    return b"".join([*pieces, data[done:]]).decode(errors="replace") if pieces else text


def secret_spans(data: bytes, policy: Policy) -> list[tuple[int, int]]:
    secret = [entry for entry in policy.catalogue.values() if entry.is_secret]
    try:
        return [span for entry in secret for span in matching.secret_spans(entry, data)]
    except Unavailable:
        return [(0, len(data))]
