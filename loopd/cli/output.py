"""Printing for people and for programs. Nothing printed here is read as markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click

from loopd import clock
from loopd.text import inert, one_line

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_COLOURS = {
    "green": {"applied", "approved", "ok", "passed", "proved", "closed", "fixed", "clean", "done"},
    "yellow": {"waiting", "pending", "open", "paused", "held", "undecided", "inconclusive", "missed"},
    "red": {
        "failed",
        "failing",
        "broken",
        "rejected",
        "expired",
        "regressed",
        "unsound",
        "error",
        "critical",
        "overdue",
    },
}


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    click.secho(inert(text), err=err, **style)


def colour(word: str) -> str | None:
    return next((name for name, words in _COLOURS.items() if word in words), None)


def print_json(data: Any) -> None:
    def encode(value: Any) -> str:
        return value.isoformat() if isinstance(value, datetime) else str(value)

    click.echo(json.dumps(data, indent=2, default=encode))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        grid.add_column(header.upper(), overflow="fold")
    for row in rows:
        cells = [one_line(str(cell)) for cell in row]
        grid.add_row(*(Text(cell, style=colour(cell) or "") for cell in cells))
    if grid.row_count:
        Console(width=None if sys.stdout.isatty() else 400).print(grid)
    else:
        say(empty)


def ago(moment: datetime | None) -> str:
    if moment is None:
        return ""
    span = (clock.now() - moment).total_seconds()
    units = {"d": 86400, "h": 3600, "m": 60}
    unit, size = next((pair for pair in units.items() if abs(span) >= pair[1]), ("s", 1))
    return f"{int(span / size)}{unit} ago" if span >= 0 else f"in {round(-span / size)}{unit}"
