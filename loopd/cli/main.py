"""The entry point. A command's module is imported only when it runs, so that a guard decision starts fast."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from loopd.errors import Exit, LoopdError, choices
from loopd.text import inert

# By section of --help: command, module under loopd.cli, summary.
COMMANDS = {
    "Start": [
        ("demo", "demo", "See loopd work on a sample shop; needs no key, Slack or Docker"),
        ("init", "init", "Start a loopd folder"),
        ("new", "new", "Add a loop, blank or from a starter"),
        ("validate", "validate", "Check every file, and explain the schedules"),
        ("doctor", "doctor", "Do rules, hooks, sandbox and Slack really work?"),
    ],
    "Run": [
        ("serve", "control", "Run the daemon"),
        ("run", "run", "Run one tick of a loop in the foreground"),
        ("pause", "control", "Stop one loop, or all"),
        ("resume", "control", "Let a paused loop go on"),
        ("cancel", "control", "End a run"),
        ("retry", "control", "Start a run's finding afresh"),
    ],
    "Look": [
        ("status", "status", "Loops, health and spend"),
        ("runs", "history", "Recent runs"),
        ("show", "show", "One run, whole"),
        ("logs", "logs", "A run's steps, also while they run"),
        ("stats", "stats", "Is each loop worth keeping?"),
        ("findings", "findings", "What detectors have found"),
        ("lessons", "lessons", "Objections that recur, and whether each rule helped"),
        ("audit", "audit", "Report for an auditor; verify the log; export evidence"),
    ],
    "Decide": [
        ("approvals", "decide", "What waits for a person"),
        ("approve", "decide", "Approve a proposal"),
        ("reject", "decide", "Reject a proposal"),
        ("revise", "decide", "Send a proposal back to the worker"),
        ("checkout", "checkout", "A proposal as a clone, to finish by hand"),
        ("dismiss", "findings", "Settle one finding"),
        ("reopen", "findings", "Take a dismissal back"),
    ],
    "Check": [
        ("check", "check", "Run the catalogue and the domains on a change or a tree"),
        ("guard", "guard", "A hook that denies an agent's irreversible commands"),
        ("eval", "eval", "Measure whether agents follow their rules"),
    ],
    "Maintain": [
        ("db", "database", "Back up the history, or move it to PostgreSQL"),
    ],
}
_MODULES = {name: module for section in COMMANDS.values() for name, module, _ in section}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command named {inert(name)}. {choices(name, _MODULES)}")
        # Imports make no garbage, and looking for some takes a fifth of a short command's time.
        gc.disable()
        command: click.Command = getattr(import_module(f"loopd.cli.{_MODULES[name]}"), f"{name}_command")
        gc.freeze()
        gc.enable()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), summary) for name, _, summary in section])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "-C", "folder", type=click.Path(file_okay=False, path_type=Path), default=".", help="The loopd folder."
)
@click.version_option(package_name="loopd-daemon")
@click.pass_context
def loopd(ctx: click.Context, folder: Path) -> None:
    """Run coding agents on a schedule, with a reviewer, and a person where it matters."""
    ctx.obj = folder.resolve()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        loopd(prog_name="loopd")
    except LoopdError as error:
        click.echo(inert(str(error)), err=True)
        sys.exit(error.exit_code)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
        click.echo(inert(f"{where}{error.strerror or error}"), err=True)
        sys.exit(Exit.INCONCLUSIVE)
