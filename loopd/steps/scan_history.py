"""Looking for secrets in every commit of a range: one that a later commit removed has leaked all the same."""

from collections.abc import Callable, Sequence

from loopd.config.pattern import plain
from loopd.config.policy import Policy
from loopd.git import files, history
from loopd.git.command import Git
from loopd.git.history import Version
from loopd.policy.catalogue import matching
from loopd.policy.catalogue.entries import Entries, Violation, applies, printable
from loopd.policy.catalogue.violations import Source
from loopd.steps.scan import Scan
from loopd.text import digest


def secret_entries(entries: Entries) -> Entries:
    """Those that read history. A command sees only the last commit."""
    return {name: entry for name, entry in entries.items() if entry.is_secret and entry.forbid}


def scan_history(
    git: Git,
    commits: Sequence[str],
    entries: Entries,
    policy: Policy,
    salt: str,
    check: Callable[[], None] = lambda: None,
) -> Scan:
    """Each secret once for each file, with the commit that added it. `check` raises to stop the scan."""
    entries = secret_entries(entries)
    reader = _Reader(git, entries, policy, salt)
    for batch in history.versions(git, commits if entries else []):
        check()
        reader.read(batch)
    reader.scan.finish()
    return reader.scan


def add_removed(scan: Scan, past: Scan) -> None:
    """Add the secrets that only history holds. Both scans had the same salt."""
    standing = {each.seal for each in scan.violations}
    for each in past.violations:
        if each.seal not in standing:
            key = f"{each.rule}:{each.path}:{digest(each.commit + each.key)[:10]}"
            scan.violations.append(each._replace(key=key))
    scan.broken |= past.broken
    scan.finish()


class _Reader:
    def __init__(self, git: Git, entries: Entries, policy: Policy, salt: str) -> None:
        self.git = git
        self.entries = entries
        self.policy = policy
        self.salt = salt
        self.scan = Scan(dict.fromkeys(entries, 0))
        self.suspects = matching.sieve(entries)
        self.totals = dict.fromkeys(entries, 0)
        self.seals: set[str] = set()

    def read(self, versions: list[Version]) -> None:
        blobs = [(each.path, each.blob) for each in versions]
        for version, file in zip(versions, files.read_blobs(self.git, blobs), strict=True):
            path = printable(file.path)
            if file.opaque:
                if any(applies(name, entry, self.policy, path) for name, entry in self.entries.items()):
                    self.scan.skipped[path] = file.opaque
                continue
            self.scan.files += 1
            source = Source(path, plain(file.text), self.policy, self.salt)
            for name in self.suspects(source.data):
                if name not in self.scan.broken and applies(name, self.entries[name], self.policy, path):
                    with self.scan.running(name):
                        found = self._added(name, version, source)
                        self.totals[name] = self.scan.add(found, before=self.totals[name])

    def _added(self, name: str, version: Version, source: Source) -> list[Violation]:
        entry = self.entries[name]
        matches = matching.standing(entry, source.path, source.data)
        seals = source.seals(name, matches)
        unseen = set(seals.values()) - self.seals
        if not unseen:
            return []
        for file in files.read_blobs(self.git, [(version.path, blob) for blob in version.earlier]):
            before = matching.standing(entry, source.path, plain(file.text))
            unseen -= set(source.seals(name, before).values())
        self.seals |= unseen
        found: dict[str, Violation] = {}
        for each in source.violations(name, entry, matches):
            if each.seal in unseen:
                found.setdefault(each.seal, each._replace(commit=version.commit))
        return list(found.values())
