"""A scan as SARIF 2.1.0, which code-scanning services read."""

from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from loopd.config.entry import Entry
from loopd.config.severity import Severity
from loopd.policy.catalogue.entries import Entries, Violation
from loopd.policy.catalogue.reports import WHOLE_TREE
from loopd.results import Hit
from loopd.steps.scan import Scan

_LEVELS: dict[Severity, str] = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}


def sarif(scan: Scan, entries: Entries, hits: list[Hit], *, domains_fail: bool) -> dict[str, Any]:
    rules = [_rule(name, entries[name]) for name in scan.examined]
    rules += map(_domain_rule, sorted({hit.domain for hit in hits}))
    results = [_result(violation) for violation in scan.violations]
    results += [_domain_result(hit, "error" if domains_fail else "note") for hit in hits]
    notes = [
        *(_note(name in scan.broken, f"{name}: {why}") for name, why in scan.inconclusive.items()),
        *(_note(False, f"{path} was not read: {why}.") for path, why in scan.skipped.items()),
    ]
    run = {
        "tool": {"driver": {"name": "loopd", "version": version("loopd-daemon"), "rules": rules}},
        "invocations": [{"executionSuccessful": not scan.broken, "toolExecutionNotifications": notes}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _rule(name: str, entry: Entry) -> dict[str, Any]:
    tags = list(dict.fromkeys([*entry.tags, *entry.control]))
    return {"id": name, "shortDescription": {"text": entry.message}, "properties": {"tags": tags}}


def _note(failed: bool, text: str) -> dict[str, Any]:
    return {"level": "error" if failed else "note", "message": _message(text)}


def _message(text: str) -> dict[str, str]:
    """SARIF reads [text](target) as a link."""
    return {"text": text.replace("[", "\\[").replace("]", "\\]")}


def _result(violation: Violation) -> dict[str, Any]:
    place = {
        "artifactLocation": {"uri": quote(violation.path)},
        "region": {"startLine": violation.line, "snippet": {"text": violation.excerpt}},
    }
    text = violation.message
    if violation.commit:
        text += f" Commit {violation.commit[:10]} added it, and history still holds it."
    return {
        "ruleId": violation.rule,
        "level": _LEVELS[violation.severity],
        "message": _message(text),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"loopdKey/v1": violation.key},
        "properties": {"severity": violation.severity},
    }


def _domain_rule(domain: str) -> dict[str, Any]:
    text = f"The change touches the sensitive domain {domain}."
    return {"id": f"domain/{domain}", "shortDescription": {"text": text}, "properties": {"tags": ["domain"]}}


def _domain_result(hit: Hit, level: str) -> dict[str, Any]:
    text = f"Sensitive domain {hit.domain}: {hit.reason}"
    place: dict[str, Any] = {"artifactLocation": {"uri": quote(hit.path or WHOLE_TREE)}}
    if hit.line and hit.removed:
        text += f" (removed from line {hit.line})"
    elif hit.line:
        place["region"] = {"startLine": hit.line}
    return {
        "ruleId": f"domain/{hit.domain}",
        "level": level,
        "message": _message(text),
        "locations": [{"physicalLocation": place}],
    }
