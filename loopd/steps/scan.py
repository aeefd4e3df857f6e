"""Running the catalogue's mechanical entries on a change or on a whole tree."""

import json
import time
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from loopd.change import NOT_COMPARED, Change
from loopd.config.entry import Entry
from loopd.config.pattern import globs, plain
from loopd.config.policy import Policy
from loopd.config.severity import UNRATED
from loopd.errors import LoopdError, Unavailable
from loopd.git import files
from loopd.git.command import Git
from loopd.policy.catalogue import entries as catalogue
from loopd.policy.catalogue import matching, reports, violations
from loopd.policy.catalogue.entries import Entries, Violation, applies, printable
from loopd.policy.catalogue.reports import WHOLE_TREE, Complaint, Report
from loopd.policy.catalogue.violations import Source
from loopd.text import digest, one_line, scrub

if TYPE_CHECKING:
    from loopd.steps.task import Result

MAX_VIOLATIONS = 10_000
MAX_REPORT = 32 * 1024 * 1024
"""The bytes that a command may print."""
MAX_REPORT_LINES = 1_000_000
CACHE_SECONDS = 8 * 86400
CACHE_FORMAT = 2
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
    all_paths: Callable[[], list[str]] = list,
    salt: str = "",
) -> Scan:
    """What a change does wrong. What was wrong before it is left alone.

    `all_paths` lists the files after the change, so that a command's word on an unchanged one is understood.
    """
    changes = [replace(change, path=printable(change.path)) for change in changes]
    scan = Scan({})
    read: set[str] = set()
    for name, entry in entries.items():
        if entry.ask:
            continue
        covered = [each for each in changes if applies(name, entry, policy, each.path)]
        if not (entry.run or entry.require_change):
            covered = _skip_unreadable(scan, entry, covered)
        scan.examined[name] = len(covered)
        read.update(change.path for change in covered)
        if not covered:
            continue
        with scan.running(name):
            if entry.run:
                paths = {*map(printable, all_paths()), *(each.path for each in changes)}
                _take_for_change(scan, name, entry, covered, policy, _report(entry, paths, policy, run))
            else:
                scan.add(_in_change(name, entry, covered, changes, policy, salt))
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
    salt: str = "",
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
    scan = _read_tree_once(git, tree, readers, policy, cache, salt)
    if commands:
        paths = dict.fromkeys(printable(path) for path in files.paths(git, tree))
        for name, entry in commands.items():
            covered = {path for path in paths if applies(name, entry, policy, path)}
            scan.examined[name] = len(covered)
            scan.files = max(scan.files, len(covered))
            if covered:
                with scan.running(name):
                    report = _report(entry, paths, policy, run)
                    _take_for_tree(
                        scan, name, entry, report, _sources(git, tree, report, policy, salt), policy
                    )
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


def _skip_unreadable(scan: Scan, entry: Entry, changes: list[Change]) -> list[Change]:
    unreadable = {}
    for change in changes:
        lacks_old_text = entry.forbid_removing and change.opaque == NOT_COMPARED
        if change.opaque and (change.new == "" or lacks_old_text):
            unreadable[change.path] = change.opaque
    scan.skipped |= unreadable
    return [change for change in changes if change.path not in unreadable]


def _in_change(
    name: str,
    entry: Entry,
    covered: list[Change],
    changes: Sequence[Change],
    policy: Policy,
    salt: str,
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
    else:
        for change in covered:
            if change.new is not None:
                source = Source(change.path, plain(change.new), policy, salt)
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
    salt: str,
) -> Scan:
    if not cache:
        return _read_tree(git, tree, entries, policy, salt)
    file = cache / f"{_cache_key(tree, entries, policy, salt)}.json"
    if known := _recall(file):
        return known
    scan = _read_tree(git, tree, entries, policy, salt)
    if not scan.broken:
        _keep(file, scan)
    return scan


def _read_tree(git: Git, tree: str, entries: Entries, policy: Policy, salt: str) -> Scan:
    scan = Scan(dict.fromkeys(entries, 0))
    suspects = matching.sieve(entries)
    totals = dict.fromkeys(entries, 0)
    rules_by_path: dict[str, list[str]] = {}

    def rules_for(path: str) -> list[str]:
        shown = printable(path)
        names = [name for name in entries if applies(name, entries[name], policy, shown)]
        rules_by_path[path] = names
        return names

    for file in files.read(git, tree, rules_for):
        names = rules_by_path.pop(file.path)
        source = Source(printable(file.path), plain(file.text), policy, salt)
        if file.opaque:
            scan.skipped[source.path] = file.opaque
            continue
        scan.files += 1
        suspected = suspects(source.data)
        for name in names:
            scan.examined[name] += 1
            if name in suspected and name not in scan.broken:
                with scan.running(name):
                    matches = matching.standing(entries[name], source.path, source.data)
                    found = source.violations(name, entries[name], matches)
                    totals[name] = scan.add(found, before=totals[name])
    return scan


