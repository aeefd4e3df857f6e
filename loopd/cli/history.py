"""runs and findings."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from loopd.cli.output import ago, json_option, print_json, say, table
from loopd.engine.context import Engine
from loopd.engine.queries import history, next_steps
from loopd.engine.queries.next_steps import NextStep
from loopd.store.tables import Finding, Run
from loopd.store.words import ENDED, LIVE
from loopd.text import one_line

_RUN_FIELDS = (
    *("id", "loop", "finding", "title", "state", "stage", "attempts", "domains"),
    *(
        "detail",
        "waits_for",
        "dollars",
        "result",
        "pull_request",
        "repo",
        "branch",
        "base",
        "created",
        "ended",
    ),
)
_FINDING_FIELDS = (
    *("id", "loop", "key", "state", "title", "repo", "revision"),
    *("opened", "closed", "quiet", "last_run", "data"),
)

limit_option = click.option(
    "--limit", type=click.IntRange(0, 10**9), help="How many; 0 for all. Default: 50, or 1,000 as JSON."
)


def run_json(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _RUN_FIELDS}


def _state(run: Run) -> str:
    return f"{run.state} ({run.pull_request})" if run.pull_request else run.state


def print_runs(runs: Sequence[Run], empty: str) -> None:
    rows = [
        (run.id, run.loop, run.title, _state(run), run.attempts, ", ".join(run.domains), ago(run.created))
        for run in runs
    ]
    table(["id", "loop", "finding", "state", "attempts", "domains", "started"], rows, empty)


def _finding_json(finding: Finding, step: NextStep | None) -> dict[str, Any]:
    fields = {name: getattr(finding, name) for name in _FINDING_FIELDS}
    if step is None:
        return fields | {"next": None, "next_kind": None}
    return fields | {"next": step.sentence, "next_kind": step.kind}


def _print_findings(found: list[Finding], steps: dict[int, NextStep]) -> None:
    rows = []
    for each in found:
        kind = steps[each.id].kind if each.id in steps else ""
        rows.append(
            (each.loop, each.title, each.state, kind, ago(each.opened), each.last_run or "", each.repo)
        )
    table(["loop", "finding", "state", "next", "opened", "last run", "repo"], rows, "No findings.")
    # Findings that wait for the same thing share a sentence.
    titles: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in found:
        if each.id in steps:
            titles[each.loop, steps[each.id].sentence].append(each.title)
    if titles:
        say()
    for (loop, sentence), (first, *others) in titles.items():
        more = f" and {len(others):,} more" if others else ""
        say(f"{loop}: {one_line(first, 60)}{more}", bold=True)
        say(f"  {sentence}")


def _limit(given: int | None, as_json: bool) -> int | None:
    return (1000 if as_json else 50) if given is None else given or None


def _mention_rest(count: int, limit: int | None) -> None:
    if count == limit:
        say(f"These are the latest {limit:,}. `--limit 0` lists all.", err=True, dim=True)


@click.command("runs")
@click.argument("loop", required=False)
@click.option("--state", type=click.Choice([*LIVE, *ENDED]))
@limit_option
@json_option
@click.pass_obj
def runs_command(root: Path, loop: str | None, state: str | None, limit: int | None, as_json: bool) -> None:
    """List runs, newest first."""
    limit = _limit(limit, as_json)
    with Engine(root).db.read() as session:
        history.require_loop(session, loop)
        runs = history.recent_runs(session, loop, state, limit)
    if as_json:
        print_json([run_json(run) for run in runs])
    else:
        print_runs(runs, "No runs.")
    _mention_rest(len(runs), limit)


@click.command("findings")
@click.argument("loop", required=False)
@click.option("--state", type=click.Choice(["open", "closed"]))
@limit_option
@json_option
@click.pass_obj
def findings_command(
    root: Path, loop: str | None, state: str | None, limit: int | None, as_json: bool
) -> None:
    """List every open finding with its next step, and the latest closed ones."""
    limit = _limit(limit, as_json)
    engine = Engine(root)
    with engine.db.read() as session:
        history.require_loop(session, loop)
        opened = history.recent_findings(session, loop, "open", None) if state != "closed" else []
        closed = history.recent_findings(session, loop, "closed", limit) if state != "open" else []
        steps = next_steps.of_findings(session, engine.config(session), opened) if opened else {}
    found = opened + closed
    if as_json:
        print_json([_finding_json(each, steps.get(each.id)) for each in found])
    else:
        _print_findings(found, steps)
    _mention_rest(len(closed), limit)
