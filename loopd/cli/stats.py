"""stats: is each loop worth keeping?"""

from dataclasses import asdict
from pathlib import Path

import click

from loopd.cli import session as here
from loopd.cli import times
from loopd.cli.output import json_option, print_json, say, table
from loopd.engine.queries import history, stats
from loopd.engine.queries.stats import LoopStats
from loopd.text import duration, money, plural

_HEADERS = ["loop", "runs", *stats.OUTCOMES, "first attempt", "cost", "per landed"]


@click.command("stats")
@click.argument("loop", required=False)
@click.option("--since", metavar="DATE", help="Only runs that started since this day or ISO time, in UTC.")
@json_option
@click.pass_obj
def stats_command(root: Path, loop: str | None, since: str | None, as_json: bool) -> None:
    """Show what each loop's runs came to, what they cost, and what stopped them."""
    start = times.given(since)
    engine, config = here.open_engine(root)
    with engine.db.read() as session:
        if loop not in config.loops:
            history.require_loop(session, loop)
        found = stats.stats(session, loop, start and times.in_utc(start))
    names = [loop] if loop else sorted({*config.loops, *found})
    rows = [found.get(name) or LoopStats(name) for name in names]
    if as_json:
        print_json([asdict(each) for each in rows])
        return
    table(_HEADERS, map(_cells, rows), "No loops yet. `loopd new NAME` adds one.")
    for each in rows:
        if notes := _notes(each):
            say(f"\n{each.loop}", bold=True)
            say("\n".join(f"  {note}" for note in notes))


def _cells(each: LoopStats) -> list[str]:
    counts = [f"{getattr(each, name):,}" for name in ("runs", *stats.OUTCOMES)]
    passes = f"{each.first_attempt_passes:,} of {each.verified:,}" if each.verified else ""
    per_landed = "" if each.dollars_per_landed is None else money(each.dollars_per_landed)
    return [each.loop, *counts, passes, money(each.dollars), per_landed]


def _notes(each: LoopStats) -> list[str]:
    notes = []
    if each.median_decision_seconds is not None:
        usual = duration(each.median_decision_seconds)
        longest = duration(each.longest_decision_seconds or 0)
        made = plural(each.decisions, "decision")
        notes.append(f"People made {made}, in a median of {usual} and at most {longest}.")
    for kind, counts in ("Rules", each.rules), ("Domains", each.domains):
        if counts:
            listed = ", ".join(f"{name} ({count:,})" for name, count in counts.items())
            notes.append(f"{kind} that stopped most runs: {listed}.")
    return notes
