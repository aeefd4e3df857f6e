"""status."""

from dataclasses import asdict
from pathlib import Path

import click

from loopd.cli import session as here
from loopd.cli.output import ago, json_option, print_json, say, table
from loopd.engine.queries import status
from loopd.engine.queries.status import Status
from loopd.errors import Refused
from loopd.text import both_ends, plural
from loopd.web import access


@click.command("status")
@click.option("--link", is_flag=True, help="Print only a link that signs you in to the dashboard.")
@json_option
@click.pass_obj
def status_command(root: Path, link: bool, as_json: bool) -> None:
    """Show each loop's health, what waits for a person, and today's spend."""
    engine = here.open_engine(root)[0]
    dashboard = access.link(engine.state)
    if link:
        _print_link(dashboard, as_json)
        return
    found = status.status(engine)
    if as_json:
        errors, spend = [each._asdict() for each in found.errors], found.spend.model_dump(exclude={"loop"})
        print_json(
            vars(found) | {"loops": [asdict(each) for each in found.loops], "errors": errors, "spend": spend}
        )
        return
    if dashboard:
        say(f"The dashboard is at {dashboard.partition('?')[0]} (`loopd status --link` signs you in).")
    _summary(found)
    rows = [
        (
            loop.name,
            loop.health,
            f"{loop.last_result}, {ago(loop.last_tick)}" if loop.last_tick else "never",
            ago(loop.next) or "manual",
            loop.open_findings,
            loop.open_runs,
            f"${loop.dollars_today:,.2f}",
        )
        for loop in found.loops
    ]
    headers = ["loop", "health", "last tick", "next", "findings", "open runs", "spent today"]
    table(headers, rows, "No loops yet. `loopd new NAME` adds one.")
    for loop in found.loops:
        if loop.health == "broken":
            say(f"{loop.name}: {loop.meanwhile}", fg="red")
        elif loop.detail:
            say(f"{loop.name}: {both_ends(loop.detail, 600)}", fg="red" if loop.health == "failing" else None)
    for line in [*map(str, found.errors), *found.warnings]:
        say(line, fg="red")


def _print_link(link: str | None, as_json: bool) -> None:
    if not link:
        raise Refused("No dashboard is up here. Start `loopd serve`, and check `web` in loopd.yaml.")
    if as_json:
        print_json({"link": link})
    else:
        say(link)


def _summary(found: Status) -> None:
    if found.daemons:
        say(f"{plural(found.daemons, 'daemon')} up.{' All loops are paused.' * found.paused}")
    else:
        say("No daemon is up, so nothing runs on a schedule. `loopd serve` starts one.", fg="yellow")
    if found.approvals:
        say(f"Waiting for a person: {found.approvals:,}. See `loopd approvals`.", fg="yellow")
    spend = found.spend
    unknown = (
        f", with {plural(spend.unpriced, 'step')} priced high for want of a price" if spend.unpriced else ""
    )
    say(f"Today: {plural(spend.runs, 'run')}, {plural(spend.tokens, 'token')}, ${spend.cost:.2f}{unknown}.\n")
