"""serve, pause, resume, cancel and retry."""

import sys
from pathlib import Path

import click

from loopd.cli import session as here
from loopd.cli.history import run_json
from loopd.cli.output import json_option, print_json, say
from loopd.daemon import logs, systemd
from loopd.engine import control
from loopd.engine.context import Engine
from loopd.sandbox.machine import require_linux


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
