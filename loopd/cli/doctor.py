"""doctor: do rules, hooks, sandbox and Slack really work?"""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from loopd.agents.adapters import ADAPTERS, AGENTS
from loopd.cli.output import json_option, print_json, say
from loopd.config import folder
from loopd.doctor.examine import examine
from loopd.doctor.live import call_forges, call_models
from loopd.doctor.loops import examine_loops
from loopd.doctor.report import LiveCall, Problem, Proof, Report, Sound
from loopd.errors import Exit
from loopd.sandbox.machine import is_linux
from loopd.text import one_line, plural, scrub

_SLACK_IS_SOUND = "Both tokens work, loopd is in each channel, and each approver can decide."
_WHY_UNTRIED = {
    "model": "No model was tried: no loop uses an agent, or none that --agent names.",
    "forge": "No forge was tried: no loop uses pull requests, statuses or issues.",
    "slack": "Slack was not tried: loopd.yaml does not set it up.",
}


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
@click.option(
    "--live",
    is_flag=True,
    help="Also make one paid call to each model, read each forge, and post a test approval to Slack.",
)
@json_option
@click.pass_obj
def doctor_command(root: Path, repo: Path | None, agents: tuple[str, ...], live: bool, as_json: bool) -> None:
    """Find the rules, skills and hooks that do not work, and try each installed CLI."""
    named = list(dict.fromkeys(agents))
    is_folder = (root / folder.SETTINGS).exists() or any(root.glob("loops/*.y*ml"))
    if is_folder and not repo:
        report = _examine_folder(root, named, live)
    elif live:
        raise click.UsageError("--live tries a loopd folder's services. Run it in one, without --repo.")
    else:
        report = examine(repo or root, named)
    report.problems = [each._replace(message=scrub(each.message)) for each in report.problems]
    report.advice = [each._replace(message=scrub(each.message)) for each in report.advice]
    report.sound = [each._replace(name=scrub(each.name)) for each in report.sound]
    if as_json:
        print_json(
            {
                "problems": [each._asdict() for each in report.problems],
                "advice": [each._asdict() for each in report.advice],
                "proved": [each._asdict() for each in report.proved],
                "examined": report.examined,
                "sound": [each._asdict() for each in report.sound],
                "live": [each._asdict() for each in report.live],
            }
        )
    else:
        _print(report, live)
    sys.exit(Exit.FAILED if report.problems else Exit.FINE)


def _examine_folder(root: Path, agents: list[str], live: bool) -> Report:
    config = folder.load(root)
    report = examine_loops(config, agents)
    if config.settings.slack:
        from loopd.slack import diagnosis

        causes = diagnosis.problems(config.settings, [loop.channel for loop in config.loops.values()])
        report.problems += [Problem("", folder.SETTINGS, "slack", cause) for cause in causes]
        if not causes:
            report.sound.append(Sound("slack", "Slack", _SLACK_IS_SOUND))
    if live:
        for call in _live_calls(config, agents):
            report.add_call(call._replace(name=scrub(call.name), message=scrub(call.message)))
    return report


def _live_calls(config: folder.Config, agents: list[str]) -> Iterator[LiveCall]:
    yield from call_models(config, agents)
    yield from call_forges(config)
    if config.settings.slack:
        from loopd.slack import sample

        yield sample.post(config.settings)


def _print(report: Report, live: bool) -> None:
    for agent, files in report.examined.items():
        say(f"{agent}: examined {one_line(', '.join(files), 300) or 'no rule or hook files'}", bold=True)
        proofs = _distinct_proofs(report, agent)
        for proof in proofs:
            where = f"{proof.version} under {proof.sandbox}" + (proof.repo and f" on {proof.repo}")
            say(f"  {where}: {_what_was_proved(proof)}", fg="green")
            if proof.skills:
                say(f"  The model was offered {plural(len(proof.skills), 'skill')}.", fg="green")
            if proof.rules_only:
                say("  Settings and skills were left out. Install bubblewrap and socat to try them.")
        if not proofs:
            say(f"  Not proved by running it: {_why_unproved(report, agent)}.", dim=True)
    for each in report.sound:
        say(one_line(f"{each.name}: {each.message}", 2000), fg="green")
    if live:
        _print_calls(report.live)
    for advice in report.advice:
        say(one_line(f"Advice: {advice}", 2000), dim=True)
    for problem in report.problems:
        say(one_line(str(problem), 2000), fg="red")
    if not report.examined:
        say("No agent is in use here. Name one with --agent.")
    say(f"{plural(len(report.problems), 'problem')}.", fg="red" if report.problems else "green")


def _print_calls(calls: list[LiveCall]) -> None:
    say("Live calls", bold=True)
    for call in calls:
        if call.passed:
            say("  " + one_line(f"{call.name}: {call.message}", 2000), fg="green")
        else:
            say(f"  {one_line(call.name)}: failed. The cause is below.", fg="red")
    tried = {call.service for call in calls}
    for service, why in _WHY_UNTRIED.items():
        if service not in tried:
            say(f"  {why}", dim=True)


def _what_was_proved(proof: Proof) -> str:
    if not proof.rules:
        return "a forbidden command was blocked, as it should be."
    return f"a forbidden command was blocked, and {one_line(', '.join(proof.rules), 300)} reached the model."


def _distinct_proofs(report: Report, agent: str) -> list[Proof]:
    """An agent is tried for each model and loop, and mostly shows the same each time."""
    proofs: list[Proof] = []
    for proof in report.proved:
        if proof.agent == agent and proof.guard and proof not in proofs:
            proofs.append(proof)
    return proofs


def _why_unproved(report: Report, agent: str) -> str:
    if agent not in ADAPTERS:
        return "loopd cannot run this agent"
    if not is_linux():
        return "that is Linux only"
    if any(each.agent == agent for each in report.proved):
        return "see below"
    return "its CLI is not on the PATH, or no loop could start it"
