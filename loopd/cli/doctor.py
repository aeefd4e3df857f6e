"""doctor: do rules, hooks, sandbox and Slack really work?"""

import sys
from pathlib import Path

import click

from loopd.agents.adapters import ADAPTERS, AGENTS
from loopd.cli.output import json_option, print_json, say
from loopd.config import folder
from loopd.doctor.examine import examine
from loopd.doctor.loops import examine_loops
from loopd.doctor.report import Problem, Report
from loopd.errors import Exit
from loopd.sandbox.machine import is_linux
from loopd.text import one_line, plural, scrub


@click.command("doctor")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Examine this repository alone. Default: the folder's loops or, with none, the current directory.",
)
@click.option(
    "--agent",
    "agents",
    type=click.Choice(list(AGENTS)),
    multiple=True,
    help="May be repeated. Default: the agents that are in use.",
)
@json_option
@click.pass_obj
def doctor_command(root: Path, repo: Path | None, agents: tuple[str, ...], as_json: bool) -> None:
    """Find the rules, skills and hooks that do not work, and try each installed CLI."""
    named = list(dict.fromkeys(agents))
    is_folder = (root / folder.SETTINGS).exists() or any(root.glob("loops/*.y*ml"))
    report = _examine_folder(root, named) if is_folder and not repo else examine(repo or root, named)
    report.problems = [each._replace(message=scrub(each.message)) for each in report.problems]
    report.advice = [each._replace(message=scrub(each.message)) for each in report.advice]
    if as_json:
        print_json(
            {
                "problems": [each._asdict() for each in report.problems],
                "advice": [each._asdict() for each in report.advice],
                "proved": [each._asdict() for each in report.proved],
                "examined": report.examined,
            }
        )
    else:
        _print(report)
    sys.exit(Exit.FAILED if report.problems else Exit.FINE)


def _examine_folder(root: Path, agents: list[str]) -> Report:
    config = folder.load(root)
    report = examine_loops(config, agents)
    if config.settings.slack:
        from loopd.slack import diagnosis

        causes = diagnosis.problems(config.settings, [loop.channel for loop in config.loops.values()])
        report.problems += [Problem("", folder.SETTINGS, "slack", cause) for cause in causes]
    return report


def _print(report: Report) -> None:
    for agent, files in report.examined.items():
        say(f"{agent}: examined {one_line(', '.join(files), 300) or 'no rule or hook files'}", bold=True)
        proofs = [each for each in report.proved if each.agent == agent and each.guard]
        for proof in proofs:
            where = f"{proof.version} under {proof.sandbox}" + (proof.repo and f" on {proof.repo}")
            arrived = one_line(", ".join(proof.rules), 300) or "no rules"
            say(f"  {where}: a forbidden command was blocked, and {arrived} reached the model.", fg="green")
            if proof.skills:
                say(f"  The model was offered {plural(len(proof.skills), 'skill')}.", fg="green")
            if proof.rules_only:
                say("  Settings and skills were left out. Install bubblewrap and socat to try them.")
        if not proofs:
            say(f"  Not proved by running it: {_why_unproved(report, agent)}.", dim=True)
    for advice in report.advice:
        say(one_line(f"Advice: {advice}", 2000), dim=True)
    for problem in report.problems:
        say(one_line(str(problem), 2000), fg="red")
    if not report.examined:
        say("No agent is in use here. Name one with --agent.")
    say(f"{plural(len(report.problems), 'problem')}.", fg="red" if report.problems else "green")


def _why_unproved(report: Report, agent: str) -> str:
    if agent not in ADAPTERS:
        return "loopd cannot run this agent"
    if not is_linux():
        return "that is Linux only"
    if any(each.agent == agent for each in report.proved):
        return "see below"
    return "its CLI is not on the PATH, or no loop could start it"
