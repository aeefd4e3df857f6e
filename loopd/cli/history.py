"""runs, and what the lists share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from loopd.cli.output import ago, json_option, print_json, say, table
from loopd.engine.context import Engine
from loopd.engine.queries import history
from loopd.store.tables import Run
from loopd.store.words import ENDED, LIVE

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


def chosen_limit(given: int | None, as_json: bool) -> int | None:
    return (1000 if as_json else 50) if given is None else given or None


def mention_rest(count: int, limit: int | None) -> None:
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
    limit = chosen_limit(limit, as_json)
    with Engine(root).db.read() as session:
        history.require_loop(session, loop)
        runs = history.recent_runs(session, loop, state, limit)
    if as_json:
        print_json([run_json(run) for run in runs])
    else:
        print_runs(runs, "No runs.")
    mention_rest(len(runs), limit)
