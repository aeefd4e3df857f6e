"""What audit entries say, arranged for an auditor. It is worked out from them alone, so it can be checked."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from loopd.store.chain import Entry


def summarise(entries: Iterable[Entry]) -> dict[str, Any]:
    runs: dict[str, dict[str, Any]] = {}
    ticks = []
    for entry in (each for each in entries if each.get("event")):
        data, (kind, _, what) = json.loads(entry["data"]), entry["event"].partition(".")
        if kind == "tick" and what not in ("queued", "asked"):
            ticks.append({"loop": entry["loop"], "state": what, "at": entry["at"], "evidence": [], **data})
        elif entry["run"]:
            blank = {"run": entry["run"], "loop": entry["loop"], "started": entry["at"], "approvals": []}
            _add(runs.setdefault(entry["run"], blank), entry, data)
    return {"runs": list(runs.values()), "ticks": ticks, "controls": _by_control(ticks)}


def _add(run: dict[str, Any], entry: Entry, data: dict[str, Any]) -> None:
    kind, _, what = entry["event"].partition(".")
    approval: dict[str, Any] = next(
        (each for each in run["approvals"] if each["approval"] == data.get("approval")), {"votes": []}
    )
    if kind == "run" and what != "retried":
        run |= {"state": what, **_some(data, "finding", "repo", "policy", "result", "asked_by")}
    elif kind in ("proposal", "apply"):
        run |= _some(
            data, "base", "commit", "digest", "diff", "domains", "checks", "verdicts", "policy", "policies"
        )
    elif entry["event"] == "approval.requested":
        run["approvals"].append(
            {**data, "diff": run.get("diff"), "at": entry["at"], "state": "pending", "votes": []}
        )
    elif kind == "approval":
        approval |= {"state": what, **_some(data, "quorums")}
    elif entry["event"] == "vote.lapsed":
        for vote in approval["votes"]:
            if vote["person"] == data["person"]:
                vote.setdefault("lapsed", data["why"])
    elif entry["event"] == "vote.cast":
        approval["votes"].append(
            {"person": entry["actor"], "at": entry["at"], **_some(data, "choice", "reason", "slack", "login")}
        )


def _some(data: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: data[key] for key in keys if key in data}


def _by_control(ticks: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    controls = defaultdict(list)
    for tick in ticks:
        for seen in tick["evidence"]:
            for rule, found in seen.get("rules", {}).items():
                result = next((key for key in ("violations", "inconclusive") if found[key]), "clean")
                where = _some(tick, "loop", "due") | _some(seen, "repo", "commit", "policy")
                row = {
                    **where,
                    "rule": rule,
                    "result": result,
                    **_some(found, "files", "violations", "dismissed", "unrotated"),
                }
                for control in found["controls"]:
                    controls[control].append(row)
    return dict(sorted(controls.items()))
