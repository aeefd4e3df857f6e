"""run: one tick, one of its findings, or one run for a person's input."""

import sys
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click
from sqlmodel import Session, col, select

from loopd.cli import session as here
from loopd.cli.history import print_runs, run_json
from loopd.cli.output import json_option, print_json, say
from loopd.clock import now
from loopd.config.folder import SETTINGS, Config, own_state
from loopd.daemon import logs
from loopd.engine import by_hand
from loopd.engine.context import Engine
from loopd.engine.queries import next_steps
from loopd.engine.state import findings, holds, ticks
from loopd.errors import ConfigError, Exit, LoopdError
from loopd.store.tables import Finding, Proposal, Run, Tick
from loopd.store.words import LIVE
from loopd.text import inert, one_line, plural

_EXIT_BY_TICK = {"failed": Exit.FAILED, "inconclusive": Exit.INCONCLUSIVE}


@click.command("run")
@click.argument("loop")
@click.option("--input", "text", metavar="TEXT", help="One run that does this, in place of a tick.")
@click.option("--finding", "key", metavar="KEY", help="Detect, and work on this finding alone.")
@click.option(
    "--dry-run", is_flag=True, help="Detect, and print the prompts. No worker runs, and nothing is stored."
)
@json_option
@click.pass_obj
def run_command(
    root: Path, loop: str, text: str | None, key: str | None, dry_run: bool, as_json: bool
) -> None:
    """Run one tick of LOOP, until each of its runs has ended or waits. A daemon that is up does the work."""
    engine, config = here.open_engine(root)
    _refuse_broken(config, loop)
    if key is not None:
        _check_finding_option(config, loop, key, text)
    if dry_run:
        _dry_run(engine, config, loop, text, key, as_json)
        return
    if not as_json:
        logs.start(as_json=False)
    started = now()
    told = here.prepare_to_run(engine)
    actor = here.actor(engine, config)
    if text is None:
        tick = ticks.fire(engine, loop, actor, key or "")
        here.see_through(engine, loop, told, tick.only)
        _report_tick(engine, tick.id, started, as_json)
    else:
        key = by_hand.ask(engine, loop, text, actor)[0].key
        here.see_through(engine, loop, told, key)
        _report_input(engine, loop, key, started, as_json)


def _check_finding_option(config: Config, name: str, key: str, text: str | None) -> None:
    loop = config.loop(name)
    if text is not None:
        raise LoopdError("Give --input or --finding, and not both.")
    if not (loop.detect and loop.worker):
        raise LoopdError(f"--finding needs a loop with a detector and a worker, which {name} is not.")
    # An empty key, as from an unset variable, must not mean all.
    if not key or key != inert(key):
        raise _not_reported(name, key)


def _not_reported(loop: str, key: str) -> LoopdError:
    return LoopdError(f"{loop} has no finding `{one_line(key)}`. `loopd run {loop} --dry-run` lists them.")


def _refuse_broken(config: Config, loop: str) -> None:
    """The daemon carries on with the last good version. Someone at the keyboard means the file as it is."""
    own = [
        each
        for each in config.problems
        if each.file == SETTINGS or each.file.startswith("policies/") or Path(each.file).stem == loop
    ]
    if own or config.blockers:
        raise ConfigError(*(own or config.blockers))


def _report_tick(engine: Engine, tick_id: int, started: datetime, as_json: bool) -> None:
    with engine.db.read() as session:
        tick = session.get_one(Tick, tick_id)
        runs = _runs_since(session, tick.loop, tick.only, started)
        if tick.state == "failed":
            why_none = "The tick failed, so it has no answer and started no run."
        elif tick.only and tick.state == "done" and not runs:
            why_none = _next_steps(engine, session, tick.loop, tick.only)
        else:
            why_none = f"The tick is {tick.state}: {plural(tick.findings, 'finding')}, and no run."
        _print(session, runs, why_none, as_json)
        if not as_json:
            _say_what_is_left(session, engine.config(session), tick, runs)
    if as_json and tick.detail:
        say(tick.detail, err=True)
    sys.exit(here.exit_code(runs) or _EXIT_BY_TICK.get(tick.state, Exit.FINE))


def _say_what_is_left(session: Session, config: Config, tick: Tick, runs: list[Run]) -> None:
    """What earlier ticks left may be why this one seems to have done nothing."""
    loop = config.loop(tick.loop)
    if tick.state == "skipped" and not loop.detect and not holds.reason(session, config, tick.loop):
        for run in runs:
            if run.state in LIVE:
                say(f"To start afresh, `loopd cancel {run.id}`, and run the loop again.")
    elif tick.state == "done" and loop.is_monitor:
        count = next_steps.counts(session, config)[tick.loop].total()
        if count > tick.findings:
            say(f"With earlier ticks, it has {plural(count, 'open finding')}: `loopd findings {tick.loop}`.")


def _report_input(engine: Engine, loop: str, key: str, started: datetime, as_json: bool) -> None:
    with engine.db.read() as session:
        runs = _runs_since(session, loop, key, started)
        why_none = "" if runs else _next_steps(engine, session, loop, key)
        _print(session, runs, why_none, as_json)
    if as_json and why_none:
        say(why_none, err=True)
    sys.exit(here.exit_code(runs))


def _runs_since(session: Session, loop: str, only: str, started: datetime) -> list[Run]:
    touched = select(Run).where(Run.loop == loop, col(Run.state).in_(LIVE) | (col(Run.ended) >= started))
    if only:
        touched = touched.where(Run.finding == only)
    return list(session.exec(touched.order_by(col(Run.created))))


def _next_steps(engine: Engine, session: Session, loop: str, key: str) -> str:
    """Why the finding got no run."""
    known = session.exec(findings.open_in(loop).where(Finding.key == key)).all()
    if not known:
        raise _not_reported(loop, key)
    steps = next_steps.of_findings(session, engine.config(session), known).values()
    return " ".join([f"{key} has no new run.", *dict.fromkeys(step.sentence for step in steps)])


def _print(session: Session, runs: list[Run], why_none: str, as_json: bool) -> None:
    if as_json:
        print_json([run_json(run) for run in runs])
        return
    print_runs(runs, why_none)
    for run in runs:
        if run.result == "report":
            say(f"\n{session.get_one(Proposal, run.proposal_id).output.rstrip()}")


def _dry_run(
    engine: Engine, config: Config, loop: str, text: str | None, key: str | None, as_json: bool
) -> None:
    from loopd.engine.detect.dry_run import dry_run

    own_state(engine.root)
    given = None if text is None else by_hand.found_for(config, loop, text)
    found = [each for each in dry_run(engine, config, loop, given) if key in (None, each.finding)]
    if key and not found:
        raise _not_reported(loop, key)
    if as_json:
        print_json([asdict(each) for each in found])
        return
    for each in found:
        say(each.title if each.title == each.finding else f"{each.finding}: {each.title}", bold=True)
        for prompt in each.prompts:
            say(prompt)
    say(f"{plural(len(found), 'finding')}. Nothing was run or stored.")
