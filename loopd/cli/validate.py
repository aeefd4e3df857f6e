"""validate: check every file without running anything."""

import sys
from datetime import datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from loopd import clock
from loopd.cli.output import json_option, print_json, say
from loopd.cli.validate_warnings import warnings_for
from loopd.config import folder, schedule
from loopd.config.folder import Config
from loopd.config.suite import problems as suite_problems
from loopd.errors import Exit, LoopdError, Problem
from loopd.text import plural


@click.command("validate")
@click.option("--from", "start", metavar="TIME", help="List due times after this ISO time, not after now.")
@json_option
@click.pass_obj
def validate_command(root: Path, start: str | None, as_json: bool) -> None:
    """Check every file in the folder, and show when each loop is next due."""
    if not any((root / name).exists() for name in (folder.SETTINGS, "loops", "policies", "evals")):
        raise LoopdError(f"{root} is not a loopd folder. Run `loopd init`, or name one with -C FOLDER.")
    config = folder.load(root)
    after = _moment(start, config.settings.timezone)
    errors = config.problems + suite_problems(root, config.settings.tools)
    warnings = list(dict.fromkeys(warnings_for(config)))
    loops = {name: _next_times(config, name, after) for name in sorted(config.loops)}
    if as_json:
        problems = {
            "errors": [each._asdict() for each in errors],
            "warnings": [each._asdict() for each in warnings],
        }
        print_json({"loops": [{"name": name, "next": times} for name, times in loops.items()], **problems})
    else:
        _print(config, loops, errors, warnings)
    sys.exit(Exit.USAGE if errors else Exit.FINE)


def _moment(text: str | None, zone: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text) if text else clock.now()
        if 1970 < moment.year < 9000:
            return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))
    except ValueError:
        pass
    raise LoopdError("--from: Write an ISO time, such as 2027-03-14T01:00:00Z.")


def _next_times(config: Config, name: str, after: datetime) -> list[datetime]:
    loop = config.loops[name]
    times = schedule.due_times(loop.schedule, config.zone(loop), after) if loop.schedule else iter(())
    return [due.astimezone(ZoneInfo(config.zone(loop))) for due in islice(times, 5)]


def _print(
    config: Config, loops: dict[str, list[datetime]], errors: list[Problem], warnings: list[Problem]
) -> None:
    for name, times in loops.items():
        loop = config.loops[name]
        when = schedule.explain(loop.schedule, config.zone(loop)) if loop.schedule else "only when asked"
        say(f"{name}: {when}", bold=True)
        if shown := [f"{due:%a %d %b %H:%M:%S}".removesuffix(":00") for due in times[:3]]:
            say(f"  next: {', '.join(shown)}")
    for warning in warnings:
        say(f"{warning.file}:{warning.line}: warning: {warning.message}", fg="yellow")
    for error in errors:
        say(str(error), fg="red", err=True)
    say(f"{plural(len(loops), 'loop')}, {plural(len(errors), 'error')}.", fg="red" if errors else "green")
