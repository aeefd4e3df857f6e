"""The log is the audit log as it is written, and warnings: JSON for collectors, a line each for people."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from loopd.text import both_ends, scrub


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"at": at, "level": record.levelname.lower(), "message": scrub(super().format(record))}
        if entry := getattr(record, "entry", None):
            line |= {key: entry[key] for key in ("loop", "run", "actor") if entry[key]}
            data = line["data"] = json.loads(entry["data"])
            if entry["event"] in ("tick.failed", "run.failed") or data.get("waits_for") == "trouble":
                line["level"] = "warning"
        return json.dumps(
            line | {key: value for key in ("loop", "run") if (value := getattr(record, key, ""))}
        )


class Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = getattr(record, "entry", None)
        text = narrate(entry) if entry else scrub(super().format(record))
        return f"{self.formatTime(record, '%H:%M:%S')}  {text}"


def narrate(entry: dict[str, Any]) -> str:
    """One line on an audit entry, or nothing if people need not hear of it."""
    data = json.loads(entry["data"])
    said = _said(entry["event"], entry["actor"], data)
    return said and both_ends(" ".join(filter(None, [entry["loop"], entry["run"], said])), 400)


def _said(event: str, actor: str, data: dict[str, Any]) -> str:
    kind, _, what = event.partition(".")
    match event:
        case "config.changed":
            return " ".join(["read the folder.", *("{}:{}: {}".format(*each) for each in data["problems"])])
        case "proposal.classified":
            found = ", ".join(dict.fromkeys(hit["domain"] for hit in data["hits"]))
            return f"classifier: {data['failure'] or found or 'nothing sensitive'}"
        case "config.loosened":
            return " ".join(["loosened:", *data["changes"]])
        case "vote.lapsed":
            return f"a vote lapsed: {data['person']} {data['why']}"
        case "run.queued" if "finding" in data:
            return f"started: {data.get('title') or data['finding']}"
        case "proposal.verified":
            return f"objection: {data['objections'][0]}" if data["objections"] else "verified"
        case "approval.requested":
            return _how_to_answer(data["reason"], data["approval"])
        case "vote.cast":
            return f"{actor} chose {data['choice']}"
        case "run.queued" | "run.running" | "tick.queued" | "tick.asked" | "proposal.made" | "apply.begun":
            return ""
    if kind == "findings":
        return f"{what}: {_which_findings(what, data)}"
    note = data.get("detail") or data.get("result") or ""
    if event == "tick.done" and not note:
        return ""
    return f"{what if kind == 'run' else f'{kind} {what}'}{f': {note}' if note else ''}"


def _which_findings(what: str, data: dict[str, Any]) -> str:
    if what == "renamed":
        return f"{data['key']} to {data['to']}"
    return "; ".join(each["title"] or each["key"] for each in data["findings"][:20])


def _worth_telling(record: logging.LogRecord) -> bool:
    entry = getattr(record, "entry", None)
    return not entry or bool(narrate(entry))


def start(*, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Json() if as_json else Plain())
    if not as_json:
        handler.addFilter(_worth_telling)
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("loopd").setLevel(logging.INFO)


def _how_to_answer(reason: str, approval: str) -> str:
    if reason == "question":
        return f"has a question: loopd revise {approval} --reason TEXT"
    return f"needs a person ({reason}): loopd show {approval}"
