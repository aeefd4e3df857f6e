"""Printing for people and for programs. Nothing printed here is read as markup."""

import json
import os
import shutil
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
    _echo(click.style(inert(text), **style), err)


def _echo(styled: str, err: bool = False) -> None:
    click.echo(styled, err=err, color=False if os.environ.get("NO_COLOR") else None)


def colour(word: str) -> str | None:
    return next((name for name, words in _COLOURS.items() if word in words), None)


def print_json(data: Any) -> None:
    def encode(value: Any) -> str:
        return value.isoformat() if isinstance(value, datetime) else str(value)

    click.echo(json.dumps(data, indent=2, default=encode))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    from rich.cells import cell_len

    heads = [header.upper() for header in headers]
    lines = [[one_line(str(cell)) for cell in row] for row in rows]
    if not lines:
        say(empty)
        return
    widths = [max(map(cell_len, column)) for column in zip(heads, *lines, strict=True)]
    if sys.stdout.isatty() and sum(widths) + 2 * len(widths) > shutil.get_terminal_size().columns:
        _folded_table(heads, lines)
        return
    # rich takes half a millisecond a row, so it lays out only what has to be folded.
    for line in [heads, *lines]:
        cells = []
        for cell, width in zip(line, widths, strict=True):
            styled = click.style(cell, dim=True) if line is heads else click.style(cell, fg=colour(cell))
            cells.append(styled + " " * (width - cell_len(cell)))
        _echo("  ".join(cells).rstrip())


def _folded_table(heads: list[str], lines: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False, header_style="dim")
    for head in heads:
        grid.add_column(head, overflow="fold")
    for line in lines:
        grid.add_row(*(Text(cell, style=colour(cell) or "") for cell in line))
    Console().print(grid)


def ago(moment: datetime | None) -> str:
    if moment is None:
        return ""
    span = (clock.now() - moment).total_seconds()
    units = {"d": 86400, "h": 3600, "m": 60}
    unit, size = next((pair for pair in units.items() if abs(span) >= pair[1]), ("s", 1))
    return f"{int(span / size)}{unit} ago" if span >= 0 else f"in {round(-span / size)}{unit}"
