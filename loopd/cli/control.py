"""serve, run, pause, resume, cancel and retry."""

import sys
from dataclasses import asdict
from pathlib import Path

import click
from sqlmodel import col, select

from loopd.cli import session as here
from loopd.cli.history import print_runs, run_json
from loopd.cli.output import json_option, print_json, say
from loopd.clock import now
from loopd.config.folder import SETTINGS, Config, own_state
from loopd.daemon import logs, systemd
from loopd.engine import control
from loopd.engine.context import Engine
from loopd.errors import ConfigError, Exit
from loopd.sandbox.machine import require_linux
from loopd.store.tables import Proposal, Run, Tick
from loopd.store.words import LIVE
from loopd.text import plural


@click.command("serve")
@click.option("--log", type=click.Choice(["plain", "json"]), help="Default: plain on a terminal, else json.")
@click.pass_obj
def serve_command(root: Path, log: str | None) -> None:
    """Run the daemon: tick each loop on its schedule, and take up edits to the folder as they are saved."""
    require_linux("`loopd serve`")
    from loopd.daemon.serve import serve

    logs.start(as_json=log == "json" if log else not sys.stderr.isatty())
    systemd.load_credentials()
    serve(Engine(root))


@click.command("run")
@click.argument("loop")
@click.option(
    "--dry-run", is_flag=True, help="Detect, and print the prompts. No worker runs, and nothing is stored."
)
@json_option
@click.pass_obj
def run_command(root: Path, loop: str, dry_run: bool, as_json: bool) -> None:
    """Run one tick of LOOP, until each of its runs has ended or waits. A daemon that is up does the work."""
    engine, config = here.open_engine(root)
    _refuse_broken(config, loop)
    if dry_run:
        _dry_run(engine, config, loop, as_json)
        return
    if not as_json:
        logs.start(as_json=False)
    started = now()
    tick_id = here.see_tick_through(engine, loop, here.actor(engine, config))
    with engine.db.read() as session:
        tick = session.get_one(Tick, tick_id)
        touched = col(Run.state).in_(LIVE) | (col(Run.ended) >= started)
        runs = list(session.exec(select(Run).where(Run.loop == loop, touched).order_by(col(Run.created))))
        reports = [
            session.get_one(Proposal, run.proposal_id).output for run in runs if run.result == "report"
        ]
    if as_json:
        print_json([run_json(run) for run in runs])
        if tick.detail:
            say(tick.detail, err=True)
    else:
        print_runs(runs, f"The tick is {tick.state}: {plural(tick.findings, 'finding')}, and no run.")
        for report in reports:
            say(f"\n{report.rstrip()}")
    by_tick = {"failed": Exit.FAILED, "inconclusive": Exit.INCONCLUSIVE}
    sys.exit(here.exit_code(runs) or by_tick.get(tick.state, Exit.FINE))


def _refuse_broken(config: Config, loop: str) -> None:
    """The daemon carries on with the last good version. Someone at the keyboard means the file as it is."""
    own = [
        each
        for each in config.problems
        if each.file == SETTINGS or each.file.startswith("policies/") or Path(each.file).stem == loop
    ]
    if own or config.blockers:
        raise ConfigError(*(own or config.blockers))


def _dry_run(engine: Engine, config: Config, loop: str, as_json: bool) -> None:
    from loopd.engine.detect.dry_run import dry_run

    own_state(engine.root)
    found = list(dry_run(engine, config, loop))
    if as_json:
        print_json([asdict(each) for each in found])
        return
    for each in found:
        say(each.title if each.title == each.finding else f"{each.finding}: {each.title}", bold=True)
        for prompt in each.prompts:
            say(prompt)
    say(f"{plural(len(found), 'finding')}. Nothing was run or stored.")


@click.command("pause")
@click.argument("loop", required=False)
@json_option
@click.pass_obj
def pause_command(root: Path, loop: str | None, as_json: bool) -> None:
    """Stop LOOP, or all loops. A stage that is under way finishes; nothing new starts or lands."""
    _set_paused(root, loop, True, as_json)


@click.command("resume")
@click.argument("loop", required=False)
@json_option
@click.pass_obj
def resume_command(root: Path, loop: str | None, as_json: bool) -> None:
    """Let LOOP, or all loops, go on."""
    _set_paused(root, loop, False, as_json)


def _set_paused(root: Path, loop: str | None, paused: bool, as_json: bool) -> None:
    engine, config = here.open_engine(root)
    if loop is not None:
        config.loop(loop)  # an empty name, as from an unset variable, must not mean all
    message = control.set_paused(engine, loop, paused, here.actor(engine, config))
    if as_json:
        print_json({"loop": loop, "paused": paused, "message": message})
    else:
        say(message)


@click.command("cancel")
@click.argument("run_id", metavar="ID")
@json_option
@click.pass_obj
def cancel_command(root: Path, run_id: str, as_json: bool) -> None:
    """End a run. Its step is killed and its approval withdrawn."""
    engine, config = here.open_engine(root)
    run = control.cancel(engine, run_id, here.actor(engine, config))
    if as_json:
        print_json(run_json(run))
    else:
        here.tell_outcome(run)


@click.command("retry")
@click.argument("run_id", metavar="ID")
@json_option
@click.pass_obj
def retry_command(root: Path, run_id: str, as_json: bool) -> None:
    """Try an ended run's finding again, under the loop as it is today. A failed run keeps its work."""
    engine, config = here.open_engine(root)
    started = control.retry(engine, run_id, here.actor(engine, config))
    run = here.carry_run_on(engine, started.id) if started else None
    if as_json:
        print_json(run and run_json(run))
    elif run:
        here.tell_outcome(run)
    else:
        say("Its finding has closed. If it opens again, it gets a run.")
    sys.exit(here.exit_code([run] if run else []))
