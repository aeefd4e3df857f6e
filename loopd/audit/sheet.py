"""An export as CSV: a row for each entry, with what an auditor filters by in columns of its own."""

import csv
import json
import re
from collections.abc import Iterable
from typing import Any, TextIO

from loopd.errors import Refused
from loopd.store.chain import Entry

_READABLE = ("choice", "reason", "approval", "domains", "commit", "digest", "policy", "result", "controls")
_PROOF = ("data", "body", "prev", "hash", "export")
_COLUMNS = ("seq", "at", "actor", "event", "loop", "run", *_READABLE, *_PROOF)
_HEADER = ("format", "scope", "first", "head")


def write(document: dict[str, Any], stream: TextIO) -> None:
    writer = csv.DictWriter(stream, _COLUMNS)
    writer.writeheader()
    header = {"export": json.dumps({key: document[key] for key in _HEADER})}
    for index, entry in enumerate(document["entries"]):
        row = {**entry, **_readable(entry), **(header if index == 0 else {})}
        writer.writerow({key: _as_text(str(value)) for key, value in row.items()})


def read(lines: Iterable[str]) -> dict[str, Any]:
    csv.field_size_limit(2**30)
    rows = [{key: value.removeprefix("'") for key, value in row.items()} for row in csv.DictReader(lines)]
    entries = [{**row, "seq": int(row["seq"])} for row in rows]
    for row in entries:
        if any(row[key] != value for key, value in _readable(row).items()):
            raise Refused(f"Entry {row['seq']} has been edited: its columns are not what its data says.")
    if not rows[0]["export"]:
        raise Refused("The first row has been removed or moved.")
    return {**json.loads(rows[0]["export"]), "entries": entries}


def _readable(entry: Entry) -> dict[str, str]:
    data = json.loads(entry["data"]) if entry.get("event") else {}
    if evidence := data.get("evidence"):
        data |= {
            key: list(dict.fromkeys(each.get(key, "") for each in evidence))
            for key in ("commit", "policy", "result")
        }
        rules = [rule for each in evidence for rule in each.get("rules", {}).values()]
        data["controls"] = sorted({control for rule in rules for control in rule["controls"]})
    values = {key: data.get(key) or "" for key in _READABLE}
    return {key: "; ".join(value) if isinstance(value, list) else str(value) for key, value in values.items()}


def _as_text(cell: str) -> str:
    """A leading ' keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if re.match(r"\s*[=+\-@']|\s", cell) else cell
