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
_WHOLE_TREE = "."
"""The path of a violation that a command reports without naming a file."""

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

    def add(self, found: Iterable[Violation], before: int = 0) -> int:
        """Add violations of a rule that has `before` already. Returns its new total."""
        total = before
        for violation in found:
            total += 1
            if total > MAX_VIOLATIONS:
                cause = f"It stopped at {MAX_VIOLATIONS:,} violations."
                raise Unavailable(f"{cause} Narrow its pattern or paths.")
            self.violations.append(violation)
        return total

    @contextmanager
    def running(self, rule: str) -> Iterator[None]:
        """One rule that cannot be run does not stop the others."""
        try:
            yield
        except LoopdError as error:
            self.broken[rule] = str(error).strip()

    def finish(self) -> None:
        self.violations.sort(key=lambda each: (each.path, each.line, each.rule))
        self.inconclusive |= self.broken


def scan_change(
    changes: Sequence[Change],
    entries: Entries,
    policy: Policy,
    run: Run,
) -> Scan:
    """What a change does wrong. What was wrong before it is left alone."""
    changes = [replace(change, path=printable(change.path)) for change in changes]
    scan = Scan({})
    read: set[str] = set()
    for name, entry in entries.items():
        if entry.ask:
            continue
        covered = [each for each in changes if applies(name, entry, policy, each.path)]
        if not (entry.run or entry.require_change):
            covered = _skip_unreadable(scan, covered)
        scan.examined[name] = len(covered)
        read.update(change.path for change in covered)
        if covered:
            with scan.running(name):
                scan.add(_in_change(name, entry, covered, changes, policy, run))
    scan.files = len(read)
    scan.finish()
    return scan


def scan_tree(
    git: Git,
    commit: str,
    entries: Entries,
    policy: Policy,
    run: Run,
    cache: Path | None,
) -> Scan:
    """All that is wrong in a commit or tree. The folder `cache` is safe to delete."""
    tree = git("rev-parse", "--verify", f"{commit}^{{tree}}")
    readers = {}
    commands = {}
    for name, entry in entries.items():
        if entry.run:
            commands[name] = entry
        elif entry.scans_trees:
            readers[name] = entry
    scan = _read_tree_once(git, tree, readers, policy, cache)
    if commands:
        paths = dict.fromkeys(printable(path) for path in files.paths(git, tree))
        for name, entry in commands.items():
            _run_on_tree(scan, name, entry, paths, policy, run)
    idle = [name for name, count in scan.examined.items() if not count]
    scan.inconclusive = dict.fromkeys(idle, "It examined no file.")
    scan.finish()
    return scan


def asked_in_vain(scan: Scan, tags: Sequence[str], policy: Policy) -> list[str]:
    """The team's rules, and the chosen tags, that read nothing.

    One built-in rule may well have no file, so those count only as a group.
    """
    groups = {tag: list(catalogue.select(policy, [tag])) for tag in tags}
    if not groups:
        groups["the catalogue"] = list(policy.catalogue)
    for name in scan.examined:
        if catalogue.is_teams(name):
            groups[name] = [name]
    in_vain = []
    for label, names in groups.items():
        if not any(scan.examined.get(name) for name in names):
            in_vain.append(label)
    return in_vain


def _skip_unreadable(scan: Scan, changes: list[Change]) -> list[Change]:
    unreadable = {}
    for change in changes:
        if change.opaque and change.new == "":
            unreadable[change.path] = change.opaque
    scan.skipped |= unreadable
    return [change for change in changes if change.path not in unreadable]


def _in_change(
    name: str,
    entry: Entry,
    covered: list[Change],
    changes: Sequence[Change],
    policy: Policy,
    run: Run,
) -> Iterator[Violation]:
    if not (entry.require_change or entry.forbid_removing):
        covered = [_as_edit(name, entry, policy, change) for change in covered]
    if entry.require_change:
        companions = globs(tuple(entry.require_change))
        written = [change.path for change in changes if change.new is not None]
        if not any(companions.match_file(path) for path in written):
            text = f"no change to {', '.join(entry.require_change)}"
            yield Source(covered[0].path, b"", policy).violation(name, entry, 1, text)
    elif entry.forbid_removing:
        yield from violations.removed(name, entry, covered, policy)
    elif entry.run:
        added = {change.path: set(change.added) for change in covered}
        added.setdefault(_WHOLE_TREE, {1})
        for violation in _run_command(name, entry, added, policy, run):
            if violation.line in added.get(violation.path, ()):
                yield violation
    else:
        for change in covered:
            if change.new is not None:
                source = Source(change.path, plain(change.new), policy)
                yield from violations.introduced(name, entry, change, source)


