"""`detect.catalogue`: a scan of the whole repository and, for secrets, of its new commits."""

import secrets
from collections import Counter
from functools import partial
from typing import NamedTuple

from loopd.config.policy import Policy
from loopd.engine.detect.detection import Detection, Found
from loopd.engine.state.findings import FIXED, Settlement
from loopd.engine.step_runner import StepRunner
from loopd.git import history
from loopd.git.remote import Remote
from loopd.policy.catalogue.entries import Entries, Violation, is_teams, select
from loopd.policy.catalogue.reports import WHOLE_TREE
from loopd.steps.scan import Scan, asked_in_vain, failed_key, scan_tree
from loopd.steps.scan_history import scan_history, secret_entries
from loopd.store import facts
from loopd.text import REDACTED, digest, inert

MAX_NAMED = 20
"""Of the files that could not be read. Each tick's evidence is kept for good."""


class Progress(NamedTuple):
    """What one tick leaves for the next."""

    salt: str
    """It keeps a finding's key from telling anything of the secret."""
    commit: str = ""
    """History has been read up to here,"""
    rules: str = ""
    """under these entries and exceptions."""


def detect(runner: StepRunner) -> Detection:
    assert runner.loop.detect and runner.remote
    policy = runner.policy
    git = runner.remote.git
    commit = runner.space.base
    tags = runner.loop.detect.catalogue or []
    entries = select(policy, tags)
    fact = f"scanned:{runner.loop_name}:{runner.repo}"
    with runner.engine.db.read() as session:
        progress = Progress(*facts.get(session, fact, [secrets.token_hex()]))

    cache = runner.engine.state / "scans"
    scan = scan_tree(git, commit, entries, policy, runner.catalogue_runner(commit), cache, progress.salt)
    rules = _history_rules(entries, policy)
    commits = _unread_commits(runner.remote, commit, progress, rules) if secret_entries(entries) else []
    past = scan_history(git, commits, entries, policy, progress.salt, runner.claim.check)
    scan.broken |= past.broken
    scan.finish()
    if not past.broken:
        progress = Progress(progress.salt, commit, rules)

    found = _findings(scan, past, entries)
    evidence = _evidence(scan, found, entries, policy)
    if secret_entries(entries):
        evidence["history"] = {"commits": len(commits), "skipped": Counter(past.skipped.values())}
    return Detection(
        found,
        unknown_prefixes=_unknown_prefixes(scan, entries),
        inconclusive=_why_inconclusive(scan, tags, policy),
        evidence=evidence,
        is_secret=partial(_is_secret, entries),
        why_missing=partial(_why_missing, entries, policy),
        remember={fact: list(progress)},
    )


def _history_rules(entries: Entries, policy: Policy) -> str:
    """When this changes, commits that were read may hold more than was found."""
    reading = secret_entries(entries)
    sought = {name: (each.forbid, each.unless, each.tolerate, each.paths) for name, each in reading.items()}
    excepted = [(each.rule, each.paths) for each in policy.exceptions if each.live and each.rule in reading]
    return digest(repr((sought, excepted)))


def _unread_commits(remote: Remote, tip: str, progress: Progress, rules: str) -> list[str]:
    """All of them, if the last one that was read is of no use. A rewritten branch may have lost it."""
    can_go_on = progress.rules == rules and remote.has(progress.commit)
    return history.commits(remote.git, tip, progress.commit if can_go_on else None)


def _findings(scan: Scan, past: Scan, entries: Entries) -> list[Found]:
    added_in = {each.seal: each.commit for each in past.violations}
    found: dict[str, Found] = {}
    for each in scan.violations:
        one = _found(each._replace(commit=added_in.get(each.seal, "")), entries, is_gone=False)
        found.setdefault(one.key, one)
    for each in past.violations:
        one = _found(each, entries, is_gone=True)
        found.setdefault(one.key, one)
    return list(found.values())


def _found(violation: Violation, entries: Entries, *, is_gone: bool) -> Found:
    key = violation.key
    if violation.seal:
        key = f"{violation.rule}:{violation.path}:{violation.seal}"
    words = violation.message
    if entries[violation.rule].run and violation.excerpt not in ("", REDACTED):
        words = violation.excerpt
    place = "" if violation.path == WHOLE_TREE else f"{violation.path}:{violation.line}: "
    return Found(
        key,
        f"{place}{words}",
        data=violation.fields(),
        severity=violation.severity,
        rule=violation.rule,
        scanner_rule=violation.scanner_rule,
        is_gone=is_gone,
        former_key="" if is_gone else violation.key,
    )


def _is_secret(entries: Entries, key: str) -> bool:
    rule = key.partition(":")[0]
    return rule in entries and entries[rule].is_secret and key != failed_key(rule)


def _why_missing(entries: Entries, policy: Policy, key: str) -> Settlement:
    rule, _, rest = key.partition(":")
    path = rest.rpartition(":")[0]
    if rule not in entries or not entries[rule].scans_trees:
        return Settlement("dropped", reason="The loop no longer has its rule.")
    if exception := policy.exception_for(rule, path):
        return Settlement("excepted", exception.owner, exception.reason, exception.expires)
    if path != WHOLE_TREE and not entries[rule].covers(path):
        return Settlement("dropped", reason="Its rule no longer covers the file.")
    return FIXED


def _rules_tried(scan: Scan) -> list[str]:
    return sorted({*scan.examined, *scan.inconclusive})


def _unknown_prefixes(scan: Scan, entries: Entries) -> tuple[str, ...]:
    prefixes = [f"{name}:" for name in scan.broken]
    # A command that objects without naming a file may have crashed.
    prefixes += [f"{each.rule}:" for each in scan.violations if each.key == failed_key(each.rule)]
    # A file that grew too large, or gained a NUL, may still hold what was found in it.
    for name in _rules_tried(scan):
        prefixes += [f"{name}:{path}:" for path in scan.skipped if entries[name].covers(path)]
    return tuple(prefixes)


def _why_inconclusive(scan: Scan, tags: list[str], policy: Policy) -> str:
    causes = [f"{name}: {cause}" for name, cause in scan.broken.items()]
    for name in asked_in_vain(scan, tags, policy):
        if name not in scan.broken:
            causes.append(f"{name} examined no file.")
    return "\n".join(causes)


def _evidence(scan: Scan, found: list[Found], entries: Entries, policy: Policy) -> dict[str, object]:
    violations = Counter(each.rule for each in found)
    rules = {}
    for name in _rules_tried(scan):
        rules[name] = {
            "files": scan.examined.get(name, 0),
            "violations": violations[name],
            "inconclusive": scan.inconclusive.get(name, ""),
            "idle": not (scan.examined.get(name) or name in scan.broken or is_teams(name)),
            "controls": entries[name].control,
        }
    exceptions = [each for each in policy.exceptions if each.live and each.rule in rules]
    return {
        "files": scan.files,
        "skipped": Counter(scan.skipped.values()),
        "unread": {inert(path): scan.skipped[path] for path in sorted(scan.skipped)[:MAX_NAMED]},
        "rules": rules,
        "exceptions": [each.model_dump(mode="json") for each in exceptions],
    }
