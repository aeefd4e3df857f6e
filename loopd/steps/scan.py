"""Running the catalogue's mechanical entries on a change or on a whole tree."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from loopd.change import Change
from loopd.config.entry import Entry
from loopd.config.pattern import globs, plain
from loopd.config.policy import Policy
from loopd.errors import LoopdError, Unavailable
from loopd.git import files
from loopd.git.command import Git
from loopd.policy.catalogue import entries as catalogue
from loopd.policy.catalogue import violations
from loopd.policy.catalogue.entries import SECRETS, Entries, Violation, applies, printable
from loopd.policy.catalogue.violations import Source
from loopd.text import digest, one_line, scrub

if TYPE_CHECKING:
    from loopd.steps.task import Result

MAX_VIOLATIONS = 10_000
CACHE_SECONDS = 8 * 86400
CACHE_FORMAT = 1
"""Raise this when the same entries would give another result."""

Run = Callable[[str], "Result"]


@dataclass
class Scan:
    examined: dict[str, int]
    """For each rule that took part, how many files it read."""
    violations: list[Violation] = field(default_factory=list)
    files: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """The files that a rule covers but could not read, and why."""
    inconclusive: dict[str, str] = field(default_factory=dict)
    """The rules that prove nothing, and why."""
    broken: dict[str, str] = field(default_factory=dict)
    """Those of them that could not be run, as opposed to having nothing to look at."""


def scan_change(changes: Sequence[Change], entries: Entries, policy: Policy, run: Run) -> Scan:
    """What a change does wrong. What was wrong before it is left alone."""
    changes = [replace(change, path=printable(change.path)) for change in changes]
    scan = Scan({name: 0 for name, entry in entries.items() if not entry.ask})
    read = set()
    for name in scan.examined:
        entry = entries[name]
        covered = [change for change in changes if applies(name, entry, policy, change.path)]
        if not (entry.run or entry.require_change):
            unread = {each.path: each.opaque for each in covered if each.opaque and each.new == ""}
            scan.skipped |= unread
            covered = [each for each in covered if each.path not in unread]
        scan.examined[name] = len(covered)
        read |= {change.path for change in covered}
        with _recording(scan, name):
            _add(scan, _in_change(name, entry, covered, changes, policy, run) if covered else [])
    scan.files = len(read)
    return _finish(scan)


def _in_change(
    name: str, entry: Entry, covered: list[Change], changes: Sequence[Change], policy: Policy, run: Run
) -> Iterator[Violation]:
    if entry.require_change:
        companions = globs(tuple(entry.require_change))
        if not any(each.new is not None and companions.match_file(each.path) for each in changes):
            text = f"no change to {', '.join(entry.require_change)}"
            yield Source(covered[0].path, b"", policy).violation(name, entry, 1, text)
    elif entry.forbid_removing:
        yield from violations.removed(name, entry, covered, policy)
    elif entry.run:
        added = {".": {1}} | {change.path: set(change.added) for change in covered}
        found = _command(name, entry, added, policy, run)
        yield from (each for each in found if each.line in added.get(each.path, ()))
    else:
        for change in covered:
            if change.new is not None:
                source = Source(change.path, plain(change.new), policy)
                yield from violations.introduced(name, entry, change, source)


def scan_tree(git: Git, commit: str, entries: Entries, policy: Policy, run: Run, cache: Path | None) -> Scan:
    """Everything that is wrong in a commit or tree. `cache` is a folder, which is safe to delete."""
    tree = git("rev-parse", "--verify", f"{commit}^{{tree}}")
    readers = {name: entry for name, entry in entries.items() if entry.scans_trees and not entry.run}
    kept = cache / f"{_cache_key(tree, readers, policy)}.json" if cache else None
    if not (scan := _recall(kept)):
        scan = _read_tree(git, tree, readers, policy)
        if kept and not scan.broken:
            _keep(kept, scan)
    commands = {name: entry for name, entry in entries.items() if entry.run}
    paths = dict.fromkeys(map(printable, files.paths(git, tree) if commands else []))
    for name, entry in commands.items():
        scan.examined[name] = sum(applies(name, entry, policy, path) for path in paths)
        scan.files = max(scan.files, scan.examined[name])
        with _recording(scan, name):
            found = _command(name, entry, paths, policy, run) if scan.examined[name] else []
            _add(scan, (v for v in found if v.path == "." or applies(name, entry, policy, v.path)))
    idle = [name for name, count in scan.examined.items() if not count]
    scan.inconclusive = dict.fromkeys(idle, "It examined no file.")
    return _finish(scan)


def asked_in_vain(scan: Scan, tags: Sequence[str], policy: Policy) -> list[str]:
    """The team's rules, and the chosen tags, that read nothing. One built-in rule may well have no file."""
    groups = {tag: list(catalogue.select(policy, [tag])) for tag in tags} or {
        "the catalogue": list(policy.catalogue)
    }
    groups |= {name: [name] for name in scan.examined if catalogue.is_teams(name)}
    return [label for label, names in groups.items() if not any(map(scan.examined.get, names))]


