"""`loopd guard` and `loopd guard install`."""

import sys
from pathlib import Path

import click

from loopd.agents.adapters import AGENTS
from loopd.cli import hook


@click.group("guard", invoke_without_command=True)
@click.pass_context
def guard_command(ctx: click.Context) -> None:
    """Judge the command in an agent's hook JSON, read from standard input. Exit 0 allows; 2 denies."""
    if ctx.invoked_subcommand is None:
        if sys.stdin and sys.stdin.isatty():
            ctx.fail("This reads a hook's JSON from standard input. To set it up: loopd guard install AGENT")
        ctx.exit(hook.run(ctx.obj))


@guard_command.command()
@click.argument("agent", type=click.Choice(list(AGENTS)))
@click.option("--user", is_flag=True, help="Guard every project of this account.")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The project to guard. Default: the current directory.",
)
@click.pass_obj
def install(folder: Path, agent: str, user: bool, repo: Path | None) -> None:
    """Add the guard to an agent's hooks, keeping those that it has."""
    from loopd.cli import guard_install

    if user and repo:
        raise click.UsageError("Give --user or --repo, not both.")
    guard_install.install(agent, folder, None if user else (repo or Path()).resolve())
