"""show: one run, whole."""

from pathlib import Path
from typing import Any

import click

from loopd.cli.history import run_json
from loopd.cli.output import ago, colour, json_option, print_json, say, table
from loopd.engine.context import Engine
from loopd.engine.queries import history, options
from loopd.engine.queries.history import Story
from loopd.store.tables import Proposal
from loopd.text import one_line, plural

HITS_SHOWN = 12
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("show")
@click.argument("run_id", metavar="ID")
@click.option("--transcript", is_flag=True, help="Print what each step printed, too.")
@json_option
@click.pass_obj
def show_command(root: Path, run_id: str, transcript: bool, as_json: bool) -> None:
    """Show a run, by its id or its approval's: attempts, objections, steps, votes and the diff."""
    with Engine(root).db.read() as session:
        story = history.story(session, run_id)
    if as_json:
        print_json(_json(story))
        return
    _head(story)
    for proposal in story.proposals:
        _proposal(proposal)
    _steps(story, transcript)
    _approvals(story, run_id)
    say()
    for line in story.diff.split("\n")[:-1]:
        say(line, fg=_DIFF_COLOURS.get(line[:1]))


def _json(story: Story) -> dict[str, Any]:
    return run_json(story.run) | {
        "commit": story.proposals[-1].commit if story.proposals else None,
        "proposals": [each.model_dump() for each in story.proposals],
        "diff": story.diff,
        "steps": [each.model_dump() for each in story.steps],
        "approvals": [
            each.model_dump() | {"votes": [v.model_dump() for v in votes]} for each, votes in story.approvals
        ],
        "events": story.events,
    }


def _head(story: Story) -> None:
    run = story.run
    say(f"{run.loop}: {run.title}", bold=True)
    say(f"Run {run.id} is {run.state}. {run.detail}".strip(), fg=colour(run.state))
    where = f"{run.repo} ({run.branch} at {run.base[:10]})" if run.base else run.repo
    for label, value in {"Repository": where, "Landed as": run.result, "Started": ago(run.created)}.items():
        if value:
            say(f"{label}: {value}")


def _indented(label: str, text: str, **style: Any) -> None:
    say(f"  {label}: " + text.strip().replace("\n", "\n    "), **style)


def _proposal(proposal: Proposal) -> None:
    commit = f", commit {proposal.commit[:10]}" if proposal.files else ""
    say(f"\nAttempt {proposal.attempt}: {plural(len(proposal.files), 'file')}{commit}", bold=True)
    if proposal.unfinished:
        _indented("Unfinished", proposal.unfinished, fg="yellow")
    if proposal.left_out:
        _indented("Left out, since the repository ignores them", ", ".join(proposal.left_out))
    for label, text in {"Worker": proposal.summary, "Output": proposal.output}.items():
        if text:
            _indented(label, text)
    for check in proposal.checks:
        _indented("Check", f"{one_line(check.command)}: {'passed' if check.passed else 'failed'}")
    for verdict in proposal.verdicts:
        word = "passed" if verdict.passed else "objected"
        _indented("Reviewer", f"{one_line(verdict.reviewer, 60)}: {word}. {verdict.summary}")
    for objection in proposal.objections:
        _indented("Objection", objection.text, fg="red")
    for hit in proposal.hits[:HITS_SHOWN]:
        removed = " (removed)" if hit.removed else ""
        _indented(hit.domain, f"{one_line(hit.place)}{removed} {hit.reason}", fg="yellow")
    if len(proposal.hits) > HITS_SHOWN:
        say(f"  …and {len(proposal.hits) - HITS_SHOWN:,} more, in --json.")


def _steps(story: Story, transcript: bool) -> None:
    say()
    rows = [
        (
            step.attempt,
            step.role,
            one_line(step.name, 50),
            f"exit {step.exit_code}" if step.outcome == "done" and step.exit_code else step.outcome,
            f"{step.seconds:.1f}s",
            f"{step.tokens:,}" if step.tokens else "",
            "" if not step.tokens else "unknown" if step.cost is None else f"${step.cost:.4f}",
        )
        for step in story.steps
    ]
    table(["attempt", "step", "what", "outcome", "time", "tokens", "cost"], rows, "No step has ended yet.")
    for step in story.steps:
        for command in step.denied:
            _indented("The guard denied", command, fg="red")
        if transcript and step.transcript:
            say(f"\nAttempt {step.attempt}, {step.role}:", bold=True)
            say(step.transcript)


def _approvals(story: Story, asked_for: str) -> None:
    for approval, votes in story.approvals:
        say(f"\nApproval {approval.id} is {approval.state}. {approval.why}", fg=colour(approval.state))
        for vote in votes:
            _indented(vote.person, f"{vote.choice}, {ago(vote.at)}. {vote.reason}")
        if approval.state == "pending":
            for option in options.offered(approval, story.proposals[-1]):
                say(f"  {option.label}: {option.command(approval)}")
        elif approval.id == asked_for and approval.proposal_id != story.proposals[-1].id:
            say("  It was about an earlier proposal than the diff below.")