def _report(entry: Entry, paths: Collection[str], policy: Policy, run: Run) -> Report:
    result = run(entry.run or "")
    if result.outcome != "done":
        cause = f"The command did not finish ({result.outcome})."
        raise Unavailable(f"{cause} {result.detail}")
    if result.truncated or result.stdout.count("\n") > MAX_REPORT_LINES:
        raise Unavailable("The command printed more than loopd keeps. Make it report less.")
    report = reports.read(result.stdout, result.exit_code, paths)
    report.complaints = _masked(report.complaints, policy)
    if report.fault:
        last_words = _last_words(entry, result.stderr.strip() or result.stdout, policy)
        report.fault = f"{_last_words(entry, report.fault, policy) or report.fault} {last_words}"
    elif result.exit_code and not report.complaints:
        report.last_words = _last_words(entry, f"{result.stdout}\n{result.stderr}", policy)
    return report


def _masked(complaints: list[Complaint], policy: Policy) -> list[Complaint]:
    """All at once, since masking each by itself takes far longer. Masking keeps lines as they are."""
    if not complaints:
        return []
    texts = "\n".join(" ".join(each.text.split()) for each in complaints)
    masked = catalogue.mask_secrets(scrub(texts), policy).split("\n")
    return [each._replace(text=text) for each, text in zip(complaints, masked, strict=True)]


def _last_words(entry: Entry, output: str, policy: Policy) -> str:
    if entry.is_secret:
        return ""
    return one_line(catalogue.mask_secrets(scrub(output), policy).strip()[-500:], 500)


def _sources(git: Git, tree: str, report: Report, policy: Policy, salt: str) -> Iterator[Source]:
    """The files that a command complains of."""
    named = {each.path for each in report.complaints}
    if not named:
        return
    for file in files.read(git, tree, lambda path: printable(path) in named):
        named.discard(printable(file.path))
        yield Source(printable(file.path), plain(file.text), policy, salt)
    for path in named:
        yield Source(path, b"", policy, salt)


def _take_for_tree(
    scan: Scan, name: str, entry: Entry, report: Report, sources: Iterable[Source], policy: Policy
) -> None:
    total = 0
    for source in sources:
        if source.path == WHOLE_TREE or applies(name, entry, policy, source.path):
            found = [source.reported(name, entry, each) for each in report.by_path[source.path]]
            total = scan.add(found, before=total)
    _close_report(scan, name, entry, report, lambda path: applies(name, entry, policy, path))


def _take_for_change(
    scan: Scan, name: str, entry: Entry, covered: list[Change], policy: Policy, report: Report
) -> None:
    total = 0
    for change in [*covered, Change(WHOLE_TREE)]:
        source = Source(change.path, b"", policy)
        for complaint in report.by_path[change.path]:
            violation = source.reported(name, entry, complaint)
            if _touches(change, complaint):
                total = scan.add([violation], before=total)
    changed = {each.path for each in covered}
    _close_report(scan, name, entry, report, changed.__contains__)


def _touches(change: Change, complaint: Complaint) -> bool:
    if not complaint.first:
        return True
    at = bisect_left(change.added, complaint.first)
    return at < len(change.added) and change.added[at] <= complaint.last


def _close_report(scan: Scan, name: str, entry: Entry, report: Report, covers: Callable[[str], bool]) -> None:
    """Take in what a report says beside its complaints."""
    if report.last_words is not None:
        severity = entry.severity or UNRATED
        scan.add(
            [Violation(name, WHOLE_TREE, 1, entry.message, report.last_words, failed_key(name), severity)]
        )
    for path in filter(covers, report.unread):
        scan.skipped[path] = f"unreadable to {name}"
    if report.fault:
        raise Unavailable(report.fault)


def failed_key(name: str) -> str:
    """Of the one violation of a command that objects without naming a file."""
    return f"{name}:{WHOLE_TREE}:failed"


def _cache_key(tree: str, entries: Entries, policy: Policy, salt: str) -> str:
    rules = {name: entry.model_dump_json() for name, entry in entries.items()}
    live = [exception.live for exception in policy.exceptions]
    return digest(repr((CACHE_FORMAT, tree, rules, policy.hash, live, salt)))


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
