"""runs and findings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from loopd.cli.output import ago, json_option, print_json, say, table
from loopd.engine.context import Engine
from loopd.engine.queries import history
from loopd.store.tables import Finding, Run
from loopd.store.words import ENDED, LIVE

_RUN_FIELDS = (
    *("id", "loop", "finding", "title", "state", "stage", "attempts", "domains"),
    *("detail", "result", "repo", "branch", "base", "created", "ended"),
)
_FINDING_FIELDS = (
    *("loop", "key", "state", "title", "repo", "revision"),
    *("opened", "closed", "quiet", "last_run", "data"),
)

limit_option = click.option(
    "--limit", type=click.IntRange(0, 10**9), help="How many; 0 for all. Default: 50, or 1,000 as JSON."
)


def run_json(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _RUN_FIELDS}


def print_runs(runs: Sequence[Run], empty: str) -> None:
    rows = [
        (run.id, run.loop, run.title, run.state, run.attempts, ", ".join(run.domains), ago(run.created))
        for run in runs
    ]
    table(["id", "loop", "finding", "state", "attempts", "domains", "started"], rows, empty)


def _finding_row(finding: Finding) -> tuple[str, ...]:
    last_run = f"{finding.last_run or ''}{' (rejected)' * finding.quiet}"
    return finding.loop, finding.title, finding.state, ago(finding.opened), last_run, finding.repo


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
    """List every open finding, and the latest closed ones."""
    limit = _limit(limit, as_json)
    with Engine(root).db.read() as session:
        history.require_loop(session, loop)
        opened = history.recent_findings(session, loop, "open", None) if state != "closed" else []
        closed = history.recent_findings(session, loop, "closed", limit) if state != "open" else []
    found = opened + closed
    if as_json:
        print_json([{name: getattr(each, name) for name in _FINDING_FIELDS} for each in found])
    else:
        rows = map(_finding_row, found)
        table(["loop", "finding", "state", "opened", "last run", "repo"], rows, "No findings.")
    _mention_rest(len(closed), limit)
