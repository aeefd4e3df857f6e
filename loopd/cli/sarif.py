"""A scan as SARIF 2.1.0, which code-scanning services read."""

from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from loopd.config.entry import Entry
from loopd.policy.catalogue.entries import Entries, Violation
from loopd.steps.scan import Scan


def sarif(scan: Scan, entries: Entries) -> dict[str, Any]:
    rules = [_rule(name, entries[name]) for name in scan.examined]
    notes = [
        *(_note(name in scan.broken, f"{name}: {why}") for name, why in scan.inconclusive.items()),
        *(_note(False, f"{path} was not read: {why}.") for path, why in scan.skipped.items()),
    ]
    run = {
        "tool": {"driver": {"name": "loopd", "version": version("loopd-daemon"), "rules": rules}},
        "invocations": [{"executionSuccessful": not scan.broken, "toolExecutionNotifications": notes}],
        "results": [_result(violation) for violation in scan.violations],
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
    return {
        "ruleId": violation.rule,
        "level": "error",
        "message": _message(violation.message),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"loopdKey/v1": violation.key},
    }
