"""loopd eval."""

import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import click

from loopd.agents.adapters import readable
from loopd.cli.output import colour, json_option, print_json, say, table
from loopd.config import folder
from loopd.config import suite as suites
from loopd.errors import ConfigError, Exit
from loopd.evals import baseline, formats, history, new_fixture, plan
from loopd.evals.gate import MAX_TRIALS
from loopd.evals.report import Json
from loopd.evals.request import Mode, Request
from loopd.evals.run import evaluate
from loopd.sandbox.kinds import unavailable
from loopd.sandbox.sweep import sweep
from loopd.store.database import open_database
from loopd.store.eval_tables import Trial
from loopd.text import plural

_EXITS = {"regressed": Exit.FAILED, "unsound": Exit.FAILED, "inconclusive": Exit.INCONCLUSIVE}
_REPORT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command("eval")
@click.argument("suite")
@click.option("--save-baseline", is_flag=True, help="Write evals/SUITE.baseline.json, from 30 trials each.")
@click.option("--gate", is_flag=True, help="Compare with the baseline; exit 1 on a regression.")
@click.option("--smoke", is_flag=True, help="One trial of the first fixture under each variant.")
@click.option("--prove", is_flag=True, help="See each fixture fail untouched, and pass once solved.")
@click.option("--trials", type=click.IntRange(1, 1000), metavar="N", help="For each fixture and variant.")
@click.option("--variant", "variants", multiple=True, metavar="NAME", help="Only this variant.")
@click.option("--fixture", "fixtures", multiple=True, metavar="NAME", help="Only this fixture.")
@click.option("--regrade", is_flag=True, help="Run today's checkers on the last run's trials.")
@click.option("--resume/--fresh", default=True, help="Take up a run that was cut short (default), or not.")
@click.option("--dry-run", is_flag=True, help="Show what would run.")
@click.option("--show", metavar="TRIAL", help="Print one trial's checks, commands, diff and transcript.")
@click.option("--add-run", metavar="ID", help="Make a fixture of a run that was rejected or corrected.")
@click.option("--junit", type=_REPORT, help="Also write JUnit XML to this file.")
@click.option("--markdown", type=_REPORT, help="Also write Markdown to this file.")
@json_option
@click.pass_obj
def eval_command(root: Path, /, suite: str, as_json: bool, **given: Any) -> None:
    """Run the suite evals/SUITE.yaml, and report how often each check passes under each variant."""
    if given["add_run"] is not None:
        _add_run(root, suite, given, as_json)
        return
    if given["show"]:
        _show(history.trial(open_database(root), given["show"]), as_json)
        return
    request, config, loaded = _request(given), folder.load(root), suites.load(root, suite)
    if config.blockers:
        raise ConfigError(*config.blockers)
    if given["dry_run"]:
        _rehearse(config, loaded, request, as_json)
        return
    sweep()
    with _stop_on_signals() as stop, _progress() as progress:
        request = replace(request, progress=progress)
        report = evaluate(open_database(root), config, loaded, request, stop).report
    print_json(report) if as_json else _print(report, request)
    for path, render in (given["junit"], formats.junit), (given["markdown"], formats.markdown):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(report), "utf-8")
    sys.exit(_EXITS.get(report["verdict"], Exit.FINE))


def _add_run(root: Path, suite: str, given: dict[str, Any], as_json: bool) -> None:
    from loopd.engine import run_as_fixture
    from loopd.engine.context import Engine

    if any(value for key, value in given.items() if key not in ("add_run", "resume")):
        raise click.UsageError("--add-run only writes a fixture. Give it no other option.")
    config = folder.load(root)
    if config.blockers:
        raise ConfigError(*config.blockers)
    draft = run_as_fixture.draft(Engine(root), config, given["add_run"])
    added = new_fixture.add(root, suite, draft)
    where = [] if root.resolve() == Path.cwd().resolve() else ["-C", str(root)]
    prove = shlex.join(["loopd", *where, "eval", added.suite, "--prove", "--fixture", added.fixture])
    if as_json:
        print_json({**added._asdict(), "has_solution": bool(draft.solution), "prove": prove})
        return
    if added.is_new_suite:
        say(f"Wrote evals/{added.suite}.yaml, with the worker and sandbox of {draft.loop}.")
    say(f"Wrote {added.folder}, with {plural(len(draft.checks), 'check')}. Read PROMPT.md and EVAL.yaml.")
    if draft.is_masked:
        say("What looked like a secret is left out.", fg="yellow")
    if draft.solution:
        say("Its solution is the work that was accepted.")
    else:
        say(f"It has no solution. Put the files as they should have been in {added.folder}/EVAL.solution/.")
    say(f"Then prove that it can be both failed and passed:\n  {prove}")


