"""Cutting evidence out of the audit log, and checking it again far from the database."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import select as select_rows
from sqlmodel import Session, col, func, select

from loopd.audit.summary import summarise
from loopd.errors import LoopdError, Refused
from loopd.store import audit, chain
from loopd.store.chain import Entry
from loopd.store.tables import AuditEntry, Content, Snapshot
from loopd.text import digest

FORMAT = "loopd-audit-1"


@dataclass(frozen=True)
class Scope:
    since: str = ""
    until: str = ""
    """ISO times in UTC, which sort as text. `until` is left out."""
    loop: str = ""
    run: str = ""

    def holds(self, entry: Entry) -> bool:
        in_time = self.since <= entry["at"] and (not self.until or entry["at"] < self.until)
        return in_time and self.loop in ("", entry["loop"]) and self.run in ("", entry["run"])


def entries(session: Session, *where: Any) -> Iterator[Entry]:
    query = (
        select_rows(AuditEntry).where(*where).order_by(col(AuditEntry.seq)).execution_options(yield_per=2000)
    )
    return (row._asdict() for row in session.connection().execute(query))


def verify_log(session: Session, heads: Sequence[tuple[int, str]]) -> tuple[int, str]:
    head = audit.head(session)
    return chain.verify(entries(session), (0, ""), [head, *heads])


def export(session: Session, scope: Scope) -> dict[str, Any]:
    """The entries in scope, and the rest of each of their runs. Of those between, only the links."""
    wanted = [col(AuditEntry.at) >= scope.since] + [col(AuditEntry.at) < scope.until] * bool(scope.until)
    wanted += [col(AuditEntry.loop) == scope.loop] * bool(scope.loop)
    wanted += [col(AuditEntry.run) == scope.run] * bool(scope.run)
    touched = select(AuditEntry.run).where(*wanted, AuditEntry.run != "").distinct()
    ends = select(func.min(AuditEntry.seq), func.max(AuditEntry.seq))
    spans = [session.exec(ends.where(*where)).one() for where in (wanted, [col(AuditEntry.run).in_(touched)])]
    if not (numbers := [seq for span in spans for seq in span if seq]):
        raise Refused("The audit log has nothing for that period, loop or run.")
    # On to a head that was posted to Slack, against which the export can be checked.
    posted = select(func.min(AuditEntry.seq)).where(
        AuditEntry.event == "audit.posted", AuditEntry.seq > max(numbers)
    )
    last, runs = session.exec(posted).one() or audit.head(session)[0], set(session.exec(touched))
    rows = [
        dict(each) if scope.holds(each) or each["run"] in runs else _withheld(each)
        for each in entries(session, col(AuditEntry.seq).between(min(numbers), last))
    ]
    head = {"scope": asdict(scope), "first": rows[0]["seq"], "head": [rows[-1]["seq"], rows[-1]["hash"]]}
    return {"format": FORMAT, **head, **summarise(rows), "texts": _texts(session, rows), "entries": rows}


def _withheld(entry: Entry) -> dict[str, Any]:
    return {**{key: entry[key] for key in (*chain.LINK, "hash")}, "body": chain.body_hash(entry)}


def _texts(session: Session, rows: list[dict[str, Any]]) -> dict[str, str]:
    """The diffs, policies, loops and settings that the entries name, by SHA-256."""
    texts, snapshots = {}, set()
    for row in (each for each in rows if each.get("event")):
        data = json.loads(row["data"])
        snapshots |= {
            data.get("policy"),
            data.get("loop_hash"),
            data.get("settings"),
            *data.get("policies", ()),
        }
        snapshots |= {each.get("policy") for each in data.get("evidence", ())}
        if row["event"] == "proposal.made":
            texts[data["diff"]] = session.exec(
                select(Content.diff).where(Content.proposal_id == data["proposal"])
            ).one()
    return texts | {key: each.text for key in snapshots if key and (each := session.get(Snapshot, key))}


def verify_export(document: dict[str, Any], heads: Sequence[tuple[int, str]]) -> tuple[int, str]:
    if document.get("format") != FORMAT:
        raise LoopdError("This is not a file that `loopd audit export` wrote.")
    rows, scope, first = document["entries"], Scope(**document["scope"]), document["first"]
    end = chain.verify(
        rows, (first - 1, rows[0]["prev"] if first > 1 else ""), [tuple(document["head"]), *heads]
    )
    shown = {each["run"] for each in rows if each.get("event")} - {""}
    for row in rows:
        if not row.get("event") and (scope.holds(row) or row["run"] in shown):
            raise Refused(f"Entry {row['seq']} belongs in this export, and its content has been withheld.")
    for name, worked_out in summarise(rows).items():
        if document.get(name, worked_out) != worked_out:
            raise Refused(f"`{name}` has been edited: it is not what the entries say.")
    for key, text in document.get("texts", {}).items():
        if digest(text) != key:
            raise Refused(f"The text {key[:12]} has been edited: it does not match its hash.")
    return end
