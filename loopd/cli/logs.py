"""logs: a run's steps as a person reads them, also while they run."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import click

from loopd.agents.narration import Kind
from loopd.cli.output import colour, say
from loopd.engine.context import Engine
from loopd.engine.queries import steps
from loopd.engine.queries.steps import ShownStep
from loopd.engine.state import jobs, nodes, runs
from loopd.errors import Unavailable
from loopd.store.tables import Run
from loopd.store.words import LIVE
from loopd.text import duration, money, one_line, plural

LOOK_EVERY = 0.5
_COLOURS: dict[Kind, str] = {"command": "cyan", "edit": "green", "problem": "red"}


@click.command("logs")
@click.argument("run_id", metavar="ID")
@click.option("-f", "--follow", is_flag=True, help="Go on until the run ends or waits.")
@click.pass_obj
def logs_command(root: Path, run_id: str, follow: bool) -> None:
    """Print a run's steps: what each agent says, runs and edits, and what each command prints."""
    engine = Engine(root)
    printer = Printer()
    run = _look(engine, run_id, printer)
    while follow and _goes_on(engine, run):
        time.sleep(LOOK_EVERY)
        run = _look(engine, run.id, printer)
    if not printer.lines:
        say("No step has begun." if run.state in LIVE else "It had no steps.")
    cost = f", and has cost {money(run.dollars)}" if run.dollars else ""
    detail = run.detail or run.result
    say(f"\nRun {run.id} is {run.state}{cost}. {detail}".rstrip(), fg=colour(run.state))
    if follow and run.state in ("queued", "running"):
        raise Unavailable("Nothing is working on it. `loopd serve` carries it on.")


def _look(engine: Engine, run_id: str, printer: "Printer") -> Run:
    with engine.db.read() as session:
        # The run first: once it has ended, all its steps are there.
        run = runs.find(session, run_id)
        found = steps.of_run(session, run.id, printer.logs)
    for step in found:
        printer.print(step)
    return run


def _goes_on(engine: Engine, run: Run) -> bool:
    if run.state not in ("queued", "running"):
        return False
    if nodes.alive(engine):
        return True
    # A command in the foreground is no node, and holds no job for a moment between two.
    for _ in range(4):
        with engine.db.read() as session:
            has_moved = session.get_one(Run, run.id).state != run.state
            if has_moved or jobs.is_any_under_way(session, run.loop):
                return True
        time.sleep(LOOK_EVERY)
    return False


@dataclass
class Printer:
    """Prints what is new of each step that it is given."""

    lines: dict[str, int] = field(default_factory=dict)
    """How many it has got through, by the step's key."""
    dollars: dict[str, str] = field(default_factory=dict)
    logs: list[int] = field(default_factory=list)
    interrupted: set[str] = field(default_factory=set)

    def print(self, step: ShownStep) -> None:
        if step.key not in self.lines:
            row = step.row
            say(f"\nAttempt {row.attempt}, {row.role}: {one_line(row.name)}", bold=True)
        self._print_text(step)
        cost = money(step.dollars) if step.dollars else ""
        if step.log:
            self.logs.append(step.log.id)
            facts = [step.outcome, duration(step.log.seconds), cost]
            say(f"[{', '.join(filter(None, facts))}]", fg=colour(step.outcome) or "red")
        elif step.is_running:
            if cost != self.dollars.get(step.key, ""):
                self.dollars[step.key] = cost
                say(f"[{cost} so far]", dim=True)
        elif step.key not in self.interrupted:
            self.interrupted.add(step.key)
            say("[interrupted]", fg="yellow")

    def _print_text(self, step: ShownStep) -> None:
        lines = steps.kinds_of_lines(step.row.name, step.text)
        start = self.lines.get(step.key, 0) - step.row.lines_cut
        if start < 0:
            say(f"[{plural(-start, 'line')} left out]", dim=True)
        for kind, line in lines[max(start, 0) :]:
            say(line, fg=_COLOURS.get(kind))
        self.lines[step.key] = step.row.lines_cut + len(lines)