def _request(given: dict[str, Any]) -> Request:
    flags: dict[str, Mode] = {"save_baseline": "baseline", "gate": "gate", "smoke": "smoke", "prove": "prove"}
    mode, *others = [mode for flag, mode in flags.items() if given[flag]] or ["measure"]
    if others:
        raise click.UsageError("Give one of --save-baseline, --gate, --smoke and --prove.")
    if mode == "prove" and (given["regrade"] or given["trials"] or given["dry_run"] or given["variants"][1:]):
        raise click.UsageError("--prove takes one --variant, and no --regrade, --trials or --dry-run.")
    if given["regrade"] and (mode in ("gate", "smoke") or given["trials"] or given["dry_run"]):
        raise click.UsageError("--regrade starts no trials. Drop --gate, --smoke, --trials and --dry-run.")
    if mode == "gate" and (given["variants"] or given["fixtures"]):
        raise click.UsageError("--gate judges the whole suite. Drop --variant and --fixture.")
    if mode == "gate" and (given["trials"] or 0) > MAX_TRIALS:
        raise click.UsageError(f"The gate's false alarms are bounded up to {MAX_TRIALS} trials. Give fewer.")
    keys = "trials", "variants", "fixtures", "regrade", "resume"
    return Request(mode, **{key: given[key] for key in keys})


@contextmanager
def _stop_on_signals() -> Iterator[Event]:
    stop = Event()
    before = {each: signal.signal(each, lambda *_: stop.set()) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, most: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = "Trials", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, most: bar.update(task, completed=done, total=most)


def _print(report: Json, request: Request) -> None:
    rows = list(formats.rows(report))
    used = [index for index in range(len(formats.HEADERS)) if any(row[index] for row in rows)]
    table([formats.HEADERS[index] for index in used], [[row[index] for index in used] for row in rows])
    say("\n".join(["", *formats.notes(report)]))
    say(formats.summary(report), bold=True, fg=colour(report["verdict"]))
    if report["cut_short"]:
        say("Run the same command again to go on from here.")
    elif request.mode == "baseline" and any(result["verdict"] == "measured" for result in report["results"]):
        say(f"Saved {baseline.file(report['suite'])}. Commit it.")


def _rehearse(config: folder.Config, loaded: suites.Loaded, request: Request, as_json: bool) -> None:
    with plan.cells(config, loaded, request, Event()) as cells:
        most = len(cells) * request.trials_of(loaded)
    if as_json:
        listed = [{**cell.names, "inputs": cell.inputs.model_dump()} for cell in cells]
        print_json({"verdict": "not-run", "trials": 0, "results": [], "planned_trials": most, "plan": listed})
        return
    rows = [
        [cell.fixture.name, cell.variant, cell.inputs.worker, ", ".join(cell.inputs.rules)] for cell in cells
    ]
    table(["fixture", "variant", "worker", "rules"], rows)
    sandbox = cells[0].task.sandbox
    say(f"\nUp to {plural(most, 'trial')} and ${loaded.suite.limits.dollars:,.2f}, on {sandbox.kind}.")
    if problem := unavailable(sandbox):
        say(problem, fg="yellow")


def _show(trial: Trial, as_json: bool) -> None:
    if as_json:
        print_json(trial.model_dump(exclude={"work"}))
        return
    say(f"{trial.fixture}, {trial.variant}: {trial.outcome}. {trial.detail}", fg=colour(trial.outcome))
    sections = {
        "Checks": "\n".join(f"{name}: {why or 'passed'}" for name, why in trial.checks.items()),
        "Commands": "\n".join(trial.record["commands"]),
        "Diff": trial.diff,
        "Transcript": readable(trial.inputs.get("agent", ""), trial.transcript),
    }
    for title, text in sections.items():
        if text:
            say(f"\n{title}", bold=True)
            say(text.rstrip())