def _as_edit(name: str, entry: Entry, policy: Policy, change: Change) -> Change:
    """A moved file counts as edited, if the entry judged it alike where it was."""
    origin = change.origin
    if not origin or not applies(name, entry, policy, printable(origin.path)):
        return change
    minds_language = entry.structure or entry.run
    if minds_language and Path(origin.path).suffix != Path(change.path).suffix:
        return change
    return replace(origin, path=change.path)


def _read_tree_once(
    git: Git,
    tree: str,
    entries: Entries,
    policy: Policy,
    cache: Path | None,
) -> Scan:
    if not cache:
        return _read_tree(git, tree, entries, policy)
    file = cache / f"{_cache_key(tree, entries, policy)}.json"
    if known := _recall(file):
        return known
    scan = _read_tree(git, tree, entries, policy)
    if not scan.broken:
        _keep(file, scan)
    return scan


def _read_tree(git: Git, tree: str, entries: Entries, policy: Policy) -> Scan:
    scan = Scan(dict.fromkeys(entries, 0))
    suspects = violations.sieve(entries)
    totals = dict.fromkeys(entries, 0)
    rules_by_path: dict[str, list[str]] = {}

    def rules_for(path: str) -> list[str]:
        shown = printable(path)
        names = [name for name in entries if applies(name, entries[name], policy, shown)]
        rules_by_path[path] = names
        return names

    for file in files.read(git, tree, rules_for):
        names = rules_by_path.pop(file.path)
        source = Source(printable(file.path), plain(file.text), policy)
        if file.opaque:
            scan.skipped[source.path] = file.opaque
            continue
        scan.files += 1
        suspected = suspects(source.data)
        for name in names:
            scan.examined[name] += 1
            if name in suspected and name not in scan.broken:
                with scan.running(name):
                    matches = entries[name].standing(source.path, source.data)
                    found = source.violations(name, entries[name], matches)
                    totals[name] = scan.add(found, before=totals[name])
    return scan


def _run_on_tree(
    scan: Scan,
    name: str,
    entry: Entry,
    paths: Collection[str],
    policy: Policy,
    run: Run,
) -> None:
    def covers(path: str) -> bool:
        return applies(name, entry, policy, path)

    count = sum(1 for path in paths if covers(path))
    scan.examined[name] = count
    scan.files = max(scan.files, count)
    if not count:
        return
    with scan.running(name):
        found = _run_command(name, entry, paths, policy, run)
        scan.add(each for each in found if each.path == _WHOLE_TREE or covers(each.path))


def _run_command(
    name: str,
    entry: Entry,
    paths: Collection[str],
    policy: Policy,
    run: Run,
) -> list[Violation]:
    result = run(entry.run or "")
    if result.outcome != "done":
        cause = f"The command did not finish ({result.outcome})."
        raise Unavailable(f"{cause} {result.detail}")
    output = catalogue.mask_secrets(scrub(f"{result.stdout}\n{result.stderr}"), policy)
    said = "" if SECRETS in entry.tags else one_line(output.strip()[-500:], 500)
    if result.exit_code == 0:
        return []
    if result.exit_code != 1:
        raise Unavailable(f"The command exited {result.exit_code}, not 0 or 1. {said}")
    if result.truncated:
        cause = "The command printed more than loopd keeps."
        raise Unavailable(f"{cause} Make it report less.")
    # Only standard output is parsed: a crash names files and lines on standard error.
    if located := violations.reported(name, entry, result.stdout, paths, policy):
        return located
    return [Violation(name, _WHOLE_TREE, 1, entry.message, said, f"{name}:.:failed")]


def _cache_key(tree: str, entries: Entries, policy: Policy) -> str:
    rules = {name: entry.model_dump_json() for name, entry in entries.items()}
    live = [exception.live for exception in policy.exceptions]
    return digest(repr((CACHE_FORMAT, tree, rules, policy.hash, live)))


def _recall(file: Path) -> Scan | None:
    try:
        fields = json.loads(file.read_bytes())
        fields["violations"] = [Violation(*each) for each in fields["violations"]]
        return Scan(**fields)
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