def _read_tree(git: Git, tree: str, entries: Entries, policy: Policy) -> Scan:
    scan = Scan(dict.fromkeys(entries, 0))
    suspects, totals = violations.sieve(entries), dict.fromkeys(entries, 0)
    covering: dict[str, list[str]] = {}

    def wanted(path: str) -> list[str]:
        shown = printable(path)
        covering[path] = [name for name, entry in entries.items() if applies(name, entry, policy, shown)]
        return covering[path]

    for file in files.read(git, tree, wanted):
        names, source = covering.pop(file.path), Source(printable(file.path), plain(file.text), policy)
        if file.opaque:
            scan.skipped[source.path] = file.opaque
            continue
        scan.files += 1
        suspected = suspects(source.data)
        for name in names:
            scan.examined[name] += 1
            if name in suspected and name not in scan.broken:
                with _recording(scan, name):
                    found = entries[name].standing(source.path, source.data)
                    totals[name] += _add(scan, source.violations(name, entries[name], found), totals[name])
    return scan


def _command(name: str, entry: Entry, paths: Collection[str], policy: Policy, run: Run) -> list[Violation]:
    result = run(entry.run or "")
    if result.outcome != "done":
        raise Unavailable(f"The command did not finish ({result.outcome}). {result.detail}")
    output = catalogue.mask_secrets(scrub(f"{result.stdout}\n{result.stderr}"), policy)
    said = "" if SECRETS in entry.tags else one_line(output.strip()[-500:], 500)
    if result.exit_code not in (0, 1):
        raise Unavailable(f"The command exited {result.exit_code}, not 0 or 1. {said}")
    if result.exit_code == 0:
        return []
    if result.truncated:
        raise Unavailable("The command printed more than loopd keeps. Make it report less.")
    # Only standard output is parsed: a crash names files and lines too, on standard error.
    located = violations.reported(name, entry, result.stdout, paths, policy)
    return located or [Violation(name, ".", 1, entry.message, said, f"{name}:.:failed")]


@contextmanager
def _recording(scan: Scan, name: str) -> Iterator[None]:
    """One rule that cannot be run does not stop the others."""
    try:
        yield
    except LoopdError as error:
        scan.broken[name] = str(error).strip()


def _add(scan: Scan, found: Iterable[Violation], before: int = 0) -> int:
    count = 0
    for count, violation in enumerate(found, 1):
        if before + count > MAX_VIOLATIONS:
            raise Unavailable(f"It stopped at {MAX_VIOLATIONS:,} violations. Narrow its pattern or paths.")
        scan.violations.append(violation)
    return count


def _finish(scan: Scan) -> Scan:
    scan.violations.sort(key=lambda each: (each.path, each.line, each.rule))
    scan.inconclusive |= scan.broken
    return scan


def _cache_key(tree: str, entries: Entries, policy: Policy) -> str:
    rules = {name: entry.model_dump_json() for name, entry in entries.items()}
    return digest(repr((CACHE_FORMAT, tree, rules, policy.hash, [each.live for each in policy.exceptions])))


def _recall(file: Path | None) -> Scan | None:
    try:
        fields = json.loads(file.read_bytes()) if file else {}
        return Scan(**fields | {"violations": [Violation(*each) for each in fields["violations"]]})
    except (OSError, ValueError, TypeError, KeyError):
        return None


def _keep(file: Path, scan: Scan) -> None:
    with suppress(OSError):  # without a cache, scans are only slower
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
            json.dump(vars(scan), draft)
        Path(draft.name).replace(file)
        for old in file.parent.glob(f"{'?' * len(file.stem)}.json"):
            if old.stat().st_mtime < time.time() - CACHE_SECONDS:
                old.unlink()
